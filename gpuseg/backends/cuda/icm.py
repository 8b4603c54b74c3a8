"""Launches `kernels/icm.cu`."""

from collections.abc import Sequence

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import MAX_GRID, launch, launch_over
from gpuseg.backends.cuda.resident import resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.icm import Field
from gpuseg.base.operands.random import gumbel_table

THREADS = 256
BLOCK = (128, 2)  # of `enlarge`
ROWS = 8  # that one of its threads labels
MAX_SWEEPS, SIDE, SWEEP_THREADS = 4, 64, 512  # as in `sweeps`
FIELDS = np.dtype([("at", np.uint32, (MAX_SWEEPS, len(Field._fields)))])
KERNELS = ("most_likely", "energies", "sweeps", "enlarge")


def most_likely(costs: Array, weights: Array | None) -> Array:
    labels = cupy.empty(costs.shape[1:], np.uint8)
    inputs = (None if one is None else cupy.ascontiguousarray(one) for one in (costs, weights))
    sizes = np.int32(len(costs)), np.int64(labels.size)
    launch_over(labels.size, "icm", "most_likely", *inputs, *sizes, labels)
    return labels


def energies(costs: Array, labels: Array, field: Field) -> Array:
    result, grid = cupy.empty(costs.shape, np.int32), (-(-labels.size // THREADS),)
    sizes = map(np.int32, (*costs.shape, field.weight, field.potts))
    launch("icm", "energies", grid, (THREADS,), costs, labels, *sizes, result)
    return result


def sweeps(costs: Array, labels: Array, fields: Sequence[Field], origin: tuple[int, int]) -> Array:
    grid = (-(-labels.shape[0] // SIDE) * -(-labels.shape[1] // SIDE),)
    for start in range(0, len(fields), MAX_SWEEPS):
        some, packed = fields[start : start + MAX_SWEEPS], np.zeros((), FIELDS)
        packed["at"][: len(some)] = some
        before, labels = cupy.ascontiguousarray(labels), cupy.empty(labels.shape, np.uint8)
        inputs = costs, before, *map(np.int32, costs.shape), packed[()], np.int32(len(some))
        noise = resident(gumbel_table()), *map(np.int32, origin)
        launch("icm", "sweeps", grid, (SWEEP_THREADS,), *inputs, *noise, labels)
    return labels


def enlarge(energies: Array, labels: Array, site: int) -> Array:
    height, width = (site * length for length in labels.shape)
    pixels = cupy.empty((height, width), np.uint8)
    grid = (-(-width // BLOCK[0]), min(-(-height // (ROWS * BLOCK[1])), MAX_GRID[1]))
    sizes = map(np.int32, (*labels.shape, site.bit_length() - 1))
    launch("icm", "enlarge", grid, BLOCK, energies, labels, *sizes, pixels)
    return pixels
