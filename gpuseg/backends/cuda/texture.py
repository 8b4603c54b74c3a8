"""Launch kernels/texture.cu. See `gpuseg.backends.numpy.texture`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch_over
from gpuseg.backends.cuda.resident import resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import MAX_DIMENSIONS
from gpuseg.base.operands.texture import Projection

KERNELS = ("energies<2>", "energies<4>", "energies<8>", "project")


def energies(planes: Array, step: int, out: Array) -> None:
    count, height, width = planes.shape
    arguments = cupy.ascontiguousarray(planes), np.int32(height), np.int32(width), out
    launch_over(out[0].size, "texture", f"energies<{step}>", *arguments, planes=count)


def project(features: Array, projection: Projection) -> Array:
    dimensions, d = projection.matrix.shape
    affine = np.zeros((d + 1, MAX_DIMENSIONS), np.float32)
    affine[:, :dimensions] = projection.affine().T
    cells, projected = features[0].size, cupy.empty((dimensions, *features.shape[1:]), np.int16)
    source = cupy.ascontiguousarray(features), np.int64(cells), np.int32(d)
    launch_over(
        cells, "texture", "project", *source, resident(affine), np.int32(dimensions), projected
    )
    return projected
