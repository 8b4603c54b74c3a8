"""Dilation and connected pieces of small boolean grids.

scipy.ndimage has both, but importing it takes longer than segmenting a small image.
"""

import numpy as np

from gpuseg.base.arrays import Array


def dilated(grid: Array, radius: int) -> Array:
    """Where a boolean array is true within `radius` along every axis."""
    for axis in range(grid.ndim):
        before, grid = grid.swapaxes(0, axis), grid.copy()
        after = grid.swapaxes(0, axis)
        for step in range(1, radius + 1):
            after[step:] |= before[:-step]
            after[:-step] |= before[step:]
    return grid


def pieces(grid: Array) -> Array:
    """Number the true parts that are joined along the axes from 1, in reading order; 0 is false."""
    starts = grid.copy()
    starts[..., 1:] &= ~grid[..., :-1]
    firsts, pairs = np.flatnonzero(starts), list[Array]([np.empty((2, 0), np.intp)])
    lengths = np.diff(firsts, prepend=0, append=grid.size)
    runs = np.arange(len(lengths), dtype=np.int32).repeat(lengths)
    for axis in range(grid.ndim - 1):
        # Two runs that touch do so where one of them starts.
        here, begun, touching = (a.swapaxes(0, axis) for a in (grid, starts, np.zeros_like(starts)))
        touching[:-1] = here[:-1] & here[1:] & (begun[:-1] | begun[1:])
        places = np.flatnonzero(touching.swapaxes(0, axis))
        pairs.append(runs[np.add.outer((0, starts.strides[axis]), places)])
    root, links = np.arange(len(lengths)), np.hstack(pairs)
    while links.size:
        np.minimum.at(root, links.max(0), links.min(0))
        while (root != (onward := root[root])).any():
            root = onward
        links = root[links]
        links = links.compress(links[0] != links[1], 1)
    numbers = np.cumsum(root == np.arange(len(root)), dtype=np.int32) - 1
    return numbers[root].repeat(lengths).reshape(grid.shape) * grid
