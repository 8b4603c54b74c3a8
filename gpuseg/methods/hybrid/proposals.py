"""Too many classes, to be merged later: voting-pool sweeps, and Ward's method on their labels."""

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.sampling import quantile
from gpuseg.methods.k_means import relative_distances
from gpuseg.methods.planes import grown
from gpuseg.methods.voting import over_segment
from gpuseg.methods.ward import ward

AXES = 16  # of the metric that vote; the rest are mostly noise
VOTE_RANGE, VOTE_UNIT = 4095, 16  # of the voters' features, and their steps per deviation
THRESHOLD = 1.5  # D, in median disparities between neighbours: low enough to over-segment
SWEEPS = 4
MAX_GROUPS = 600  # that Ward's method starts from, as its time and memory grow with their square


def propose(blocks: Array, known: Array, count: int, seed: int, backend: Backend) -> Array:
    """Return up to `count` classes of cells (h, w) uint8, numbered from 0.

    `blocks` (D, h / 2, w / 2) holds standard deviations within a class, for the `known` blocks.
    """
    blocks = blocks[:AXES]
    unit = VOTE_RANGE / max(np.abs(blocks).max(), VOTE_RANGE / VOTE_UNIT)
    voters = np.rint(unit * blocks).astype(np.int16)
    steps = [
        np.linalg.norm(np.diff(blocks, axis=1), axis=0)[known[1:] & known[:-1]],
        np.linalg.norm(np.diff(blocks, axis=2), axis=0)[known[:, 1:] & known[:, :-1]],
    ]
    typical = quantile(np.hstack(steps), 0.5) if any(map(len, steps)) else 0
    threshold = 1 + int(THRESHOLD * unit * typical)
    voted = over_segment(
        backend.upload(voters), backend.upload(known), threshold, seed, SWEEPS, backend
    )
    points, groups = (
        blocks[:, known],
        np.unique(backend.download(voted)[known], return_inverse=True)[1],
    )
    if groups.max() >= MAX_GROUPS:
        groups = _coarsened(points, groups, np.random.default_rng(seed))
    labels = np.zeros(known.shape, np.uint8)
    labels[known] = ward(*_means(points, groups), count)[groups]
    return grown(labels, 2)


def _means(points: Array, groups: Array) -> tuple[Array, Array]:
    """The size (g,) and mean (g, d) of each group of points (d, n)."""
    size = np.bincount(groups).astype(np.float32)
    sums = np.stack([np.bincount(groups, axis) for axis in points], 1, dtype=np.float32)
    return size, sums / size[:, None]


def _coarsened(points: Array, groups: Array, rng: np.random.Generator) -> Array:
    """Join each group to the nearest of MAX_GROUPS, of which the larger are more often drawn."""
    size, mean = _means(points, groups)
    drawn = np.argsort(rng.exponential(size=len(size)) / size)[:MAX_GROUPS]
    nearest = relative_distances(mean, mean[drawn]).argmin(1)
    return np.unique(nearest, return_inverse=True)[1][groups]
