"""The axes that texture classes are modelled on: those that vary across the image, but slowly."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.methods import metric
from gpuseg.methods.holes import quad_sums
from gpuseg.methods.hybrid import features
from gpuseg.methods.hybrid.cells import CellGrid

RIDGE = 8.5  # the least variance of a feature: 3% of an energy is no difference
BLOCK_TAPS = (0.017, 0.36, 1, 0.36, 0.017)  # a Gaussian of 0.7 blocks
LAG = 2  # blocks this far apart share few pixels, and still mostly a class
MIN_BLOCKS = 100  # in fewer, only neighbours mostly share a class
MAX_PAIRS = 6000  # of blocks, that the metric is learned from


class Blocks(NamedTuple):
    """Smoothed means of 2 x 2 known cells, on the host."""

    features: Array  # (d, h, w) float32, less the centre
    known: Array  # (h, w) bool: the blocks with a known cell
    period: int  # blocks to a patch's side
    cells: Array  # (d, n) float32: the known cells' own features, less the centre
    centre: Array  # (d,)
    nearby: Array  # (n, d): the `steps` that the metric is learned from
    spread: Array  # (d, d): the covariance of the known blocks

    def steps(self, lag: int) -> Array:
        """Differences (n, d) between known blocks `lag` apart in one patch, over root 2."""
        return _steps(self.features, self.known, self.period, lag)


class Axes(NamedTuple):
    """A learned metric."""

    weights: Array  # (D, d): each row gives standard deviations within a class
    ratios: Array  # of the blocks' variance to that within a class, along all axes


def blocks_of(grid: CellGrid) -> Blocks:
    """Pool a grid with even sides. Nothing is smoothed from one patch into the next."""
    values, known = grid.pyramid.backend.download(grid.features), grid.known
    cells = values.reshape(len(values), -1).astype(np.float32)
    if not known.all():
        cells, values = cells.compress(known.ravel(), 1), values * known
    centre, counts = cells.mean(1).round(), quad_sums(known.view(np.uint8))
    sums = np.concatenate([quad_sums(values), counts[None]], dtype=np.float32)
    sums[:-1] -= centre[:, None, None] * counts
    pooled, period = counts > 0, grid.period // 2
    sums = _smoothed(sums, period)
    means = sums[:-1] / np.maximum(sums[-1], 1e-6)
    nearby = _steps(means, pooled, period, LAG if pooled.sum() > MIN_BLOCKS else 1)
    seen = means.reshape(len(means), -1).compress(pooled.ravel(), 1).astype(float)
    seen -= seen.mean(1, keepdims=True)
    cells -= centre[:, None]
    return Blocks(means, pooled, period, cells, centre, nearby, seen @ seen.T / seen.shape[1])


def learn(blocks: Blocks, basis: Array, dimensions: int) -> Axes:
    """The best axes within the span of `basis` (n, d), whose rows are orthonormal."""
    within = metric.within_covariance((basis @ blocks.nearby.T).T, RIDGE)
    axes, ratios = metric.discriminants(within, basis @ blocks.spread @ basis.T)
    return Axes(axes[:dimensions] @ basis, ratios)


def bases(grid: CellGrid) -> tuple[Array, Array]:
    """Orthonormal mixes of features that a right angle's turn leaves alone, and that it negates."""
    order = features.turned(len(grid.pyramid.at(1)), len(grid.pyramid.steps))
    same, index = np.eye(len(order), dtype=np.float32), np.arange(len(order))
    kept, negated = (same + same[order])[index <= order], (same - same[order])[index < order]
    return kept / np.linalg.norm(kept, axis=1)[:, None], negated / np.float32(2**0.5)


def _smoothed(planes: Array, period: int) -> Array:
    """Planes (n, h, w) under BLOCK_TAPS each way, within squares of `period`."""
    radius = len(BLOCK_TAPS) // 2
    for _ in range(2):  # down the columns, and then down those of the transpose
        patches = planes.reshape(-1, min(period, planes.shape[1]), planes.shape[2]).astype(float)
        sums = BLOCK_TAPS[radius] * patches
        for step in range(1, radius + 1):
            weighed = BLOCK_TAPS[radius + step] * patches
            sums[:, step:] += weighed[:, :-step]
            sums[:, :-step] += weighed[:, step:]
        planes = sums.reshape(planes.shape).swapaxes(1, 2).astype(np.float32, order="C")
    return planes


def _steps(means: Array, known: Array, period: int, lag: int) -> Array:
    places, pairs = np.arange(known.size).reshape(known.shape), []
    for seen, at in ((known, places), (known.T, places.T)):
        within = np.arange(max(0, len(seen) - lag)) % period + lag < period
        linked = seen[:-lag] & seen[lag:] & within[:, None]
        pairs.append([at[:-lag][linked], at[lag:][linked]])
    first, second = np.concatenate(pairs, 1)
    stride, flat = 1 + len(first) // MAX_PAIRS, means.reshape(len(means), -1)
    steps = flat.take(first[::stride], 1)
    steps -= flat.take(second[::stride], 1)
    steps /= np.float32(2**0.5)
    return steps.T
