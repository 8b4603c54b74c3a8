"""Invalid pixels, by blocks: aligned squares whose side is a power of 2 and divides the image's."""

import numpy as np

from gpuseg.backends.numpy import linear, pyramid
from gpuseg.base.arrays import Array
from gpuseg.base.operands.holes import blocks
from gpuseg.base.operands.linear import FULL_WEIGHT

BATCH = 1 << 18  # values filled at a time, to stay in the cache


def shares(valid: Array, side: int) -> Array:
    """Return each block's share of `valid` (h, w) bool, as uint8 in 0..FULL_WEIGHT.

    It is the mean of its quarters' shares, rounded up so that only an empty block has 0.
    """
    if side == 1:
        return valid * np.uint8(FULL_WEIGHT)
    found = _quad_sums(valid.view(np.uint8)) * np.uint8(FULL_WEIGHT // 4)
    for _ in range(side.bit_length() - 2):
        found = (_quad_sums(found) + 3) >> 2
    return found


def hide(planes: Array, valid: Array | None, hidden: Array) -> tuple[Array, Array]:
    """Return planes (n, h, w) int16 that are 0 on the `hidden` pixels too, and which are valid."""
    valid = ~hidden if valid is None else valid & ~hidden
    return planes * valid.astype(np.int16), valid


def fill(planes: Array, valid: Array, side: int) -> Array:
    """Return a copy of planes (n, h, w) int16 in 0..8191, with a mean on each invalid pixel.

    They must be 0 there. The mean is that of the smallest block round the pixel, up to `side`, that
    holds a valid one. A block's mean is that of its quarters that hold one, rounded down.
    """
    result, some, every = planes.copy(), valid, valid
    for _ in range(side.bit_length() - 1):
        some, every = _quad_sums(some.view(np.uint8)) > 0, _quad_sums(every.view(np.uint8)) == 4
    # A block's row moves as one item, and the blocks become the last axis, which is long.
    row, column = np.nonzero(some & ~every)
    lines = result.view(f"V{2 * side}").reshape(len(planes), -1)
    flags = np.ascontiguousarray(valid).view(f"V{side}").reshape(1, -1)
    step = max(1, BATCH // (len(planes) * side * side))
    for start in range(0, len(row), step):
        part = slice(start, start + step)
        places = (side * row[part] + np.arange(side)[:, None]) * some.shape[1] + column[part]
        values, known = (
            source.take(places, 1)[..., None].view(dtype).swapaxes(2, 3).astype(np.int16, order="C")
            for source, dtype in ((lines, np.int16), (flags, np.uint8))
        )
        filled = np.ascontiguousarray(_filled(values, known).swapaxes(2, 3)).view(lines.dtype)
        for plane, found in zip(lines, filled, strict=True):
            plane.put(places, found)
    return result


def flood(planes: Array, weights: Array, taps: Array) -> None:
    """Fill, in place, each block of planes (n, h, w) int16 whose share in `weights` is 0.

    It gets the `linear.blur` of the blocks' means, as `pyramid.halve` gives them.
    """
    empty, side = np.nonzero(weights == 0), planes.shape[1] // len(weights)
    if not len(empty[0]):
        return
    means = pyramid.halvings(planes, side.bit_length() - 1)[-1]
    around = linear.blur(means, taps, weights)[:, empty[0], empty[1]].T
    rows = blocks(planes, side).view(f"V{2 * side}")
    rows[empty] = np.ascontiguousarray(around[:, :, None, None].repeat(side, 3)).view(rows.dtype)


def _filled(values: Array, known: Array) -> Array:
    """Fill blocks (n, side, side, blocks) that are 0 wherever `known` is, in place."""
    side = values.shape[1]
    if side > 1:
        quads, flags = (a.reshape(len(a), side // 2, 2, side // 2, 2, -1) for a in (values, known))
        sums, held = (a.sum(2, dtype=np.int16).sum(3, dtype=np.int16) for a in (quads, flags))
        means = (sums / np.maximum(held, 1).astype(np.float32)).astype(np.int16)
        quads += _filled(means, np.sign(held))[:, :, None, :, None] * (1 - flags)
    return values


def _quad_sums(array: Array) -> Array:
    """Add up each aligned 2 x 2 square of (h, w) uint8, for sums below 256."""
    pairs = np.add(array[::2], array[1::2], order="C").view(np.uint16)
    pairs *= 0x101
    pairs >>= 8
    return pairs.astype(np.uint8)
