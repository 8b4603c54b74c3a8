"""Launch kernels/holes.cu. See `gpuseg.backends.numpy.holes`."""

from math import gcd

import cupy
import numpy as np

from gpuseg.backends.cuda import linear, pyramid
from gpuseg.backends.cuda.launch import launch_over
from gpuseg.base.arrays import Array
from gpuseg.base.operands.linear import FULL_WEIGHT

WIDEST = 8  # pixels of a row that a thread loads at once
RUNS = (1, 2, 4, WIDEST)
KERNELS = tuple(
    f"{kernel}<{run}>" for kernel in ("shares", "hide", "fill", "flood") for run in RUNS
)


def shares(valid: Array, side: int) -> Array:
    found, gain = cupy.ascontiguousarray(valid), FULL_WEIGHT
    while gain > 1 or side > 1:
        run = min(side, WIDEST)
        finer, found = found, cupy.empty([length // run for length in found.shape], np.uint8)
        sizes = np.int64(found.size), np.int32(found.shape[1]), np.int32(gain)
        launch_over(found.size, "holes", f"shares<{run}>", finer, *sizes, found)
        side, gain = side // run, 1
    return found


def hide(planes: Array, valid: Array | None, hidden: Array) -> tuple[Array, Array]:
    result, kept = cupy.empty(planes.shape, np.int16), cupy.empty(hidden.shape, bool)
    run = gcd(hidden.shape[1], WIDEST)
    given = (
        None if one is None else cupy.ascontiguousarray(one) for one in (planes, valid, hidden)
    )
    sizes = np.int32(len(planes)), np.int64(hidden.size // run)
    launch_over(hidden.size // run, "holes", f"hide<{run}>", *given, *sizes, result, kept)
    return result, kept


def fill(planes: Array, valid: Array, side: int) -> Array:
    result, kernel = planes.copy(), f"fill<{min(side, WIDEST)}>"
    arguments = result, *map(np.int32, (*planes.shape, side)), cupy.ascontiguousarray(valid)
    launch_over(valid.size // side**2, "holes", kernel, *arguments)
    return result


def flood(planes: Array, weights: Array, taps: Array) -> None:
    side = planes.shape[1] // len(weights)
    means = pyramid.halvings(planes, side.bit_length() - 1)[-1]
    around, run = linear.blur(means, taps, weights), min(side, WIDEST)
    arguments = planes, *map(np.int32, (*planes.shape, side)), weights, around
    launch_over(planes[0].size // (side * run), "holes", f"flood<{run}>", *arguments)
