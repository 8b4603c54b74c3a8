"""Launches `kernels/blocks.cu`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch
from gpuseg.base.operands.grids import NARROW_SIDE, Grid, Moments, coarser
from gpuseg.base.windows import Window

BLOCK = (64, 4)
ROWS = 8  # sites that a thread walks down
KERNELS = (
    "describe<i16, i16, u8, u32>",  # from pixels
    "describe<u32, u32, u32, u32>",
    "describe<u32, u32, u32, u64>",  # to sites past NARROW_SIDE
    "describe<u32, u64, u32, u64>",  # from cells past it
)


def describe(cells: Moments, grid: Grid, corner: tuple[int, int], core: Window) -> Moments:
    coarse = coarser(cells, grid, cupy)
    bands, height, width = coarse.sums.shape
    kernel = KERNELS[(cells.side > 1) + (grid.site > NARROW_SIDE) + (cells.side > NARROW_SIDE)]
    squares = cells.sums if cells.side == 1 else cells.squares
    launch(
        "blocks",
        kernel,
        (-(-width // BLOCK[0]), -(-height // (ROWS * BLOCK[1])), bands),
        BLOCK,
        *(cells.sums, None if coarse.squares is None else squares, cells.counts),
        *map(np.int32, (cells.side, height, width)),
        *(coarse.sums, coarse.squares, coarse.counts, grid.features, grid.valid),
        *map(np.int32, (*grid.valid.shape, *corner, *core)),
    )
    return coarse
