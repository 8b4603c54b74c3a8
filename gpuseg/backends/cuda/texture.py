"""Launch kernels/texture.cu. See `gpuseg.backends.numpy.texture`."""

from collections.abc import Sequence

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch_over
from gpuseg.backends.cuda.resident import packed_once, resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import MAX_DIMENSIONS
from gpuseg.base.operands.texture import STEPS, Projection, feature_count

KERNELS = ("cells<false>", "cells<true>", "project", *(f"energies<{step}>" for step in STEPS))


def cells(octaves: Sequence[Array], means: Array, projection: Projection | None) -> Array:
    count, rows, columns = means.shape
    d = feature_count(count, len(octaves)) if projection is None else len(projection.matrix)
    features = cupy.empty((d, rows, columns), np.int16)
    launch_over(
        rows * columns,
        "texture",
        KERNELS[projection is not None],
        *[None] * (len(STEPS) - len(octaves)),
        *map(cupy.ascontiguousarray, (*octaves, means)),
        *map(np.int32, means.shape),
        *(None if projection is None else _affine(projection), np.int32(d), features),
    )
    return features


def energies(planes: Array, step: int, out: Array) -> None:
    count, height, width = planes.shape
    arguments = cupy.ascontiguousarray(planes), np.int32(height), np.int32(width), out
    launch_over(out[0].size, "texture", f"energies<{step}>", *arguments, planes=count)


def project(features: Array, projection: Projection) -> Array:
    dimensions, d = projection.matrix.shape
    projected, n = cupy.empty((dimensions, *features.shape[1:]), np.int16), features.size // d
    source = cupy.ascontiguousarray(features), np.int64(n), np.int32(d)
    affine = _affine(projection), np.int32(dimensions)
    launch_over(n, "texture", "project", *source, *affine, projected)
    return projected


@packed_once
def _affine(projection: Projection) -> Array:
    dimensions, d = projection.matrix.shape
    affine = np.zeros((d + 1, MAX_DIMENSIONS), np.float32)
    affine[:, :dimensions] = projection.affine().T
    return resident(affine)
