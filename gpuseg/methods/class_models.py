"""From class statistics to the whole-number class models that both backends evaluate."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.estimates import RESIDUAL_UNIT, ROW_SUM, estimate, rounded, whitener
from gpuseg.base.operands.gaussians import EXACT, TABLE_SHIFT, Gaussians
from gpuseg.methods.base import stored

__all__ = ["RESIDUAL_UNIT", "ROW_SUM", "estimate", "whitener"]

TABLE_SIZE = 1 << 15  # reaches a squared distance of 4096 standard deviations
MAX_COST = (1 << 14) - 1  # of the offset and of the table, so that their sum fits in int16
MAX_SHIFT = 60


def gaussians(mean: Array, covariance: Array, unit: float, tail: float | None = None) -> Gaussians:
    """Round classes to whole numbers, with `unit` steps of cost per nat.

    `tail` is Student's degrees of freedom, and None the Gaussian. Costs are negative log
    likelihoods up to one constant.
    """
    whiten, centre, shift, log_volume = rounded(mean, covariance)
    offset = np.minimum(np.rint(unit * (log_volume - log_volume.min())), MAX_COST)
    table = cost_table(mean.shape[1], unit, tail)
    return Gaussians(whiten, centre, shift, offset.astype(np.int16), table)


@cache
def cost_table(dimensions: int, unit: float, tail: float | None) -> Array:
    """The cost of each step of squared distance."""
    distance = (np.arange(TABLE_SIZE) + 0.5) * (1 << TABLE_SHIFT) / RESIDUAL_UNIT**2
    nats = distance / 2 if tail is None else (tail + dimensions) / 2 * np.log1p(distance / tail)
    return np.minimum(np.rint(unit * nats), MAX_COST).astype(np.int16)


def to_arrays(classes: Gaussians, prefix: str) -> dict[str, Array]:
    """Name the classes' arrays for a model file."""
    return {f"{prefix}_{name}": part for name, part in classes._asdict().items()}


def from_arrays(arrays: Mapping[str, Array], prefix: str, count: int, d: int) -> Gaussians:
    """Undo `to_arrays`, for `count` classes in `d` dimensions."""
    half = EXACT // 2
    classes = Gaussians(
        stored(arrays, f"{prefix}_whiten", np.int16, (count, d, d), (-ROW_SUM, ROW_SUM)),
        stored(arrays, f"{prefix}_centre", np.int32, (count, d), (-half, half)),
        stored(arrays, f"{prefix}_shift", np.int32, (count, d), (-MAX_SHIFT, MAX_SHIFT)),
        stored(arrays, f"{prefix}_offset", np.int16, (count,), (0, MAX_COST)),
        stored(arrays, f"{prefix}_table", np.int16, (TABLE_SIZE,), (0, MAX_COST)),
    )
    if np.triu(classes.whiten, 1).any() or np.abs(classes.whiten).sum(2).max() > ROW_SUM:
        raise ValueError(f"{prefix}_whiten is out of range")
    return classes
