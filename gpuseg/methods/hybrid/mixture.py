"""Classes of cells that EM steps refine and merges join.

The sample is small and every step ends in a decision, so this runs on the host for both backends.
"""

import numpy as np

from gpuseg import backends
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import Gaussians, with_ones
from gpuseg.methods import class_models
from gpuseg.methods.hybrid.cells import Cells
from gpuseg.methods.hybrid.smoothing import COST_UNIT, Smoothing, smooth

SHRINK = 200  # cells' worth of pull towards the pooled covariance
TAIL = 10  # Student's degrees of freedom: textures have more odd cells than a Gaussian allows
STALE = 0.08  # a class's costs are worked out again once this share of its cells has changed
SMALLEST, SMALLEST_SHARE = 16, 0.02  # a class with fewer cells than both is dissolved
COST_RANGE = 1 << 13  # offsets count from a fixed level, so that old and new costs compare


class Mixture:
    """Labels (h, w) from 0, with the moments and costs of their classes kept in step."""

    def __init__(self, cells: Cells, noise: Array, labels: Array, smoothing: Smoothing) -> None:
        self.cells, self.noise, self.labels, self.smoothing = cells, noise, labels, smoothing
        self.rows = with_ones(cells.features.reshape(len(noise), -1)).T.astype(float, order="C")
        count = int(labels.max()) + 1
        self.moments = self._moments(np.flatnonzero(cells.known), labels, count)
        self.costs = np.zeros((count, *labels.shape), np.int16)
        self._moved = np.full(count, np.inf)
        self._smallest = min(SMALLEST, SMALLEST_SHARE * cells.known.sum())
        self._floor = np.linalg.slogdet(noise / class_models.RESIDUAL_UNIT**2)[1] / 2
        self._renumber()

    def __len__(self) -> int:
        return len(self.moments)

    @property
    def sizes(self) -> Array:
        return self.moments[:, -1, -1]

    def em_step(self) -> None:
        """Model each class from its cells, and give each cell the class that then suits it."""
        stale = self._moved > STALE * self.sizes
        if stale.any():
            self.costs[stale] = backends.get("numpy").gaussians.class_costs(
                self.cells.features, self._models(stale)
            )
            self._moved[stale] = 0
        host, trust = backends.get("numpy"), self.cells.trust
        labels = smooth(self.costs, trust, self.smoothing, host, self.labels)
        sizes = np.bincount(labels[self.cells.known], minlength=len(self))
        kept = sizes >= min(self._smallest, sizes.max())
        if sizes[~kept].any():
            others = np.flatnonzero(kept).astype(np.uint8)
            start = np.where(kept, np.cumsum(kept) - 1, len(self)).astype(np.uint8)[labels]
            labels = others[smooth(self.costs[kept], trust, self.smoothing, host, start)]
        self._relabel(labels)

    def merge(self, kept: int, gone: int) -> None:
        """Give one class's cells to another."""
        self.labels = np.where(self.labels == gone, np.uint8(kept), self.labels)
        self._moved[kept] += self.sizes[gone]
        self.moments[kept] += self.moments[gone]
        self.moments[gone] = 0
        self._renumber()

    def _models(self, chosen: Array) -> Gaussians:
        _, mean, covariance = class_models.estimate(self.moments, SHRINK, self.noise)
        *parts, log_volume = class_models.rounded(mean[chosen], covariance[chosen])
        offset = np.rint(COST_UNIT * (log_volume - self._floor)).clip(0, COST_RANGE)
        table = class_models.cost_table(len(self.noise), COST_UNIT, TAIL)
        return Gaussians._make([*parts, offset.astype(np.int16), table])

    def _relabel(self, labels: Array) -> None:
        changed = np.flatnonzero((labels != self.labels) & self.cells.known)
        lost = self._moments(changed, self.labels, len(self))
        won = self._moments(changed, labels, len(self))
        self.moments += won - lost
        self._moved += (won + lost)[:, -1, -1]
        self.labels = labels
        self._renumber()

    def _moments(self, places: Array, labels: Array, count: int) -> Array:
        return grouped_moments(self.rows, places, labels.take(places), count)

    def _renumber(self) -> None:
        """Drop the classes with no known cell."""
        used = self.sizes > 0
        if not used.all():
            self.labels = np.maximum(np.cumsum(used) - 1, 0).astype(np.uint8).take(self.labels)
            self.moments, self.costs = self.moments[used], self.costs[used]
            self._moved = self._moved[used]


def grouped_moments(rows: Array, places: Array, labels: Array, count: int) -> Array:
    """`class_statistics` of a few `rows` (n, d + 1), at `places`, each in one class."""
    ordered = rows.take(places[np.argsort(labels, kind="stable")], 0)
    sizes = np.bincount(labels, minlength=count)
    ends, moments = np.cumsum(sizes), np.zeros((count, rows.shape[1], rows.shape[1]))
    for k in np.flatnonzero(sizes):
        part = ordered[ends[k] - sizes[k] : ends[k]]
        moments[k] = part.T @ part
    return moments


def classes(moments: Array, noise: Array) -> Gaussians:
    """The classes' models, as `predict` uses them."""
    _, mean, covariance = class_models.estimate(moments, SHRINK, noise)
    return class_models.gaussians(mean, covariance, COST_UNIT, TAIL)
