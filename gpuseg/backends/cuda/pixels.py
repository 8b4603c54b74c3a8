"""Launch kernels/pixels.cu. See `gpuseg.backends.numpy.pixels`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch, launch_over
from gpuseg.backends.cuda.resident import packed_once, resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.pixels import MAX_AXES, Centres, Pass

BLOCK = (64, 4)
RUN, ROW = 4, 8  # as in the kernels
KERNELS = (
    *(f"{kernel}<{n + 1}>" for kernel in ("denoise", "nearest") for n in range(MAX_AXES)),
    "peaks",
    "despeckle",
)


def denoise(planes: Array, rule: Pass) -> Array:
    return _down_columns(f"denoise<{len(planes)}>", planes, rule.step, *rule)


def peaks(plane: Array, gain: int) -> Array:
    return _down_columns("peaks", plane, 1, gain)


def nearest(planes: Array, centres: Centres) -> Array:
    labels = cupy.empty(planes.shape[1:], np.uint8)
    inputs = cupy.ascontiguousarray(planes), np.int64(labels.size), *_tables(centres)
    launch_over(-(-labels.size // RUN), "pixels", f"nearest<{len(planes)}>", *inputs, labels)
    return labels


def despeckle(labels: Array) -> Array:
    return _down_columns("despeckle", labels, 1)


def _down_columns(kernel: str, source: Array, step: int, *settings: int) -> Array:
    """Launch a thread for every RUN pixels that are `step` apart in a column."""
    (height, width), result = source.shape[-2:], cupy.empty(source.shape, source.dtype)
    lines = -(-height // (RUN * step)) * step
    grid, numbers = (-(-lines // BLOCK[1]), -(-width // BLOCK[0])), (height, width, *settings)
    launch(
        "pixels",
        kernel,
        grid,
        BLOCK,
        cupy.ascontiguousarray(source),
        *map(np.int32, numbers),
        result,
    )
    return result


@packed_once
def _tables(centres: Centres) -> tuple[object, ...]:
    colours = centres.colours.astype(np.int32)
    rows = np.zeros((len(colours), ROW), np.int32)
    rows[:, 0], rows[:, 1 : 1 + colours.shape[1]] = np.square(colours).sum(1), -2 * colours
    tables = rows, centres.classes
    return *map(resident, tables), np.int32(len(colours))
