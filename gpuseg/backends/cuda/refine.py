"""Launch kernels/refine.cu. See `gpuseg.backends.numpy.refine`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.gaussians import on_device
from gpuseg.backends.cuda.launch import launch, launch_over
from gpuseg.base.arrays import Array
from gpuseg.base.operands.linear import MAX_PLANES
from gpuseg.base.operands.refine import Children, Stage
from gpuseg.base.operands.texture import RESPONSES

TALL, WIDE, THREADS = 32, 64, 256  # as in the kernel
STEPS, ROOMS = (0, 2, 4), (3, MAX_PLANES)  # RGB has instances of its own
KERNELS = (
    *(f"describe<{step}>" for step in STEPS),
    *(f"split<{step}, {room}>" for step in STEPS for room in ROOMS),
)


def describe(sites: Children, parents: Array) -> Array:
    d, n = len(sites.means) + (RESPONSES if sites.step else 0), len(parents)
    features = cupy.empty((d, 4, n), np.int16)
    arguments = *_arguments(sites), parents, np.int64(n), features
    launch_over(4 * n, "refine", f"describe<{sites.step}>", *arguments)
    return features


def split(labels: Array, sites: Children, stage: Stage, raised: int = 0) -> Array:
    height, width = labels.shape
    finer, rim = cupy.empty((2 * height, 2 * width), np.uint8), 2 * stage.sweeps
    launch(
        "refine",
        f"split<{sites.step}, {ROOMS[len(sites.means) > ROOMS[0]]}>",
        (-(-height // (TALL - rim)), -(-width // (WIDE - rim))),
        (THREADS,),
        *(*_arguments(sites), labels, *on_device(stage.classes)),
        *(*map(np.int32, (stage.weight, stage.limit, stage.sweeps, raised)), finer),
    )
    return finer


def _arguments(sites: Children) -> tuple[object, ...]:
    count, height, width = sites.means.shape
    return sites.means, sites.planes, np.int32(count), np.int32(height // 2), np.int32(width // 2)
