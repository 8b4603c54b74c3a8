"""Fill invalid pixels from their surroundings, so that filters see no edge at a hole."""

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.holes import blocks
from gpuseg.methods.base import Tile

__all__ = ["blocks", "filled", "quad_sums"]


def filled(tile: Tile, block: int, backend: Backend) -> Array:
    """Return the tile's levels, with each invalid pixel set to a mean of valid ones.

    The mean is over the smallest aligned square of 2, 4, ... `block` pixels that holds a valid
    pixel; where there is none the level stays 0. `block` must divide the tile's sides.
    """
    return tile.levels if tile.valid is None else backend.holes.fill(tile.levels, tile.valid, block)


def quad_sums(array: Array) -> Array:
    """Add up each aligned 2 x 2 square of the last two axes, in the array's own type."""
    rows = array[..., ::2, :] + array[..., 1::2, :]
    return rows[..., ::2] + rows[..., 1::2]
