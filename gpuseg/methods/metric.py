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

    def covariance(part: Array) -> Array:
        return regularised(
            part.T.astype(float) @ part / max(1, len(part)), len(part), ridge, shrink
        )

    within = covariance(steps)
    for _ in range(ROUNDS if len(steps) else 0):
        white = steps @ whitener(within).T.astype(steps.dtype)
        sizes = np.einsum("ij,ij->i", white, white)
        within = covariance(steps[sizes <= np.quantile(sizes, INLIERS)])
    return within


def regularised(covariance: Array, count: float, ridge: float, shrink: float) -> Array:
    """A covariance of `count` points, made safe to invert as in `within_covariance`."""
    share = shrink / (shrink + count) if shrink else 0
    return (1 - share) * covariance + np.diag(share * np.diag(covariance) + ridge)


def discriminants(within: Array, spread: Array) -> tuple[Array, Array]:
    """Axes (d, d), as rows, of unit variance `within` a class, and the `spread` along each.

    Those along which the image varies most come first.
    """
    white = whitener(within)
    ratios, directions = np.linalg.eigh(white @ spread @ white.T)
    axes = directions.T[::-1] @ white
    return axes * np.where(axes.sum(1, keepdims=True) < 0, -1, 1), ratios[::-1]
