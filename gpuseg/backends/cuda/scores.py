"""Launch kernels/scores.cu. See `gpuseg.backends.numpy.scores`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.gaussians import on_device
from gpuseg.backends.cuda.launch import launch, launch_over
from gpuseg.backends.cuda.resident import packed_once, resident
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.operands.scores import Mixtures
from gpuseg.base.operands.texture import Projection

RESULTS = {"u8": np.uint8, "i16": np.int16}
PATCH = (32, 8)  # as in the kernels
SITES = {8: 4, 16: 4, 24: 2, 32: 2}  # of a thread of `beliefs`, by the dimensions it has room for
KERNELS = (
    *("smoothed", "surprised", "of_labels"),
    *(f"beliefs<{room}, {sites}>" for room, sites in SITES.items()),
    *(f"weigh<{room}, {result}>" for room in (4, 8) for result in RESULTS),
)


def smoothed(fine: Array, coarse: Array) -> Array:
    result = cupy.empty((len(fine) + len(coarse), *coarse.shape[1:]), np.int16)
    planes = cupy.ascontiguousarray(fine), np.int32(len(fine)), cupy.ascontiguousarray(coarse)
    _by_patches("smoothed", result.shape, planes, result)
    return result


def beliefs(
    features: Array, projection: Projection | None, classes: Mixtures, trust: Array | None
) -> Array:
    shares = cupy.empty((len(classes.starts) - 1, *features.shape[1:]), np.int16)
    n, room = features.size // len(features), round_up(classes.components.centre.shape[1], 8)
    launch_over(
        -(-n // SITES[room]),
        "scores",
        f"beliefs<{room}, {SITES[room]}>",
        *(cupy.ascontiguousarray(features), np.int32(len(features)), np.int64(n)),
        None if projection is None else _affine(projection),
        None if trust is None else cupy.ascontiguousarray(trust),
        *_mixtures(classes),
        shares,
    )
    return shares


def surprised(beliefs: Array, tables: Array, coarser: Array | None) -> Array:
    (count, height, width), scores = beliefs.shape, cupy.empty(beliefs.shape, np.int16)
    coarser = None if coarser is None else cupy.ascontiguousarray(coarser)
    inputs = cupy.ascontiguousarray(beliefs), resident(tables), coarser
    _by_patches("surprised", (count, height // 2, width // 2), inputs, scores)
    return scores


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
    arguments = *_grids(costs, colours), np.int32(limit), *_mixtures(classes)
    kernel = f"weigh<{round_up(len(colours), 4)}, {kind}>"
    launch_over(result.size, "scores", kernel, *arguments, result)
    return result


def _by_patches(
    kernel: str, shape: tuple[int, ...], inputs: tuple[object, ...], out: Array
) -> None:
    count, height, width = shape
    grid = -(-height // PATCH[1]) * -(-width // PATCH[0]), count
    launch("scores", kernel, grid, PATCH, *inputs, np.int32(height), np.int32(width), out)


def _mixtures(classes: Mixtures) -> tuple[object, ...]:
    count = np.int32(len(classes.starts) - 1)
    return count, resident(classes.starts), *on_device(classes.components)


@packed_once
def _affine(projection: Projection) -> Array:
    return resident(np.pad(projection.affine().T, ((0, 0), (0, -len(projection.matrix) % 8))))


def _grids(sites: Array, pixels: Array) -> tuple[object, ...]:
    height, width = sites.shape[1:]
    sizes = map(np.int32, (height, width, (pixels.shape[-1] // width).bit_length() - 1))
    return cupy.ascontiguousarray(sites), *sizes, cupy.ascontiguousarray(pixels)
