"""Launch kernels/mean_field.cu. See `gpuseg.backends.numpy.mean_field`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch_over
from gpuseg.base.arrays import Array

RUN = 16  # as in the kernel
KERNELS = ("evidence", "blur<1>", "blur<2>", "beliefs", "winners")


def evidence(costs: Array, limit: int, trust: Array | None) -> Array:
    cells, excess = costs[0].size, cupy.empty(costs.shape, np.int16)
    sizes = np.int64(cells), np.int32(len(costs)), np.int32(limit)
    launch_over(cells, "mean_field", "evidence", costs, *sizes, trust, excess)
    return excess


def blur(planes: Array, radius: int) -> Array:
    count, height, width = planes.shape
    means = cupy.empty(planes.shape, np.int16)
    arguments = planes, np.int32(height), np.int32(width), means
    launch_over(
        -(-height // RUN) * width, "mean_field", f"blur<{radius}>", *arguments, planes=count
    )
    return means


def beliefs(support: Array, weight: int, against: Array | None) -> Array:
    return _scored("beliefs", support, weight, against, cupy.empty(support.shape, np.int16))


def winners(support: Array, weight: int, against: Array | None) -> Array:
    return _scored("winners", support, weight, against, cupy.empty(support.shape[1:], np.uint8))


def _scored(kernel: str, support: Array, weight: int, against: Array | None, out: Array) -> Array:
    cells = support[0].size
    sizes = np.int64(cells), np.int32(len(support)), np.int32(weight)
    launch_over(cells, "mean_field", kernel, support, against, *sizes, out)
    return out
