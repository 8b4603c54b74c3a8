"""Launch kernels/pixels.cu. See `gpuseg.backends.numpy.pixels`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import MAX_GRID, launch, launch_over
from gpuseg.backends.cuda.resident import resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.pixels import MAX_COLOURS, Centres, Pass

BLOCK = (64, 4)
KERNELS = (
    *(f"{kernel}<{n + 1}>" for kernel in ("denoise", "nearest") for n in range(MAX_COLOURS)),
    "despeckle",
)


def denoise(planes: Array, rule: Pass) -> Array:
    return _over_pixels(f"denoise<{len(planes)}>", planes, *rule)


def nearest(planes: Array, centres: Centres) -> Array:
    labels, colours = cupy.empty(planes.shape[1:], np.uint8), centres.colours.astype(np.int32)
    weights = np.pad(-2 * colours, ((0, 0), (0, MAX_COLOURS - len(planes))))
    tables = map(resident, (weights, np.square(colours).sum(1, dtype=np.int32), centres.classes))
    arguments = (
        cupy.ascontiguousarray(planes),
        np.int64(labels.size),
        *tables,
        np.int32(len(colours)),
    )
    launch_over(labels.size, "pixels", f"nearest<{len(planes)}>", *arguments, labels)
    return labels


def despeckle(labels: Array) -> Array:
    return _over_pixels("despeckle", labels)


def _over_pixels(kernel: str, source: Array, *settings: int) -> Array:
    (height, width), result = source.shape[-2:], cupy.empty(source.shape, source.dtype)
    grid = -(-width // BLOCK[0]), min(-(-height // BLOCK[1]), MAX_GRID[1])
    numbers = map(np.int32, (height, width, *settings))
    launch("pixels", kernel, grid, BLOCK, cupy.ascontiguousarray(source), *numbers, result)
    return result
