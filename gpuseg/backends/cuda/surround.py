"""Launch kernels/surround.cu. See `gpuseg.backends.numpy.surround`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch_over
from gpuseg.backends.cuda.resident import resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.surround import BLOCK

KERNELS = ("boxed", "widespread", "trim")


def pixels(planes: Array, valid: Array | None, box: Array, radius: int, least: int) -> Array:
    count, rows, columns = len(planes), planes.shape[1] // BLOCK, planes.shape[2] // BLOCK
    inside, (shares, wide) = (
        cupy.empty(planes.shape[1:], bool),
        cupy.empty((2, rows, columns), "u1"),
    )
    given = (None if one is None else cupy.ascontiguousarray(one) for one in (planes, valid))
    grid, blocks = (np.int32(rows), np.int32(columns)), rows * columns
    colour = resident(box), np.int32(count)
    launch_over(blocks, "surround", "boxed", *given, *colour, *grid, inside, shares)
    if radius:
        rule = np.int32(radius), np.int32(least)
        launch_over(blocks, "surround", "widespread", shares, *grid, *rule, wide)
        launch_over(blocks, "surround", "trim", shares, wide, *grid, np.int32(radius + 1), inside)
    return inside
