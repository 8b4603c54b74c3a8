"""Classes of cells that EM steps refine and merges join.

The cells, costs and labels stay on the backend. A step waits for it once, for the class totals.
"""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array, all_to_host
from gpuseg.base.operands.gaussians import Gaussians
from gpuseg.methods import class_models
from gpuseg.methods.holes import quad_sums
from gpuseg.methods.hybrid.cells import CellGrid
from gpuseg.methods.hybrid.smoothing import COST_UNIT, Smoothing, smooth

SHRINK = 200  # cells' worth of pull towards the pooled covariance
TAIL = 10  # Student's degrees of freedom: textures have more odd cells than a Gaussian allows
STALE = 0.04  # a class's costs are worked out again once its size has changed by this share
COST_RANGE = 1 << 13  # offsets count from a fixed level, so that old and new costs compare
SPAN = 3  # sharpness compares the cells this far apart across a border
UNKNOWN = 255  # the label of a cell that is not learned from


class Totals(NamedTuple):
    """What is known of K classes, in host arrays."""

    moments: Array  # (K, d + 1, d + 1), of their cells
    block_moments: Array  # the same, of the means of 2 x 2 cells of one class
    borders: Array  # (K, K, 1): `crossings` between neighbours
    crossings: Array  # (K, K, d + 1): the same at SPAN

    @property
    def sizes(self) -> Array:
        return self.moments[:, -1, -1]

    def take(self, chosen: Array) -> "Totals":
        pairs = np.ix_(chosen, chosen)
        return Totals(*(part[chosen] for part in self[:2]), *(part[pairs] for part in self[2:]))


class Mixture:
    """Labels (h, w) from 0, with the totals and costs of their classes kept in step."""

    def __init__(self, grid: CellGrid, noise: Array, labels: Array) -> None:
        """`grid` has projected features, and `labels` are on the host."""
        self.grid, self.noise, self.backend = grid, noise, grid.pyramid.backend
        count, self.labels = int(labels.max()) + 1, self.backend.upload(labels)
        self._hidden = self.backend.upload(np.where(grid.known, 0, UNKNOWN).astype(np.uint8))
        self._blocks = (quad_sums(grid.features) + 2) >> 2
        self._costs = self.backend.xp.zeros((count, *labels.shape), np.int16)
        self._costed = np.zeros(count)  # each class's size when its costs were worked out
        self._floor = np.linalg.slogdet(noise / class_models.RESIDUAL_UNIT**2)[1] / 2
        self._count_up()

    def __len__(self) -> int:
        return len(self._costed)

    def em_step(self, afresh: bool = False) -> None:
        """Model each class from its cells, and give each cell the class that then suits it."""
        backend, sizes = self.backend, self.totals.sizes
        stale = np.flatnonzero(afresh | (np.abs(sizes - self._costed) > STALE * sizes))
        if len(stale):
            costs = backend.gaussians.class_costs(self.grid.features, self._models(stale))
            self._costs[backend.upload(stale)], self._costed[stale] = costs, sizes[stale]
        self.labels = smooth(self._costs, self.grid.trust, Smoothing(), backend, self.labels)
        self._count_up()

    def merge(self, pairs: Array) -> None:
        """Join each of the disjoint pairs (n, 2) under its first class, and take an EM step."""
        (kept, gone), moments, into = pairs.T, self.totals.moments.copy(), np.arange(len(self))
        moments[kept] += moments[gone]
        self.totals, into[gone] = self.totals._replace(moments=moments), kept
        self._keep(into == np.arange(len(self)), into)
        self.em_step()

    def _models(self, chosen: Array) -> Gaussians:
        _, mean, covariance = class_models.estimate(self.totals.moments, SHRINK, self.noise)
        *parts, log_volume = class_models.rounded(mean[chosen], covariance[chosen])
        offset = np.rint(COST_UNIT * (log_volume - self._floor)).clip(0, COST_RANGE)
        table = class_models.cost_table(len(self.noise), COST_UNIT, TAIL)
        return Gaussians._make([*parts, offset.astype(np.int16), table])

    def _count_up(self) -> None:
        backend, features, count = self.backend, self.grid.features, len(self)
        labels = self.labels | self._hidden
        members = labels == backend.xp.arange(count, dtype=np.uint8)[:, None, None]
        pure = members[:, ::2] & members[:, 1::2]
        pure = pure[..., ::2] & pure[..., 1::2]
        totals = [
            backend.gaussians.class_statistics(features, members.view(np.uint8)),
            backend.gaussians.class_statistics(self._blocks, pure.view(np.uint8)),
            backend.borders.crossings(features[:0], labels, count, 1, self.grid.period),
            backend.borders.crossings(features, labels, count, SPAN, self.grid.period),
        ]
        self.totals = Totals(*all_to_host(totals))
        if not self.totals.sizes.all():
            self._keep(self.totals.sizes > 0)

    def _keep(self, used: Array, into: Array | slice = slice(None)) -> None:
        numbers, chosen = np.maximum(np.cumsum(used) - 1, 0).astype(np.uint8), np.flatnonzero(used)
        self.labels = self.backend.upload(numbers[into]).take(self.labels)
        self._costs = self._costs.take(self.backend.upload(chosen), 0)
        self.totals, self._costed = self.totals.take(chosen), self._costed[chosen]


def classes(moments: Array, noise: Array) -> Gaussians:
    """The classes' models, as `predict` uses them."""
    _, mean, covariance = class_models.estimate(moments, SHRINK, noise)
    return class_models.gaussians(mean, covariance, COST_UNIT, TAIL)
