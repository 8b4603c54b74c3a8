"""Classes' means and covariances from their moments, and the whole numbers that stand for them."""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import EXACT, MAX_FEATURE

RESIDUAL_UNIT = 16  # steps per standard deviation: residuals are then clipped at 32 of them
ROW_SUM = EXACT // (2 * (MAX_FEATURE + 1))  # a row this heavy keeps product and centre exact
SNAP = 1 << 20  # a centre is first rounded this finely, so that its last bits cannot break a tie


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


def rounded(mean: Array, covariance: Array) -> tuple[Array, Array, Array, Array]:
    """Return `Gaussians`' whiten, centre and shift, and half of each log determinant."""
    exact = RESIDUAL_UNIT * whitener(covariance)
    room = ROW_SUM - mean.shape[1]  # rounding may add up to a half per entry
    shift = np.floor(np.log2(room / np.abs(exact).sum(2))).astype(np.int32)
    whiten = np.rint(np.ldexp(exact, shift[:, :, None]))
    centre = np.rint(np.rint((whiten @ mean[:, :, None])[:, :, 0] * SNAP) / SNAP)
    log_volume = -np.log(np.diagonal(exact, axis1=1, axis2=2)).sum(1)
    return whiten.astype(np.int16), centre.astype(np.int32), shift, log_volume
