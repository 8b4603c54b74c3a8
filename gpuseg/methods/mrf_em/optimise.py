"""From class costs to labels: ICM, annealing and MPM, as one sweep with a temperature."""

from dataclasses import dataclass

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import Gaussians
from gpuseg.base.operands.icm import Field
from gpuseg.base.operands.random import random_key
from gpuseg.methods.mrf_em.settings import Settings

COST_UNIT = 16  # steps of cost to a nat
WEIGHT_UNIT = 64  # steps of `Field.weight` to a weight of 1
ENERGY_UNIT = COST_UNIT * WEIGHT_UNIT
DOUBT = 6 * COST_UNIT  # the most that a site counts against a class: on an edge it fits none
CONTEXT_GAIN = 64  # keeps the fractions of a cost through the blur
COOLING = 0.1  # the share of its temperature that annealing keeps, before a last greedy sweep
BURN_IN = 0.25  # the share of MPM's sweeps that it does not count


@dataclass(frozen=True, eq=False)
class Optimiser:
    """Minimises equation 10 over a grid of sites, with a fixed number of local steps."""

    settings: Settings
    context: Array  # the taps over which costs are averaged for the first labels
    seed: int

    @property
    def halo(self) -> int:
        """In sites: a sweep moves news by one for each colour."""
        return len(self.context) // 2 + 2 * self.settings.sweeps

    @property
    def field(self) -> Field:
        """The energy that the last sweep minimises."""
        return self._field(self.settings.data_weight)

    def costs(self, features: Array, classes: Gaussians, backend: Backend) -> Array:
        """The data term (K, h, w). With a context, it counts from the best class, to a bound."""
        costs = backend.gaussians.class_costs(features, classes)
        return backend.mean_field.evidence(costs, DOUBT, None) if self.settings.context else costs

    def first_labels(self, costs: Array, weights: Array | None, backend: Backend) -> Array:
        """Each site's most likely class, given its context."""
        if self.settings.context:
            costs = backend.linear.blur(costs * CONTEXT_GAIN, self.context, weights)
        return backend.icm.most_likely(costs, weights)

    def improve(
        self, costs: Array, labels: Array, origin: tuple[int, int], run: int, backend: Backend
    ) -> Array:
        """Return the labels after the sweeps. Each `run` has its own random numbers."""
        fields = self._schedule(run)
        if self.settings.optimiser != "mpm" or not fields:
            return backend.icm.sweeps(costs, labels, fields, origin)
        visits = backend.xp.zeros(costs.shape, np.int16)
        for number, field in enumerate(fields):
            labels = backend.icm.sweeps(costs, labels, [field], origin)
            if number >= int(BURN_IN * len(fields)):
                visits += one_hot(labels, len(costs), backend)
        return backend.icm.most_likely(-visits, labels)

    def _schedule(self, run: int) -> list[Field]:
        settings = self.settings
        to_go = np.linspace(0, 1, settings.sweeps)[::-1]
        decay = (settings.first_weight or settings.data_weight) / settings.data_weight
        heats = {
            "icm": 0 * to_go,
            "annealing": COOLING ** (1 - to_go) * (to_go > 0),
            "mpm": 1 + 0 * to_go,
        }[settings.optimiser]
        return [
            self._field(settings.data_weight * decay**share)._replace(
                heat=round(ENERGY_UNIT * settings.temperature * heat),
                key=random_key(self.seed, run, number) if heat else 0,
            )
            for number, (share, heat) in enumerate(zip(to_go, heats, strict=True))
        ]

    def _field(self, weight: float) -> Field:
        return Field(round(WEIGHT_UNIT * weight), round(ENERGY_UNIT * self.settings.potts))


def one_hot(labels: Array, count: int, backend: Backend) -> Array:
    """Whether each site has each of the labels 1..count, (count, h, w)."""
    return labels == backend.xp.arange(1, count + 1, dtype=np.uint8)[:, None, None]
