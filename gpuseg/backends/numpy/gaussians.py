"""Class statistics and class costs for Gaussian and Student-t classes."""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import (
    MAX_RESIDUAL,
    TABLE_SHIFT,
    Gaussians,
    affine_maps,
    with_ones,
)

STRIP = 1 << 13  # sites per matrix product, to stay in the cache


def class_statistics(features: Array, weights: Array) -> Array:
    """Return each class's weighted moments (K, d + 1, d + 1) as int64.

    `features` is (d, ...) int16 and `weights` (K, ...) uint8. With a 1 appended to each feature
    vector x, the moments are the sums of weight * x x^T: products, sums and total weight.
    """
    flat, weights = features.reshape(len(features), -1), weights.reshape(len(weights), -1)
    moments = np.zeros((len(weights), len(flat) + 1, len(flat) + 1), np.int64)
    for moment, weight in zip(moments, weights, strict=True):
        members = np.flatnonzero(
            weight.view(bool) if (hard := weight.max(initial=0) <= 1) else weight
        )
        for start in range(0, len(members), STRIP):
            part = members[start : start + STRIP]
            x = np.ones((len(flat) + 1, len(part)))
            x[:-1] = flat.take(part, 1)
            moment += ((x if hard else x * weight.take(part)) @ x.T).astype(np.int64)
    return moments


def class_costs(features: Array, classes: Gaussians) -> Array:
    """Return the cost (K, ...) int16 of each site's features (d, ...) int16 under each class."""
    flat = features.reshape(len(features), -1)
    costs = np.empty((len(classes.offset), flat.shape[1]), np.int16)
    maps = affine_maps(classes)
    for start in range(0, flat.shape[1], STRIP):
        x = with_ones(flat[:, start : start + STRIP])
        for k, affine in enumerate(maps):
            costs[k, start : start + STRIP] = cost_of(x, affine, classes.table) + classes.offset[k]
    return costs.reshape(-1, *features.shape[1:])


def cost_of(x: Array, affine: Array, table: Array) -> Array:
    """One class's cost of the sites `x` from `with_ones`, without its offset."""
    residual = affine @ x
    np.rint(residual, out=residual).clip(-MAX_RESIDUAL, MAX_RESIDUAL, out=residual)
    distance = np.einsum("ij,ij->j", residual, residual).astype(np.intp)
    return table.take(distance >> TABLE_SHIFT, mode="clip")
