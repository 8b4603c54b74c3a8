"""Learn from the image which differences matter: nearby cells mostly share a class."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import MAX_FEATURE
from gpuseg.base.operands.texture import Projection
from gpuseg.methods.class_models import ROW_SUM, whitener
from gpuseg.methods.holes import quad_sums
from gpuseg.methods.hybrid.cells import Cells

DIMENSIONS = 28  # that the classes are modelled in; more gain little, and cost their square
RIDGE = 8.5  # the least variance of a feature: 3% of an energy is no difference
BLOCK_SIGMA = 0.7  # of the smoothing, in blocks of 2 x 2 cells
LAG = 2  # blocks this far apart share few pixels, and still mostly a class
FEW_BLOCKS = 100  # in so few, only neighbours mostly share a class
INLIERS, ROUNDS = 0.8, 3  # the share of such pairs taken to lie in one class, and its estimates
UNIT = 16  # steps of a projected feature per standard deviation, where its range allows
HEADROOM = 1.5  # for cells outside the sample


class Metric(NamedTuple):
    projection: Projection  # onto the axes that vary across the image but not between near cells
    noise: Array  # (D, D): the least covariance of a class, after the projection
    blocks: Array  # (D, h / 2, w / 2): smoothed, in standard deviations within a class
    known: Array  # (h / 2, w / 2) bool: the blocks with a known cell


def learn(cells: Cells) -> Metric:
    """Find the projection, from a grid with even sides."""
    d = len(cells.features)
    flat = cells.features.reshape(d, -1).compress(cells.known.ravel(), 1).astype(np.float32)
    centre = flat.mean(1).round()
    blocks = _blocks(cells, centre)
    white = whitener(_within_covariance(blocks))
    spread = np.cov(blocks.features[:, blocks.known], bias=True)
    axes = np.linalg.eigh(white @ spread @ white.T)[1].T[::-1][:DIMENSIONS] @ white
    axes *= np.where(axes.sum(1, keepdims=True) < 0, -1, 1)

    reach = np.abs(axes.astype(np.float32) @ (flat - centre[:, None])).max(1)
    scaled = axes * (MAX_FEATURE / np.maximum(HEADROOM * reach, MAX_FEATURE / UNIT))[:, None]
    shift = np.floor(np.log2((ROW_SUM - d) / np.abs(scaled).sum(1))).astype(np.int32)
    matrix = np.rint(np.ldexp(scaled, shift[:, None]))
    projection = Projection(matrix.astype(np.int16), (matrix @ centre).astype(np.int32), shift)
    noise = 2 * RIDGE * scaled @ scaled.T + np.eye(len(axes)) / 4  # the last for the rounding
    return Metric(projection, noise, np.tensordot(axes, blocks.features, 1), blocks.known)


def _blocks(cells: Cells, centre: Array) -> Cells:
    """Smoothed means of 2 x 2 known cells. Nothing is smoothed from one patch into the next."""
    weighed = np.concatenate([cells.features - centre[:, None, None], cells.known[None]])
    weighed *= cells.known
    down, across = (_smoother(length, cells.patch) for length in cells.known.shape)
    sums = down @ weighed @ across.T
    known = quad_sums(cells.known)  # of booleans: whether any is true
    means = sums[:-1] / np.maximum(sums[-1], 1e-6)
    return replace(cells, features=means, known=known, patch=cells.patch // 2)


def _smoother(length: int, patch: int) -> Array:
    """The matrix (length / 2, length) that smooths a line of cells into blocks."""
    blocks = np.arange(length // 2)
    weights = np.exp(-0.5 * ((blocks[:, None] - blocks) / BLOCK_SIGMA) ** 2).round(3)
    home = 2 * blocks // patch
    return (weights * (home[:, None] == home)).repeat(2, 1).astype(np.float32)


def _within_covariance(blocks: Cells) -> Array:
    """The covariance within a class, from the smaller differences between near blocks."""
    lag = LAG if blocks.known.sum() > FEW_BLOCKS else 1
    x, (down, across) = blocks.features.transpose(1, 2, 0), blocks.links(lag)
    steps = np.vstack([(x[lag:] - x[:-lag])[down > 0], (x[:, lag:] - x[:, :-lag])[across.T > 0]])

    def covariance(part: Array) -> Array:
        scatter = part.T.astype(float) @ part
        return scatter / max(1, 2 * len(part)) + RIDGE * np.eye(x.shape[2])

    within = covariance(steps)
    for _ in range(ROUNDS if len(steps) else 0):
        white = steps @ whitener(within).T.astype(np.float32)
        size = np.einsum("ij,ij->i", white, white)
        within = covariance(steps[size <= np.quantile(size, INLIERS)])
    return within
