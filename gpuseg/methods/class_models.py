"""From class statistics to the whole-number class models that both backends evaluate."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import EXACT, MAX_FEATURE, TABLE_SHIFT, Gaussians
from gpuseg.methods.base import stored

RESIDUAL_UNIT = 16  # steps per standard deviation: residuals are then clipped at 32 of them
TABLE_SIZE = 1 << 15  # reaches a squared distance of 4096 standard deviations
MAX_COST = (1 << 14) - 1  # of the offset and of the table, so that their sum fits in int16
ROW_SUM = EXACT // (2 * (MAX_FEATURE + 1))  # a row this heavy keeps product and centre exact
MAX_SHIFT = 60


def estimate(moments: Array, shrink: float, ridge: Array | float) -> tuple[Array, Array, Array]:
    """Return weights (K,), means (K, d) and covariances (K, d, d) from `class_statistics`.

    Covariances are pulled towards the pooled one as if by `shrink` weight of extra sites, and
    `ridge`, a matrix or a variance, is added. An empty class gets the overall mean.
    """
    moments = moments.astype(float)
    weight, sums, total = moments[:, -1, -1], moments[:, -1, :-1], moments[:, -1, -1].sum()
    mean = sums / np.maximum(weight, 1)[:, None]
    scatter = moments[:, :-1, :-1] - sums[:, :, None] * mean[:, None]
    mean[weight == 0] = sums.sum(0) / max(total, 1)
    pooled = scatter.sum(0) / max(total, 1)
    covariance = (scatter + shrink * pooled) / np.maximum(weight + shrink, 1)[:, None, None]
    return weight, mean, covariance + (ridge if np.ndim(ridge) else ridge * np.eye(mean.shape[1]))


def whitener(covariance: Array) -> Array:
    """The lower-triangular W with W C W^T = I, for one covariance or a stack of them."""
    return np.tril(np.linalg.inv(np.linalg.cholesky(covariance)))


def gaussians(mean: Array, covariance: Array, unit: float, tail: float | None = None) -> Gaussians:
    """Round classes to whole numbers, with `unit` steps of cost per nat.

    `tail` is Student's degrees of freedom, and None the Gaussian. Costs are negative log
    likelihoods up to one constant.
    """
    whiten, centre, shift, log_volume = rounded(mean, covariance)
    offset = np.minimum(np.rint(unit * (log_volume - log_volume.min())), MAX_COST)
    table = cost_table(mean.shape[1], unit, tail)
    return Gaussians(whiten, centre, shift, offset.astype(np.int16), table)


def rounded(mean: Array, covariance: Array) -> tuple[Array, Array, Array, Array]:
    """Return `Gaussians`' whiten, centre and shift, and half of each log determinant."""
    exact = RESIDUAL_UNIT * whitener(covariance)
    room = ROW_SUM - mean.shape[1]  # rounding may add up to a half per entry
    shift = np.floor(np.log2(room / np.abs(exact).sum(2))).astype(np.int32)
    whiten = np.rint(np.ldexp(exact, shift[:, :, None]))
    centre = np.rint(whiten @ mean[:, :, None])[:, :, 0]
    log_volume = -np.log(np.diagonal(exact, axis1=1, axis2=2)).sum(1)
    return whiten.astype(np.int16), centre.astype(np.int32), shift, log_volume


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
