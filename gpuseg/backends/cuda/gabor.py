"""Launches `kernels/gabor.cu`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch
from gpuseg.backends.cuda.resident import packed_once, resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gabor import MAGNITUDE_SHIFT, MAX_FILTERS

BLOCK = (32, 8)
SIDE = 32  # of the square of responses that a block computes
KERNELS = ("magnitudes<1>", f"magnitudes<{MAX_FILTERS}>")


def magnitudes(plane: Array, filters: Array, stride: int, out: Array | None = None) -> Array:
    count, _, size, _ = filters.shape
    rows, columns = plane.shape[0] // stride, plane.shape[1] // stride
    result = cupy.empty((count, rows, columns), np.int16) if out is None else out
    room, weights = _weights((filters,))
    launch(
        "gabor",
        f"magnitudes<{room}>",
        (-(-rows // SIDE) * -(-columns // SIDE),),
        BLOCK,
        cupy.ascontiguousarray(plane),
        *map(np.int32, (*plane.shape, stride)),
        weights,
        *map(np.int32, (size, count, result.shape[1] < rows)),
        result,
    )
    return result


@packed_once
def _weights(arrays: tuple[Array]) -> tuple[int, Array]:
    """The filters that the kernel has room for, and their scaled weights."""
    count, _, size, _ = arrays[0].shape
    room = 1 if count == 1 else MAX_FILTERS
    weights = np.zeros((size, size, 2, room), np.float32)
    weights[..., :count] = arrays[0].transpose(2, 3, 1, 0) / (1 << MAGNITUDE_SHIFT)
    return room, resident(weights)
