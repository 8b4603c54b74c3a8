"""Class statistics and class costs for Gaussian and Student-t classes."""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import (
    MAX_RESIDUAL,
    TABLE_SHIFT,
    Gaussians,
    affine_maps,
)

STRIP = 1 << 13  # sites per matrix product, to stay in the cache
RESIDUALS, LEAST_SITES = 1 << 19, 128  # worked on at a time, likewise
BAND = 8  # rows of the classes' maps in one product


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
    flat, (count, d) = features.reshape(len(features), -1), classes.centre.shape
    costs = np.empty((count, flat.shape[1]), np.int16)
    # With the constant first, a band of rows of all the triangular maps needs only leading columns.
    maps = np.roll(affine_maps(classes), 1, 2).swapaxes(0, 1)
    tops = range(0, d, BAND)
    bands = [np.concatenate(maps[top : top + BAND, :, : top + BAND + 1]) for top in tops]
    step = max(LEAST_SITES, RESIDUALS // max(1, count * d))
    x = np.ones((d + 1, step), np.float32)
    for start in range(0, flat.shape[1], step):
        some = x[:, : flat.shape[1] - start]
        some[1:] = flat[:, start : start + step]
        residuals = np.empty((d * count, some.shape[1]), np.float32)
        for top, band in zip(tops, bands, strict=True):
            np.matmul(band, some[: band.shape[1]], out=residuals[top * count :][: len(band)])
        found = cost_of(residuals.reshape(d, -1), classes.table).reshape(count, some.shape[1])
        np.add(found, classes.offset[:, None], out=costs[:, start : start + step])
    return costs.reshape(count, *features.shape[1:])


def cost_of(residuals: Array, table: Array) -> Array:
    """The costs, without any offset, of whitened residuals (d, n) float32, which it overwrites."""
    np.rint(residuals, out=residuals).clip(-MAX_RESIDUAL, MAX_RESIDUAL, out=residuals)
    distance = np.einsum("ij,ij->j", residuals, residuals).astype(np.int32)
    distance >>= TABLE_SHIFT
    return table.take(distance, mode="clip")
