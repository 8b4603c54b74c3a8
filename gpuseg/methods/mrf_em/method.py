"""The method as users meet it: its settings, its fit and its diagnostics."""

from collections import deque
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.methods.base import Fittable, Request, Sampler
from gpuseg.methods.mrf_em import em, sites
from gpuseg.methods.mrf_em.classifier import MrfEmClassifier
from gpuseg.methods.mrf_em.settings import Settings


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """The steps of a fit, as in the paper's Figures 3 and 4.

    Images have one value for each site of the sample: the image if it is small, else its patches.
    """

    scale: int
    site: int  # pixels to a site's side
    filtered: Array  # (d, h, w): the planes' means, then the filters' magnitudes
    smoothed: Array  # (d, h, w): the features, which hold the magnitudes as logarithms
    start_labels: Array  # (h, w), 0 where invalid
    labels: Array  # (h, w), after the last round
    energies: Array  # (rounds + 1,): the total in nats, at the start and after each round


@dataclass(frozen=True)
class MrfEm(Settings, Fittable):
    """Settings of MRF-EM. `MrfEm.paper(orientation, frequency)` is Azarian 2013 as published.

    Parameters
    ----------
    features : "colour-gabor", "gabor", "filter", "colour" or "intensity"
        Colour (or intensity) with a bank of Gabor filters; the bank alone; one Gabor filter; the
        colour alone; or the mean of the bands alone.
    frequency, orientation : float, optional
        Of the one filter: cycles a pixel, and the direction of its wave in degrees, clockwise from
        left-to-right. At 0 it responds to upright stripes.
    smoothing : float
        The sigma of the Gaussian that smooths the features, in units of the scale.
    context : float
        The sigma, in units of the scale, over which features are averaged for k-means and costs for
        the optimiser's first labels. Raising it loses small regions and false ones. With 0, as
        in the paper, costs have no bound, each round goes on from the last one's labels, and
        prediction starts from the most likely ones.
    start : "k-means" or "random"
        "random" puts the means at random sites, and starts from the most likely labels.
    update : "posterior" or "hard"
        Estimate the classes from each label's probability, or from the labels alone.
    pooling : float
        How far each class's covariance is moved to the pooled one, from 0 to 1.
    optimiser : "icm", "annealing" or "mpm"
        Greedy sweeps; Gibbs sweeps that cool from `temperature` and end with a greedy one; or each
        site's most frequent label over Gibbs sweeps at `temperature`.
    potts : float
        The energy of two neighbouring sites with different labels. Raising it smooths boundaries.
    data_weight, first_weight : float
        The weight of the data term. With `first_weight`, it decays from that in the optimiser's
        first sweep to `data_weight` in its last.
    temperature : float
        Of annealing and MPM, in units of energy.
    rounds, sweeps : int
        Rounds of EM, and the optimiser's sweeps in each round and in prediction.
    """

    @classmethod
    def paper(cls, orientation: float, frequency: float, **changes: Any) -> Self:
        """One filter, a Potts prior of 1/2 and 10 rounds of 10 sweeps, with any changes."""
        literal: dict[str, Any] = {
            "features": "filter",
            "smoothing": 1.0,
            "context": 0,
            "pooling": 0,
            "potts": 0.5,
            "rounds": 10,
            "sweeps": 10,
        }
        return cls(orientation=orientation, frequency=frequency, **literal | changes)

    def fit(self, sampler: Sampler, request: Request) -> MrfEmClassifier:
        count, backend = _class_count(request), request.backend
        describer = sites.choose_describer(sampler, self, request)
        described = sites.describe(sites.draw(sampler, describer), describer, backend)
        (last,) = deque(em.rounds(described, describer, count, request.seed, backend), maxlen=1)
        return MrfEmClassifier(describer, last.classes, request.seed)

    def diagnose(self, sampler: Sampler, request: Request) -> Diagnostics:
        count, backend = _class_count(request), request.backend
        describer = sites.choose_describer(sampler, self, request)
        sample, site = sites.draw(sampler, describer), describer.site
        described = sites.describe(sample, describer, backend)
        filtered = describer.responses(sample.tile, backend)[0]
        if described.period:
            filtered = sample.inner(filtered, site)
        smoothed = backend.download(described.features)
        steps = [
            step._replace(labels=backend.download(step.labels))
            for step in em.rounds(described, describer, count, request.seed, backend)
        ]
        rows, columns = (None, None) if sample.side else (-(-n // site) for n in sampler.shape)
        return Diagnostics(
            describer.scale,
            site,
            backend.download(filtered)[:, :rows, :columns],
            smoothed[:, :rows, :columns],
            steps[0].labels[:rows, :columns],
            steps[-1].labels[:rows, :columns],
            np.array([em.total_energy(step, smoothed, self) for step in steps]),
        )


def _class_count(request: Request) -> int:
    if request.n_classes is None:
        raise ValueError(
            "mrf-em needs the number of classes: give n_classes (-k on the command line), "
            "or use the hybrid method, which finds it"
        )
    return request.n_classes
