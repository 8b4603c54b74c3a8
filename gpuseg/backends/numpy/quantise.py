"""Pixel values of any type to planes of small integers."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from gpuseg.backends.numpy import pyramid
from gpuseg.base.arrays import Array
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.base.operands.linear import MIX_SHIFT

STRIP = 1 << 18  # values converted at a time, to stay in the cache
MANY_BANDS = 6  # from here on, a matrix product takes interleaved bands apart sooner than a copy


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
    columns = low[:, None], gain[:, None]
    with np.errstate(invalid="ignore", over="ignore"):
        for rows, strip in _strips(values, low.dtype, "C"):
            if finite is not None:
                np.isfinite(strip).all(0, out=finite[rows].ravel())
            levels[:, rows, :width] = _scaled(strip, *columns).reshape(bands, -1, width)
    if finite is not None:
        valid = finite if valid is None else valid & finite
    if valid is None or valid.all():
        valid = None
    else:
        valid = valid.view(np.uint8) != 0  # a bool may hold any byte, and others count these
        levels[:, :height, :width] *= valid.astype(np.int16)
        valid = np.pad(valid, ((0, shape[0] - height), (0, shape[1] - width)), "symmetric")
    return _mirror(levels, height, width), valid


def mixed(
    values: Array, low: Array, gain: Array, shape: tuple[int, int], matrix: Array, halvings: int
) -> list[Array]:
    """Return the `linear.mix` of `quantise`'s levels, and then up to 3 `pyramid.halve` in turn.

    The values are whole numbers, and all valid. The sides of `shape` are multiples of 8.
    """
    height, width, bands = values.shape
    result = np.empty((len(matrix), *shape), np.int16)
    scaled = np.ldexp(matrix, -MIX_SHIFT).astype(np.float32)
    unchanged = scaled.tolist() == [[1, 0]]
    interleaved = bands >= MANY_BANDS and values.strides[2] == values.itemsize
    copies = _rows(values) * width if interleaved else 1  # NumPy is slow to broadcast a short row
    columns = [np.tile(column, (copies, 1)).T for column in (low, gain)]
    with np.errstate(over="ignore"):
        for rows, strip in _strips(values, low.dtype, "F" if interleaved else "C"):
            planes = _scaled(strip, *(column[:, : strip.shape[1]] for column in columns))
            if not unchanged:
                planes = scaled[:, :bands] @ np.trunc(planes, out=planes)
                planes += scaled[:, bands:]
            result[:, rows, :width] = planes.reshape(len(planes), -1, width)
    return pyramid.halvings(_mirror(result, height, width), halvings)


def _rows(values: Array) -> int:
    return min(len(values), max(1, STRIP // values[0].size))


def _strips(
    values: Array, real: np.dtype, order: Literal["C", "F"]
) -> Iterator[tuple[slice, Array]]:
    """Some rows at a time, as (bands, n) in a buffer that the next strip overwrites."""
    (height, width, bands), step = values.shape, _rows(values)
    buffer = np.empty(bands * step * width, real)
    for top in range(0, height, step):
        part = values[top : top + step].transpose(2, 0, 1)
        strip = buffer[: part.size].reshape(bands, -1, order=order)
        strip.reshape(part.shape)[...] = part
        yield slice(top, min(top + step, height)), strip


def _scaled(strip: Array, low: Array, gain: Array) -> Array:
    strip -= low
    strip *= gain
    return strip.clip(0, TOP_LEVEL, out=strip)


def _mirror(planes: Array, height: int, width: int) -> Array:
    """Fill the planes beyond their first rows and columns."""
    planes[:, :height, width:] = planes[:, :height, _mirrored(width, planes.shape[2])]
    planes[:, height:] = planes[:, _mirrored(height, planes.shape[1])]
    return planes


def _mirrored(length: int, padded: int) -> Array:
    position = np.arange(length, padded) % (2 * length)
    return np.minimum(position, 2 * length - 1 - position)
