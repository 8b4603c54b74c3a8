"""Launch kernels/scores.cu. See `gpuseg.backends.numpy.scores`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.gaussians import on_device
from gpuseg.backends.cuda.launch import launch_over
from gpuseg.backends.cuda.resident import resident
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.operands.scores import Mixtures

RESULTS = {"u8": np.uint8, "i16": np.int16}
KERNELS = (
    "double_scores",
    "of_labels",
    *(f"weigh<{room}, {result}>" for room in (4, 8) for result in RESULTS),
)


def double(scores: Array) -> Array:
    count, height, width = scores.shape
    doubled = cupy.empty((count, 2 * height, 2 * width), np.int16)
    arguments = cupy.ascontiguousarray(scores), np.int32(height), np.int32(width), doubled
    launch_over(4 * height * width, "scores", "double_scores", *arguments, planes=count)
    return doubled


def of_labels(scores: Array, labels: Array) -> Array:
    own = cupy.empty(labels.shape, np.int16)
    launch_over(own.size, "scores", "of_labels", *_grids(scores, labels), own)
    return own


def cheapest(costs: Array, colours: Array, classes: Mixtures, limit: int) -> Array:
    return _weighed("u8", costs, colours, classes, limit)


def leads(costs: Array, colours: Array, classes: Mixtures, limit: int) -> Array:
    return _weighed("i16", costs, colours, classes, limit)


def _weighed(kind: str, costs: Array, colours: Array, classes: Mixtures, limit: int) -> Array:
    result = cupy.empty(colours.shape[1:], RESULTS[kind])
    mixtures = np.int32(len(costs)), resident(classes.starts), *on_device(classes.components)
    arguments = *_grids(costs, colours), np.int32(limit), *mixtures
    kernel = f"weigh<{round_up(len(colours), 4)}, {kind}>"
    launch_over(result.size, "scores", kernel, *arguments, result)
    return result


def _grids(sites: Array, pixels: Array) -> tuple[object, ...]:
    height, width = sites.shape[1:]
    sizes = map(np.int32, (height, width, (pixels.shape[-1] // width).bit_length() - 1))
    return cupy.ascontiguousarray(sites), *sizes, cupy.ascontiguousarray(pixels)
