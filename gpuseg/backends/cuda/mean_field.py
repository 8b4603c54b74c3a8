"""Launch kernels/mean_field.cu. See `gpuseg.backends.numpy.mean_field`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch_over
from gpuseg.base.arrays import Array

RUN = 4  # as in the kernel
KERNELS = (
    *("evidence<0>", "evidence<1>", "blur<1>", "blur<2>"),
    *(f"{kernel}<{radius}>" for kernel in ("beliefs", "winners") for radius in (0, 2)),
)


def evidence(costs: Array, limit: int, trust: Array | None, radius: int = 0) -> Array:
    excess = cupy.empty(costs.shape, np.int16)
    return _launch(f"evidence<{radius}>", costs, excess, np.int32(limit), trust)


def blur(planes: Array, radius: int) -> Array:
    return _launch(f"blur<{radius}>", planes, cupy.empty(planes.shape, np.int16))


def beliefs(support: Array, weight: int, against: Array | None, radius: int = 0) -> Array:
    shares = cupy.empty(support.shape, np.int16)
    return _launch(f"beliefs<{radius}>", support, shares, np.int32(weight), against)


def winners(support: Array, weight: int, against: Array | None, radius: int = 0) -> Array:
    labels = cupy.empty(support.shape[1:], np.uint8)
    return _launch(f"winners<{radius}>", support, labels, np.int32(weight), against)


def _launch(kernel: str, planes: Array, out: Array, *settings: object) -> Array:
    threads = -(-planes.shape[1] // RUN) * planes.shape[2]
    launch_over(threads, "mean_field", kernel, planes, *map(np.int32, planes.shape), *settings, out)
    return out
