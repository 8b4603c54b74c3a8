"""Pixel values of any type to planes of small integers."""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.levels import TOP_LEVEL

STRIP = 1 << 16  # pixels converted at a time, to stay in the cache


def quantise(
    values: Array, valid: Array | None, low: Array, gain: Array, shape: tuple[int, int]
) -> tuple[Array, Array | None]:
    """Return levels (bands, *shape) as int16, and which pixels are valid, or None for all.

    `values` is (h, w, bands) with any strides. `low` and `gain` are host arrays (bands,) of
    float32 or float64, the type in which the level trunc(clip((value - low) * gain, 0, TOP_LEVEL))
    is computed. Pixels that are not `valid` (h, w), or not finite in some band, get level 0.
    Rows and columns past the input repeat it as a mirror that doubles the last pixel.
    """
    height, width, bands = values.shape
    levels = np.empty((bands, *shape), np.int16)
    finite = np.ones((height, width), bool) if values.dtype.kind == "f" else None
    step = max(1, STRIP // width)
    with np.errstate(invalid="ignore", over="ignore"):
        for top in range(0, height, step):
            rows = slice(top, min(top + step, height))
            for band in range(bands):
                plane = values[rows, :, band].astype(low.dtype)
                if finite is not None:
                    finite[rows] &= np.isfinite(plane)
                plane -= low[band]
                plane *= gain[band]
                levels[band, rows, :width] = plane.clip(0, TOP_LEVEL, out=plane)
    if finite is not None:
        valid = finite if valid is None else valid & finite
    if valid is None or valid.all():
        valid = None
    else:
        levels[:, :height, :width] *= valid
        valid = np.pad(valid, ((0, shape[0] - height), (0, shape[1] - width)), "symmetric")
    levels[:, :height, width:] = levels[:, :height, _mirrored(width, shape[1])]
    levels[:, height:] = levels[:, _mirrored(height, shape[0])]
    return levels, valid


def _mirrored(length: int, padded: int) -> Array:
    position = np.arange(length, padded) % (2 * length)
    return np.minimum(position, 2 * length - 1 - position)
