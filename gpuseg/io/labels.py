"""Labels that a caller holds, checked and cut into tiles."""

from collections.abc import Iterator
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np

from gpuseg.base.arrays import Array, is_dask
from gpuseg.base.sources import Source
from gpuseg.base.stacks import label_shape
from gpuseg.base.windows import Window, cover
from gpuseg.io.inputs import as_codes, is_described

TILE = 2048
DASK_PIXELS = 1 << 26  # computed at once: enough chunks for many workers, in bounded memory


def as_labels(labels: Any, shape: tuple[int, ...] | None = None, plane_axes: int = 0) -> Source:
    """Wrap an array or a file of labels, which must have `shape` if that is given."""
    plane_axes = len(shape) - 2 if shape else plane_axes
    if not is_described(labels) and len(np.shape(labels)) != 2 + plane_axes:
        raise ValueError(
            f"labels must have {2 + plane_axes} dimensions, not shape {np.shape(labels)}"
            + "; for a stack, pass like= or plane_axis=0" * (len(np.shape(labels)) > 2 + plane_axes)
        )
    source = as_codes(labels, plane_axes)
    if source.dtype.kind == "f" or source.shape[2] != 1:
        raise ValueError(
            f"labels must be one band of whole numbers, not {source.shape[2]} of {source.dtype}"
        )
    check_shape(label_shape(source), shape)
    return source


def check_shape(labels: tuple[int, ...], image: tuple[int, ...] | None) -> None:
    """Raise ValueError unless labels have one value for each pixel of their image."""
    if image not in (None, labels):
        raise ValueError(f"the labels have shape {labels}, but the image has {image} pixels")


def storage_type(labels: Source) -> type[np.unsignedinteger[Any]]:
    """uint8 for classes, and uint32 for anything past 255. Wider types are read to find out."""
    if np.can_cast(labels.dtype, np.uint8):
        return np.uint8
    ends = [int(end) for _, tile in tiles(labels) for end in (tile.min(), tile.max())]
    if min(ends) < 0 or max(ends) > np.iinfo(np.uint32).max:
        raise ValueError(f"labels must be from 0 to 2**32 - 1, not {min(ends)} to {max(ends)}")
    return np.uint8 if max(ends) <= np.iinfo(np.uint8).max else np.uint32


def tiles(labels: Source) -> Iterator[tuple[Window, Array]]:
    """The labels in host memory, row by row, with 0 wherever they are masked."""
    array: Any = getattr(labels, "array", None)
    if is_dask(array):  # by its own chunks, so that none is computed twice
        rows, columns = (list(pairwise(accumulate(sizes, initial=0))) for sizes in array.chunks)
        windows = (Window(y0, x0, y1, x1) for y0, y1 in rows for x0, x1 in columns)
        windows = (window for window in windows if 0 not in window.shape)
        at_once = max(1, DASK_PIXELS // (max(array.chunks[0]) * max(array.chunks[1])))
    else:
        windows, at_once = (window for window in cover(labels.shape[:2], TILE)), 1
    while batch := list(islice(windows, at_once)):
        for window, (values, valid) in zip(batch, labels.read_many(batch), strict=True):
            yield window, values[:, :, 0] if valid is None else values[:, :, 0] * valid
