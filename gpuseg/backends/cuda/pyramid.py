"""Launch kernels/pyramid.cu. See `gpuseg.backends.numpy.pyramid`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch_over
from gpuseg.base.arrays import Array

WIDE = 4  # means a thread, where the rows allow it: one 16-byte load from each row
SQUARE = 8  # the side that a thread of `halvings` takes
KERNELS = ("halvings", "halve<1>", f"halve<{WIDE}>")


def halve(planes: Array) -> Array:
    count, height, width = planes.shape
    halved = cupy.empty((count, height // 2, width // 2), np.int16)
    wide = 1 if width % (2 * WIDE) else WIDE
    threads = halved.size // wide
    sizes = np.int64(threads), np.int32(width // (2 * wide))
    launch_over(
        threads, "pyramid", f"halve<{wide}>", cupy.ascontiguousarray(planes), *sizes, halved
    )
    return halved


def halvings(planes: Array, count: int) -> list[Array]:
    pyramid = [planes]
    while (left := count + 1 - len(pyramid)) > 0:
        depth, height, width = pyramid[-1].shape
        if left == 1 or height % SQUARE or width % SQUARE:
            pyramid.append(halve(pyramid[-1]))
            continue
        rows, runs, steps = depth * height // SQUARE, width // SQUARE, range(1, min(left, 3) + 1)
        smaller = [cupy.empty((depth, height >> n, width >> n), np.int16) for n in steps]
        source = cupy.ascontiguousarray(pyramid[-1]), np.int64(rows), np.int32(runs)
        launch_over(rows * runs, "pyramid", "halvings", *source, *[*smaller, None][:3])
        pyramid += smaller
    return pyramid
