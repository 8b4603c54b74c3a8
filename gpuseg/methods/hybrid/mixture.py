"""Classes of cells that EM steps refine and merges join.

The cells, totals, models, costs and labels stay on the backend. A step waits for it once, for the
classes' sizes and a few measures of the pairs that are most alike.
"""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import Gaussians
from gpuseg.base.operands.mixture import Cells, Costing, Pairs
from gpuseg.methods import class_models
from gpuseg.methods.holes import quad_sums
from gpuseg.methods.hybrid.cells import CellGrid
from gpuseg.methods.hybrid.smoothing import COST_UNIT, Smoothing, smooth

SHRINK = 200  # cells' worth of pull towards the pooled covariance
TAIL = 10  # Student's degrees of freedom: textures have more odd cells than a Gaussian allows
STALE = 0.04  # a class's costs are worked out again once its size has changed by this share


class Mixture:
    """Labels (h, w) from 0, with the totals and costs of their classes kept in step."""

    sizes: Array  # (K,) on the host, as `compare` last found them; some may be 0

    def __init__(self, grid: CellGrid, noise: Array, labels: Array) -> None:
        """`grid` has projected features, and `labels` are on the host."""
        self.grid, self.backend = grid, (backend := grid.pyramid.backend)
        blocks, count = (quad_sums(grid.features) + 2) >> 2, int(labels.max()) + 1
        known, table = grid.known, class_models.cost_table(len(noise), COST_UNIT, TAIL)
        floor = np.linalg.slogdet(noise / class_models.RESIDUAL_UNIT**2)[1] / 2
        self._cells = Cells(
            grid.features, blocks, backend.upload(known), grid.period, backend.upload(noise)
        )
        self._costing = Costing(SHRINK, COST_UNIT, floor, backend.upload(table))
        self._costs = backend.xp.empty((count, *labels.shape), np.int16)
        self._costed = np.zeros(count)  # each class's size when its costs were worked out
        alone = np.arange(count).repeat(2).reshape(-1, 2)
        self._totals = backend.mixture.add_up(self._cells, backend.upload(labels), alone, None)

    def state(self) -> tuple[Array, Array, Array]:
        """The labels and moments, on the backend, and the sizes of the classes that have cells."""
        labels, moments, (used,) = (
            self._totals.labels,
            self._totals.moments[:, 0],
            self.sizes.nonzero(),
        )
        if len(used) == len(self.sizes):
            return labels, moments, self.sizes
        numbers = (
            (used.searchsorted(np.arange(len(self.sizes)), "right") - 1).clip(0).astype(np.uint8)
        )
        moments = moments.take(self.backend.upload(used), 0)
        return self.backend.upload(numbers).take(labels), moments, self.sizes[used]

    def em_step(self) -> None:
        """Model every class from its cells, and give each cell the class that then suits it."""
        self.sizes = self.backend.download(self._totals.moments[:, 0, -1, -1])
        self._costed[:] = 0
        self.merge([])

    def compare(self, shrink: float, weight: float) -> Pairs:
        """Measure the pairs that look most alike, with each cell counting as `weight`."""
        self.sizes, pairs = self.backend.mixture.compare(self._cells, self._totals, shrink, weight)
        return pairs

    def merge(self, pairs: list[tuple[int, int]]) -> None:
        """Join each of the disjoint `pairs` in its first class's place, and take an EM step."""
        backend, cells, sizes = self.backend, self._cells, self.sizes.astype(float)
        groups = np.arange(len(sizes)).repeat(2).reshape(-1, 2)
        for kept, gone in pairs:
            groups[kept, 1], sizes[kept], sizes[gone] = gone, sizes[kept] + sizes[gone], 0
        (left,) = sizes.nonzero()
        groups, sizes, costed = groups.take(left, 0), sizes[left], self._costed[left]
        stale = np.abs(sizes - costed) > STALE * sizes
        self._costed = np.where(stale, sizes, costed)
        self._costs, beliefs = backend.mixture.renew(
            cells, self._costing, self._totals, groups, stale, self._costs
        )
        labels = smooth(self._costs, self.grid.trust, Smoothing(), backend, beliefs)
        self._totals = backend.mixture.add_up(cells, labels, groups, self._totals)


def classes(moments: Array, noise: Array) -> Gaussians:
    """The classes' models, as `predict` uses them."""
    _, mean, covariance = class_models.estimate(moments, SHRINK, noise)
    return class_models.gaussians(mean, covariance, COST_UNIT, TAIL)
