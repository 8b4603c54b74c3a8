"""Launch kernels/gaussians.cu. See `gpuseg.backends.numpy.gaussians`."""

from functools import cache

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch
from gpuseg.backends.cuda.resident import packed_once, resident
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.operands.gaussians import Gaussians, affine_maps

THREADS = 256
SCANNED = 8 * THREADS  # as in the kernel
BLOCKS = 1024  # enough to fill any card; more would only repeat loads and atomics
SITES = {8: 4, 16: 4, 24: 4, 32: 2}  # per thread, by the features that it has room for
KERNELS = ("class_statistics", *(f"class_costs<{d}, {sites}>" for d, sites in SITES.items()))


def class_statistics(features: Array, weights: Array) -> Array:
    d, count, n = len(features), len(weights), features[0].size
    moments = cupy.zeros((count, d + 1, d + 1), np.int64)
    if n and count:
        launch(
            "gaussians",
            "class_statistics",
            (min(-(-n // SCANNED), -(-BLOCKS // count)), count),
            (THREADS,),
            cupy.ascontiguousarray(features),
            cupy.ascontiguousarray(weights),
            np.int64(n),
            np.int32(d),
            moments,
        )
    return moments


def class_costs(features: Array, classes: Gaussians) -> Array:
    count, n = len(classes.offset), features[0].size
    costs = cupy.empty((count, *features.shape[1:]), np.int16)
    if n and count:
        room = round_up(len(features), 8)
        blocks = -(-n // (THREADS * SITES[room]))
        launch(
            "gaussians",
            f"class_costs<{room}, {SITES[room]}>",
            (blocks, min(count, -(-BLOCKS // blocks))),
            (THREADS,),
            cupy.ascontiguousarray(features),
            np.int64(n),
            np.int32(count),
            *on_device(classes),
            costs,
        )
    return costs


@packed_once
def on_device(classes: Gaussians) -> tuple[Array, np.int32, np.int32, Array, np.int32]:
    """The kernel arguments that make up the `Gaussians` of gaussians.cuh, uploaded once."""
    count, d = classes.centre.shape
    rows, columns, places, length = _layout(d)
    maps = np.zeros((count, length), np.float32)
    maps[:, places] = affine_maps(classes)[:, rows, columns]
    maps[:, 2] = classes.offset
    last = np.int32(len(classes.table) - 1)
    return resident(maps), np.int32(length // 4), np.int32(d), resident(classes.table), last


@cache
def _layout(d: int) -> tuple[Array, Array, Array, int]:
    """The rows and columns of an affine map that are kept, their packed places, and the length."""
    rows, slots = np.tril_indices(d, 1, d + 1)
    starts = np.cumsum([0, *(round_up(row + 2, 4) for row in range(d))])
    return rows, slots - 1, starts[rows] + slots, int(starts[-1])
