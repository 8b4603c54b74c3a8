"""The magnitudes of complex filters, in whole numbers so that neither tile nor backend matters."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gpuseg.backends.numpy.pyramid import halve
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.operands.gabor import MAGNITUDE_SHIFT, MAX_MAGNITUDE, Filtering

STRIP = 1 << 14  # responses computed at a time, to stay in the cache


def magnitudes(jobs: Sequence[Filtering]) -> None:
    """Write each filter's magnitude to its job's `out`; at half the size, their `pyramid.halve`.

    From the two exact sums, float32 gives
    trunc(min(sqrt(real * real + imaginary * imaginary) / 2 ** MAGNITUDE_SHIFT, MAX_MAGNITUDE)).
    """
    for job in jobs:
        _filter(*job)


def _filter(plane: Array, filters: Array, stride: int, result: Array) -> None:
    count, _, size, _ = filters.shape
    rows, columns = plane.shape[0] // stride, plane.shape[1] // stride
    weights = np.ldexp(filters.reshape(2 * count, -1), -MAGNITUDE_SHIFT, dtype=np.float32)
    padded = np.pad(plane, (size - stride) // 2, "symmetric")
    step = round_up(max(size, STRIP // columns), 2)
    for top in range(0, rows, step):
        strip = padded[top * stride : (top + step - 1) * stride + size].astype(np.float32)
        parts = weights @ _windows(strip, size, stride)
        parts *= parts
        magnitude = np.sqrt(parts[:, ::2] + parts[:, 1::2])
        magnitude = magnitude.clip(0, MAX_MAGNITUDE).transpose(1, 0, 2)
        if result.shape[1] == rows:
            result[:, top : top + step] = magnitude
        else:
            result[:, top // 2 : (top + step) // 2] = halve(magnitude.astype(np.int16, "C"))


def _windows(strip: Array, size: int, stride: int) -> Array:
    """Every window's pixels (rows, size * size, columns). The rows share their memory."""
    shifted = np.ascontiguousarray(sliding_window_view(strip, size, 1)[:, ::stride].swapaxes(1, 2))
    lines = shifted.reshape(-1, shifted.shape[2])
    return sliding_window_view(lines, size * size, 0)[:: size * stride].swapaxes(1, 2)
