"""Launches `kernels/two_means.cu`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch
from gpuseg.base.arrays import Array

WARP = 32
KERNELS = ("threshold",)


def threshold(values: Array) -> Array:
    result = cupy.empty(1, np.int32)
    launch("two_means", "threshold", (1,), (WARP,), values, np.int32(len(values)), result)
    return result
