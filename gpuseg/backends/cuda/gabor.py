"""Launches `kernels/gabor.cu`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch
from gpuseg.backends.cuda.resident import resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gabor import MAGNITUDE_SHIFT, MAX_FILTERS

BLOCK = (32, 8)
SIDE = 32  # of the square of responses that a block computes
KERNELS = ("magnitudes<1>", f"magnitudes<{MAX_FILTERS}>")


def magnitudes(plane: Array, filters: Array, stride: int) -> Array:
    count, _, size, _ = filters.shape
    room = 1 if count == 1 else MAX_FILTERS
    weights = np.zeros((size, size, 2, room), np.float32)
    weights[..., :count] = filters.transpose(2, 3, 1, 0) / (1 << MAGNITUDE_SHIFT)
    rows, columns = plane.shape[0] // stride, plane.shape[1] // stride
    result = cupy.empty((count, rows, columns), np.int16)
    launch(
        "gabor",
        f"magnitudes<{room}>",
        (-(-rows // SIDE) * -(-columns // SIDE),),
        BLOCK,
        cupy.ascontiguousarray(plane),
        *map(np.int32, (*plane.shape, stride)),
        resident(weights),
        *map(np.int32, (size, count)),
        result,
    )
    return result
