"""Launches `kernels/relabel.cu`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.disparity import linear, planes
from gpuseg.backends.cuda.launch import MAX_GRID, launch
from gpuseg.backends.cuda.vote import LABEL_TYPES
from gpuseg.base.arrays import Array
from gpuseg.base.operands.grids import Grid, Linear

THREADS = 256
SCANNED = 32  # labels that a thread of `present` looks at
PAINT_BLOCK, RUN = (64, 4), 8  # a thread of `paint` labels RUN pixels
KERNELS = (
    *(f"reassign<{name}>" for name in LABEL_TYPES.values()),
    *("label_sums", "inherit", "present", "paint"),
)


def label_sums(features: Array, labels: Array) -> Array:
    totals = cupy.zeros((len(features) + 1, labels.size + 1), np.int64)
    _launch("label_sums", labels.size, *planes(features), labels, totals)
    return totals


def reassign(features: Array, labels: Array, table: Array, scores: Linear, reach: int) -> Array:
    result = cupy.empty(labels.shape, np.uint8)
    arguments = (
        *(*planes(features), labels, *map(np.int32, labels.shape), table),
        *(*linear(scores), np.int32(len(scores.offsets)), np.int32(reach)),
    )
    _launch(f"reassign<{LABEL_TYPES[labels.itemsize]}>", labels.size, *arguments, result)
    return result


def inherit(grid: Grid, parents: Array, scores: Linear | None, pull: int) -> Array:
    labels = cupy.empty(grid.valid.shape, np.uint8)
    arguments = (*planes(grid.features), grid.valid, parents, *map(np.int32, parents.shape))
    guide = (None, None) if scores is None else linear(scores)
    _launch("inherit", parents.size, *arguments, *guide, np.int32(pull), labels)
    return labels


def present(labels: Array) -> Array:
    flags = cupy.zeros(256, np.int32)
    _launch("present", -(-labels.size // SCANNED), labels, np.int32(labels.size), flags)
    return flags


def paint(labels: Array, site: int, table: Array, pixels: Array) -> None:
    height, width = pixels.shape
    grid = (-(-width // (RUN * PAINT_BLOCK[0])), min(-(-height // PAINT_BLOCK[1]), MAX_GRID[1]))
    sizes = map(np.int32, (labels.shape[1], site.bit_length() - 1))
    arguments = (labels, *sizes, table, pixels, np.int32(height), np.int32(width))
    launch("relabel", "paint", grid, PAINT_BLOCK, *arguments)


def _launch(kernel: str, threads: int, *arguments: object) -> None:
    launch("relabel", kernel, (-(-threads // THREADS),), (THREADS,), *arguments)
