"""The aligned squares that holes are filled in."""

from gpuseg.base.arrays import Array


def blocks(planes: Array, side: int) -> Array:
    """A view (h / side, w / side, n, side, side) of contiguous planes (n, h, w)."""
    count, height, width = planes.shape
    return planes.reshape(count, height // side, side, width // side, side).transpose(1, 3, 0, 2, 4)
