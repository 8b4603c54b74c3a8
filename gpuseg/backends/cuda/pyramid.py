"""Launch kernels/pyramid.cu. See `gpuseg.backends.numpy.pyramid`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch_over
from gpuseg.base.arrays import Array

WIDE = 4  # means a thread, where the rows allow it: one 16-byte load from each row
KERNELS = ("halve<1>", f"halve<{WIDE}>")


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
