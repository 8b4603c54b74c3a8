"""Too many classes, to be merged later: voting-pool sweeps, and Ward's method on their labels."""

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.methods.hybrid.metric import Metric
from gpuseg.methods.planes import grown
from gpuseg.methods.voting import over_segment

AXES = 16  # of the metric that vote; the rest are mostly noise
VOTE_RANGE, VOTE_UNIT = 4095, 16  # of the voters' features, and their steps per deviation
THRESHOLD = 1.5  # D, in median disparities between neighbours: low enough to over-segment
SWEEPS = 4
HASTE = 3  # each round of Ward's method makes up to 1 / HASTE of the merges that are left


def propose(metric: Metric, count: int, seed: int, backend: Backend) -> Array:
    """Return up to `count` classes of cells (h, w) uint8, numbered from 0."""
    blocks, known = metric.blocks[:AXES], metric.known
    unit = VOTE_RANGE / max(np.abs(blocks).max(), VOTE_RANGE / VOTE_UNIT)
    voters = np.rint(unit * blocks).astype(np.int16)
    steps = [
        np.linalg.norm(np.diff(blocks, axis=1), axis=0)[known[1:] & known[:-1]],
        np.linalg.norm(np.diff(blocks, axis=2), axis=0)[known[:, 1:] & known[:, :-1]],
    ]
    typical = np.median(np.hstack(steps)) if any(map(len, steps)) else 0
    threshold = 1 + int(THRESHOLD * unit * typical)
    voted = over_segment(
        backend.upload(voters), backend.upload(known), threshold, seed, SWEEPS, backend
    )
    groups = np.unique(backend.download(voted)[known], return_inverse=True)[1]
    labels = np.zeros(known.shape, np.uint8)
    labels[known] = _ward(blocks[:, known], groups, count)[groups]
    return grown(labels, 2)


def _ward(points: Array, groups: Array, count: int) -> Array:
    """Join mutually nearest groups of points (d, n), and return the cluster of each group."""
    size = np.bincount(groups).astype(np.float32)
    mean = (np.stack([np.bincount(groups, axis) for axis in points], 1) / size[:, None]).astype(
        "f4"
    )
    cluster = np.arange(len(size))
    while len(size) > count:
        lengths, index = (mean * mean).sum(1), np.arange(len(size))
        cost = mean @ (-2 * mean.T)
        cost += lengths[:, None] + lengths
        cost /= 1 / size[:, None] + 1 / size
        np.fill_diagonal(cost, np.inf)
        nearest = cost.argmin(1)
        least = cost[index, nearest]
        kept = index[(nearest[nearest] == index) & (index < nearest)]
        if not len(kept):  # rounding can break the symmetry of tied costs
            kept = least.argmin(keepdims=True)
        kept = kept[np.argsort(least[kept], kind="stable")][: max(1, (len(size) - count) // HASTE)]
        gone = nearest[kept]
        size[kept] += size[gone]
        mean[kept] += (mean[gone] - mean[kept]) * (size[gone] / size[kept])[:, None]
        left = np.ones(len(size), bool)
        left[gone], index[gone] = False, kept
        cluster = (np.cumsum(left) - 1)[index][cluster]
        mean, size = mean[left], size[left]
    return cluster
