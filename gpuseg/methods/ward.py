"""Ward's method, which joins mutually nearest groups of points, several pairs at a time."""

import numpy as np

from gpuseg.base.arrays import Array

HASTE = 3  # each round makes up to 1 / HASTE of the merges that are left


def ward(size: Array, mean: Array, count: int) -> Array:
    """Join groups of these sizes (g,) and means (g, d) into `count`, and return each one's."""
    size, mean, cluster = size.copy(), mean.copy(), np.arange(len(size))
    while len(size) > count:
        lengths, index, inverse = (mean * mean).sum(1), np.arange(len(size)), 1 / size
        cost = mean @ (-2 * mean.T)
        cost += lengths[:, None] + lengths
        cost /= inverse[:, None] + inverse
        cost.ravel()[:: len(size) + 1] = np.inf
        nearest = cost.argmin(1)
        least = cost[index, nearest]
        (kept,) = ((nearest[nearest] == index) & (index < nearest)).nonzero()
        if not len(kept):  # rounding can break the symmetry of tied costs
            kept = least.argmin(keepdims=True)
        kept = kept[least[kept].argsort(kind="stable")[: max(1, (len(size) - count) // HASTE)]]
        gone, first = nearest[kept], mean.take(kept, 0)
        size[kept] += size[gone]
        mean[kept] = first + (mean.take(gone, 0) - first) * (size[gone] / size[kept])[:, None]
        size[gone], index[gone] = 0, kept
        (left,) = size.nonzero()
        cluster = left.searchsorted(index)[cluster]
        mean, size = mean.take(left, 0), size[left]
    return cluster
