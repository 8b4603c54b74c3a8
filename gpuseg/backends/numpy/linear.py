"""Weighted means of planes, across bands and across space, in whole numbers."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gpuseg.base.arrays import Array, round_up
from gpuseg.base.operands.linear import MIX_SHIFT

STRIP = 1 << 15  # values worked on at a time, to stay in the cache
RUN = 16  # neighbouring sums that one banded matrix product gives


def mix(levels: Array, matrix: Array) -> Array:
    """Return planes (P, h, w) int16: (matrix @ [*levels, 1]) >> MIX_SHIFT at each pixel.

    `levels` is (bands, h, w) int16 and `matrix` a host array (P, bands + 1) int32. No partial sum
    may reach 2 ** 24, and no result may be negative.
    """
    flat = levels.reshape(len(levels), -1)
    scaled = np.ldexp(matrix, -MIX_SHIFT).astype(np.float32)
    planes = np.empty((len(matrix), flat.shape[1]), np.int16)
    pixels = np.ones((len(levels) + 1, min(STRIP, flat.shape[1])), np.float32)
    for start in range(0, flat.shape[1], STRIP):
        part = pixels[:, : flat.shape[1] - start]
        part[:-1] = flat[:, start : start + STRIP]
        planes[:, start : start + STRIP] = scaled @ part
    return planes.reshape(-1, *levels.shape[1:])


def blur(planes: Array, taps: Array, weights: Array | None) -> Array:
    """Return the weighted mean round each site of planes (n, h, w) int16 in 0..8191, rounded down.

    A site counts by its `weights` (h, w) uint8 in 0..FULL_WEIGHT, or fully if they are None, times
    the `taps` at its distances down and across. `taps` is a host int32 array of odd length that
    adds up to 2048 at most. Where nothing counts the mean is 0.
    """
    sums = _Sums(taps, planes.shape[1:])
    total = np.maximum(sums(np.ones(planes.shape[1:]) if weights is None else weights), 1)
    result = np.empty_like(planes)
    for plane, mean in zip(planes, result, strict=True):
        mean[:] = sums(plane if weights is None else plane * weights.astype(np.int32)) / total
    return result


def blur_at(planes: Array, taps: Array, weights: Array, wanted: Array) -> Array:
    """Return a copy of the planes that has their `blur` on the few `wanted` sites (h, w) bool."""
    (count, _, width), result, radius = planes.shape, planes.copy(), len(taps) // 2
    pitch, flat, steps = width + 2 * radius, planes.reshape(count, -1), np.arange(len(taps))
    padded, window = np.pad(weights, radius), np.outer(taps, taps).reshape(-1, 1).astype(float)
    down, across = steps.repeat(len(taps))[:, None], np.tile(steps, len(taps))[:, None]
    every, step = np.flatnonzero(wanted), max(1, 4 * STRIP // window.size)
    for sites in (every[start : start + step] for start in range(0, len(every), step)):
        counts = window * padded.take(sites + sites // width * 2 * radius + down * pitch + across)
        around = sites + ((down - radius) * width + across - radius)
        total = np.maximum(counts.sum(0), 1)
        for plane, out in zip(flat, result, strict=True):
            out.put(sites, np.einsum("ij,ij->j", counts, plane.take(around, mode="clip")) / total)
    return result


class _Sums:
    """Sums of a plane under taps in both directions, as products with a banded matrix."""

    def __init__(self, taps: Array, shape: tuple[int, ...]) -> None:
        self.shape, self.radius = shape, len(taps) // 2
        self.band = np.zeros((RUN, RUN + len(taps) - 1))
        for row in range(RUN):
            self.band[row, row : row + len(taps)] = taps
        self.padded = np.zeros([round_up(length, RUN) + 2 * self.radius for length in shape])
        self.down = np.empty((round_up(shape[0], RUN), self.padded.shape[1]))
        self.across = np.empty([round_up(length, RUN) for length in shape])
        span = self.band.shape[1]
        self.row_runs = sliding_window_view(self.padded, span, 0)[::RUN].swapaxes(1, 2)
        self.column_runs = sliding_window_view(self.down, span, 1)[:, ::RUN].swapaxes(0, 1)

    def __call__(self, plane: Array) -> Array:
        """The result is overwritten by the next call."""
        (height, width), radius = self.shape, self.radius
        self.padded[radius : radius + height, radius : radius + width] = plane
        np.matmul(self.band, self.row_runs, out=self.down.reshape(-1, RUN, self.down.shape[1]))
        runs = self.across.reshape(len(self.across), -1, RUN).swapaxes(0, 1)
        np.matmul(self.column_runs, self.band.T, out=runs)
        return self.across[:height, :width]
