"""Launch kernels/borders.cu. See `gpuseg.backends.numpy.borders`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch_over
from gpuseg.base.arrays import Array

KERNELS = ("crossings",)


def crossings(features: Array, labels: Array, count: int, lag: int, period: int) -> Array:
    totals = cupy.zeros((count, count, len(features) + 1), np.int64)
    numbers = map(np.int32, (*labels.shape, count, lag, period))
    arguments = features if len(features) else None, np.int32(len(features)), labels, *numbers
    launch_over(labels.size, "borders", "crossings", *arguments, totals)
    return totals
