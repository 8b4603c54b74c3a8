"""Fill invalid pixels from their surroundings, so that filters see no edge at a hole."""

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.methods.base import Tile


def filled(tile: Tile, block: int, backend: Backend) -> Array:
    """Return the tile's levels, with each invalid pixel set to a mean of valid ones.

    The mean is over the smallest aligned square of 2, 4, ... `block` pixels that holds a valid
    pixel; where there is none the level stays 0. `block` must divide the tile's sides.
    """
    if tile.valid is None:
        return tile.levels
    counts = tile.valid.reshape(-1, block, tile.valid.shape[1]).sum(1, dtype=np.int16)
    counts = counts.reshape(len(counts), -1, block).sum(2, dtype=np.int32)
    partial = backend.xp.nonzero((counts > 0) & (counts < block * block))
    if not len(partial[0]):
        return tile.levels
    levels, valid = tile.levels.copy(), blocks(tile.valid[None], block)[partial]
    blocks(levels, block)[partial] = _filled(blocks(levels, block)[partial], valid, block, backend)
    return levels


def blocks(planes: Array, side: int) -> Array:
    """A view (h / side, w / side, n, side, side) of contiguous planes (n, h, w)."""
    count, height, width = planes.shape
    return planes.reshape(count, height // side, side, width // side, side).transpose(1, 3, 0, 2, 4)


def _filled(levels: Array, valid: Array, block: int, backend: Backend) -> Array:
    if block == 1:
        return levels
    count = quad_sums(valid.astype(levels.dtype))
    means = quad_sums(levels) // backend.xp.maximum(count, 1)
    coarse = _filled(means, count > 0, block // 2, backend)
    return backend.xp.where(valid, levels, coarse.repeat(2, -1).repeat(2, -2))


def quad_sums(array: Array) -> Array:
    """Add up each aligned 2 x 2 square of the last two axes, in the array's own type."""
    rows = array[..., ::2, :] + array[..., 1::2, :]
    return rows[..., ::2] + rows[..., 1::2]
