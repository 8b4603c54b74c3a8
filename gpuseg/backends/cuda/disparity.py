"""Launches `kernels/disparity.cu`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch
from gpuseg.base.arrays import Array
from gpuseg.base.operands.grids import Linear

THREADS = 256
KERNELS = ("disparities", "project")


def disparities(features: Array, first: Array, second: Array) -> Array:
    result = cupy.empty(len(first), np.int32)
    arguments = (*planes(features), first, second, np.int32(len(first)), result)
    launch("disparity", "disparities", (-(-len(first) // THREADS),), (THREADS,), *arguments)
    return result


def project(features: Array, axes: Linear) -> Array:
    result = cupy.empty((len(axes.offsets), *features.shape[1:]), np.int16)
    grid = (-(-features[0].size // THREADS), len(result))
    launch("disparity", "project", grid, (THREADS,), *planes(features), *linear(axes), result)
    return result


def planes(features: Array) -> tuple[Array, np.int32, np.int32]:
    """The kernel arguments features, depth and sites."""
    return features, np.int32(len(features)), np.int32(features[0].size)


def linear(functions: Linear) -> tuple[Array, Array]:
    """The kernel arguments weights and offsets."""
    return cupy.asarray(functions.weights, order="C"), cupy.asarray(functions.offsets)
