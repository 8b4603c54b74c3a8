"""The axes that texture classes are modelled on: those that vary across the image, but slowly."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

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

    def steps(self, lag: int) -> Array:
        """Differences (n, d) between known blocks `lag` apart in one patch, over root 2."""
        places, pairs = np.arange(self.known.size).reshape(self.known.shape), []
        for known, at in ((self.known, places), (self.known.T, places.T)):
            within = np.arange(max(0, len(known) - lag)) % self.period + lag < self.period
            linked = known[:-lag] & known[lag:] & within[:, None]
            pairs.append([at[:-lag][linked], at[lag:][linked]])
        first, second = np.hstack(pairs)
        stride, flat = 1 + len(first) // MAX_PAIRS, self.features.reshape(len(self.features), -1)
        return (flat.take(first[::stride], 1) - flat.take(second[::stride], 1)).T / np.float32(
            2**0.5
        )


class Axes(NamedTuple):
    """A learned metric."""

    weights: Array  # (D, d): each row gives standard deviations within a class
    ratios: Array  # of the blocks' variance to that within a class, along all axes


def blocks_of(grid: CellGrid) -> Blocks:
    """Pool a grid with even sides. Nothing is smoothed from one patch into the next."""
    values, known = grid.pyramid.backend.download(grid.features), grid.known
    cells = values.reshape(len(values), -1).compress(known.ravel(), 1).astype(np.float32)
    centre = cells.mean(1).round()
    weighed = np.concatenate([values - centre[:, None, None], known[None]])
    weighed *= known
    sums, period = quad_sums(weighed), grid.period // 2
    rows, columns = sums.shape[1:]
    patches = sums.reshape(
        len(sums), -1, min(period, rows), -(-columns // period), min(period, columns)
    )
    for axis in (2, 4):
        patches = ndimage.correlate1d(patches, BLOCK_TAPS, axis, mode="constant")
    sums = patches.reshape(sums.shape)
    means = sums[:-1] / np.maximum(sums[-1], 1e-6)
    return Blocks(means, quad_sums(known), period, cells - centre[:, None], centre)


def learn(blocks: Blocks, basis: Array, dimensions: int) -> Axes:
    """The best axes within the span of `basis` (n, d), whose rows are orthonormal."""
    steps = blocks.steps(LAG if blocks.known.sum() > MIN_BLOCKS else 1) @ basis.T
    spread = np.atleast_2d(np.cov(basis @ blocks.features[:, blocks.known], bias=True))
    axes, ratios = metric.discriminants(metric.within_covariance(steps, RIDGE), spread)
    return Axes(axes[:dimensions] @ basis, ratios)


def bases(grid: CellGrid) -> tuple[Array, Array]:
    """Orthonormal mixes of features that a right angle's turn leaves alone, and that it negates."""
    order = features.turned(len(grid.pyramid.at(1)), len(grid.pyramid.steps))
    same, index = np.eye(len(order), dtype=np.float32), np.arange(len(order))
    kept, negated = (same + same[order])[index <= order], (same - same[order])[index < order]
    return kept / np.linalg.norm(kept, axis=1)[:, None], negated / np.float32(2**0.5)
