"""Launches `kernels/linear.cu`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch, launch_over
from gpuseg.backends.cuda.resident import resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.linear import MAX_PLANES

THREADS = 256
RUN = 8  # pixels that a thread of `mix` takes, where they come in whole runs
ROOMS = (1, 2, 3, 4, MAX_PLANES)  # planes that it has registers for
KERNELS = (
    *(f"mix<{room}, {RUN}>" for room in ROOMS),
    *(f"mix<{MAX_PLANES}, 1>", "blur_across", "blur_down", "blur_at"),
)


def mix(levels: Array, matrix: Array) -> Array:
    count, levels = len(matrix), cupy.ascontiguousarray(levels)
    planes, n = cupy.empty((count, *levels.shape[1:]), np.int16), levels.size // len(levels)
    run = 1 if n % RUN or levels.data.ptr % (2 * RUN) else RUN  # type: ignore[attr-defined]
    room = min(room for room in ROOMS if room >= count) if run > 1 else MAX_PLANES
    padded = np.zeros((len(levels) + 1, room), np.int32)
    padded[:, :count] = matrix.T
    inputs = levels, np.int64(n // run), np.int32(len(levels)), resident(padded), np.int32(count)
    launch_over(n // run, "linear", f"mix<{room}, {run}>", *inputs, planes)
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


def blur_at(planes: Array, taps: Array, weights: Array, wanted: Array) -> Array:
    result, inputs = planes.copy(), map(cupy.ascontiguousarray, (planes, weights, wanted))
    sizes = *map(np.int32, planes.shape), resident(taps), np.int32(len(taps) // 2)
    launch_over(wanted.size, "linear", "blur_at", *inputs, *sizes, result)
    return result
