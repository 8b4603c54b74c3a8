"""Planes at half the resolution."""

import numpy as np

from gpuseg.base.arrays import Array

STRIP = 1 << 18  # values read at a time, to stay in the cache


def halve(planes: Array) -> Array:
    """Return the rounded mean of each aligned 2 x 2 square of planes (n, h, w) int16 in 0..8191."""
    count, height, width = planes.shape
    rows = planes.reshape(-1, 2, width)
    halved = np.empty((len(rows), width // 2), np.int16)
    step = max(1, STRIP // (2 * width))
    for top in range(0, len(rows), step):
        # Two neighbours are one 32-bit word, and this product holds their sum in its upper half.
        pairs = np.add(rows[top : top + step, 0], rows[top : top + step, 1], order="C").view("u4")
        pairs *= 0x10001
        pairs += 2 << 16
        pairs >>= 18
        halved[top : top + step] = pairs
    return halved.reshape(count, height // 2, width // 2)


def halvings(planes: Array, count: int) -> list[Array]:
    """Return the planes, and then `count` times the `halve` of the last."""
    pyramid = [planes]
    for _ in range(count):
        pyramid.append(halve(pyramid[-1]))
    return pyramid
