"""Launches `kernels/linear.cu`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch
from gpuseg.backends.cuda.resident import resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.linear import MAX_PLANES

THREADS = 256
KERNELS = ("mix", "blur_across", "blur_down")


def mix(levels: Array, matrix: Array) -> Array:
    planes, n = cupy.empty((len(matrix), *levels.shape[1:]), np.int16), levels[0].size
    padded = np.zeros((len(levels) + 1, MAX_PLANES), np.int32)
    padded[:, : len(matrix)] = matrix.T
    inputs = cupy.ascontiguousarray(levels), np.int64(n), np.int32(len(levels)), resident(padded)
    launch("linear", "mix", (-(-n // THREADS),), (THREADS,), *inputs, np.int32(len(matrix)), planes)
    return planes


def blur(planes: Array, taps: Array, weights: Array | None) -> Array:
    sums = cupy.empty((len(planes) + 1, *planes.shape[1:]), np.int32)
    means = cupy.empty(planes.shape, np.int16)
    extent = (-(-planes[0].size // THREADS),), (THREADS,)
    planes = cupy.ascontiguousarray(planes)
    weights = None if weights is None else cupy.ascontiguousarray(weights)
    common = (*map(np.int32, planes.shape), resident(taps), np.int32(len(taps) // 2))
    launch("linear", "blur_across", *extent, planes, weights, *common, sums)
    launch("linear", "blur_down", *extent, sums, *common, means)
    return means
