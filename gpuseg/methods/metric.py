"""Learn from an image which differences matter: nearby sites mostly share a class."""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.methods.class_models import whitener

INLIERS = 0.8  # the share of nearby pairs that is taken to lie within one class
ROUNDS = 3  # of choosing those pairs


def within_covariance(steps: Array, ridge: float, shrink: float = 0) -> Array:
    """The covariance (d, d) of the smaller of the `steps` (n, d) between nearby sites.

    It is pulled towards its diagonal as if by `shrink` pairs, and each variance gains `ridge`.
    """
    columns, count = np.ascontiguousarray(steps.T), len(steps)
    exact = columns.astype(float)
    total = exact @ exact.T
    within = regularised(total / max(1, count), count, ridge, shrink)
    for _ in range(ROUNDS if count else 0):
        white = whitener(within).astype(steps.dtype) @ columns
        sizes, last = np.einsum("ij,ij->j", white, white), int(INLIERS * (count - 1))
        outliers = exact.compress(sizes > np.partition(sizes, last)[last], 1)
        left = count - outliers.shape[1]
        within = regularised((total - outliers @ outliers.T) / left, left, ridge, shrink)
    return within


def regularised(covariance: Array, count: float, ridge: float, shrink: float) -> Array:
    """A covariance of `count` points, made safe to invert as in `within_covariance`."""
    share = shrink / (shrink + count) if shrink else 0
    result = (1 - share) * covariance
    result.flat[:: len(result) + 1] += share * covariance.diagonal() + ridge
    return result


def discriminants(within: Array, spread: Array) -> tuple[Array, Array]:
    """Axes (d, d), as rows, of unit variance `within` a class, and the `spread` along each.

    Those along which the image varies most come first.
    """
    white = whitener(within)
    ratios, directions = np.linalg.eigh(white @ spread @ white.T)
    axes = directions.T[::-1] @ white
    return axes * np.where(axes.sum(1, keepdims=True) < 0, -1, 1), ratios[::-1]
