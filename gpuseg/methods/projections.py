"""From learned axes to the whole-number projection that both backends evaluate."""

from collections.abc import Mapping

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import EXACT, MAX_DIMENSIONS, MAX_FEATURE
from gpuseg.base.operands.texture import Projection
from gpuseg.methods.base import stored
from gpuseg.methods.class_models import MAX_SHIFT, ROW_SUM

UNIT = 16  # steps of a projected feature per standard deviation, where its range allows
HEADROOM = 1.5  # for sites outside the sample


def rounded(axes: Array, sites: Array, centre: Array, ridge: float) -> tuple[Projection, Array]:
    """Axes (D, d) as whole numbers, and the least covariance (D, D) of a class on them.

    `sites` (d, n) are features less their `centre`, and `ridge` is the least variance of one.
    """
    reach = np.abs(axes.astype(np.float32) @ sites).max(1)
    scaled = axes * (MAX_FEATURE / np.maximum(HEADROOM * reach, MAX_FEATURE / UNIT))[:, None]
    shift = np.floor(np.log2((ROW_SUM - axes.shape[1]) / np.abs(scaled).sum(1))).astype(np.int32)
    matrix = np.rint(np.ldexp(scaled, shift[:, None]))
    noise = ridge * scaled @ scaled.T + np.eye(len(axes)) / 4  # the last for the rounding
    return Projection(matrix.astype(np.int16), (matrix @ centre).astype(np.int32), shift), noise


def to_arrays(projection: Projection, prefix: str) -> dict[str, Array]:
    """Name a projection's arrays for a model file."""
    return {f"{prefix}_{name}": part for name, part in projection._asdict().items()}


def from_arrays(arrays: Mapping[str, Array], prefix: str, d: int) -> Projection:
    """Undo `to_arrays`, for `d` features."""
    matrix = stored(arrays, f"{prefix}_matrix", np.int16, (None, d), (-ROW_SUM, ROW_SUM))
    if not 1 <= len(matrix) <= MAX_DIMENSIONS or np.abs(matrix).sum(1).max() > ROW_SUM:
        raise ValueError(f"{prefix}_matrix is out of range")
    return Projection(
        matrix,
        stored(arrays, f"{prefix}_centre", np.int32, (len(matrix),), (-EXACT // 2, EXACT // 2)),
        stored(arrays, f"{prefix}_shift", np.int32, (len(matrix),), (-MAX_SHIFT, MAX_SHIFT)),
    )
