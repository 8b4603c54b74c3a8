"""Launches `kernels/icm.cu`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import MAX_GRID, launch
from gpuseg.backends.cuda.resident import resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.icm import Field
from gpuseg.base.operands.random import gumbel_table

THREADS = 256
BLOCK = (128, 2)  # of `enlarge`
ROWS = 8  # that one of its threads labels
KERNELS = ("energies", "half_sweep", "enlarge")


def energies(costs: Array, labels: Array, field: Field) -> Array:
    result, grid = cupy.empty(costs.shape, np.int32), (-(-labels.size // THREADS),)
    sizes = map(np.int32, (*costs.shape, field.weight, field.potts))
    launch("icm", "energies", grid, (THREADS,), costs, labels, *sizes, result)
    return result


def sweep(costs: Array, labels: Array, field: Field, origin: tuple[int, int]) -> None:
    height, width = labels.shape
    grid = (-(-height * ((width + 1) // 2) // THREADS),)
    arguments = (
        *(costs, labels, *map(np.int32, (*costs.shape, field.weight, field.potts, field.heat))),
        *(np.uint32(field.key), resident(gumbel_table()), *map(np.int32, origin)),
    )
    for colour in (0, 1):
        launch("icm", "half_sweep", grid, (THREADS,), *arguments, np.int32(colour))


def enlarge(energies: Array, labels: Array, site: int) -> Array:
    height, width = (site * length for length in labels.shape)
    pixels = cupy.empty((height, width), np.uint8)
    grid = (-(-width // BLOCK[0]), min(-(-height // (ROWS * BLOCK[1])), MAX_GRID[1]))
    sizes = map(np.int32, (*labels.shape, site.bit_length() - 1))
    launch("icm", "enlarge", grid, BLOCK, energies, labels, *sizes, pixels)
    return pixels
