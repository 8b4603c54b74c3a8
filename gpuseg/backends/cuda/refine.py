"""Launch kernels/refine.cu. See `gpuseg.backends.numpy.refine`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.gaussians import on_device
from gpuseg.backends.cuda.launch import launch, launch_over
from gpuseg.base.arrays import Array
from gpuseg.base.operands.refine import Sites, Stage
from gpuseg.base.operands.texture import RESPONSES

WIDE, TALL = 64, 4  # parents in a block of `contest`
STRIDING_THREADS = 1 << 19  # fill any card; the list that they stride over has an unknown length
KERNELS = (
    "contest",
    "sweep",
    *(f"{kernel}<{step}>" for kernel in ("describe", "weigh") for step in (0, 2, 4)),
)


def describe(sites: Sites, parents: Array) -> Array:
    d, n = len(sites.means) + (RESPONSES if sites.step else 0), len(parents)
    features = cupy.empty((d, 4, n), np.int16)
    arguments = *_arguments(sites), parents, np.int64(n), features
    launch_over(4 * n, "refine", f"describe<{sites.step}>", *arguments)
    return features


def split(labels: Array, sites: Sites, stage: Stage) -> Array:
    height, width = labels.shape
    shape = np.int32(height), np.int32(width)
    finer, rivals = (
        cupy.empty((2 * height, 2 * width), np.uint8),
        cupy.empty(labels.shape, np.uint8),
    )
    contested = cupy.empty(labels.size, np.int64), cupy.zeros(1, np.uint64)
    grid = -(-height // TALL), -(-width // WIDE)
    launch("refine", "contest", grid, (WIDE, TALL), labels, *shape, rivals, *contested, finer)

    threads, gains = min(labels.size, STRIDING_THREADS), cupy.empty((labels.size, 4), np.int16)
    weighing = *on_device(stage.classes), np.int32(stage.limit), gains
    arguments = *_arguments(sites), labels, rivals, *contested, *weighing
    launch_over(threads, "refine", f"weigh<{sites.step}>", *arguments)

    before = None
    for left in reversed(range(stage.sweeps)):
        after = cupy.empty(labels.shape, np.uint32) if left else None
        beliefs = gains, np.int32(stage.weight), before, after
        launch_over(threads, "refine", "sweep", labels, rivals, *shape, *contested, *beliefs, finer)
        before = after
    return finer


def _arguments(sites: Sites) -> tuple[object, ...]:
    count, height, width = sites.means.shape
    return sites.means, sites.planes, np.int32(count), np.int32(height // 2), np.int32(width // 2)
