"""Class statistics and class costs for Gaussian and Student-t classes."""

from typing import NamedTuple

import numpy as np

from gpuseg.arrays import Array

MAX_FEATURE = 2047  # features lie within plus and minus this
MAX_DIMENSIONS = 32
MAX_RESIDUAL = 511  # whitened residuals are clipped here, so their squares sum exactly in float32
EXACT = 1 << 24  # float32 holds every whole number below this
TABLE_SHIFT = 5  # squared distances lose this many bits to index the table
STRIP = 1 << 13  # sites per matrix product, to stay in the cache


class Gaussians(NamedTuple):
    """K classes in d dimensions, as whole numbers in host arrays.

    The cost of features x under class k is `offset[k] + table[min(q >> TABLE_SHIFT, last)]`, where
    q = |clip(rint((whiten[k] @ x - centre[k]) * 2 ** -shift[k]), +-MAX_RESIDUAL)| ** 2.
    Every partial sum of that product stays below EXACT, so float32 gives it in any order.
    """

    whiten: Array  # (K, d, d) int16, lower triangular
    centre: Array  # (K, d) int32
    shift: Array  # (K, d) int32
    offset: Array  # (K,) int16, not negative
    table: Array  # (n,) int16, not negative; offset + table fits in int16

    def take(self, chosen: Array) -> "Gaussians":
        """Some of the classes, by index or by a boolean array."""
        return Gaussians._make([*(part[chosen] for part in self[:-1]), self.table])


def class_statistics(features: Array, weights: Array) -> Array:
    """Return each class's weighted moments (K, d + 1, d + 1) as int64.

    `features` is (d, ...) int16 and `weights` (K, ...) uint8. With a 1 appended to each feature
    vector x, the moments are the sums of weight * x x^T: products, sums and total weight.
    """
    flat, weights = features.reshape(len(features), -1), weights.reshape(len(weights), -1)
    moments = np.zeros((len(weights), len(flat) + 1, len(flat) + 1), np.int64)
    for start in range(0, flat.shape[1], STRIP):
        x = with_ones(flat[:, start : start + STRIP]).T.astype(float, order="C")
        for k, weight in enumerate(weights[:, start : start + STRIP]):
            members = (weight != 0).nonzero()[0]
            if len(members):
                part = x.take(members, 0)
                moments[k] += ((part * weight[members, None].astype(float)).T @ part).astype(int)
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


def affine_maps(classes: Gaussians) -> Array:
    """Each class's whitening, centring and shift as one float32 matrix (K, d, d + 1)."""
    maps = np.concatenate([classes.whiten, -classes.centre[:, :, None]], 2, dtype=np.float32)
    return np.ldexp(maps, -classes.shift[:, :, None])


def with_ones(features: Array) -> Array:
    """Features (d, n) as float32 with a row of ones below."""
    x = np.ones((len(features) + 1, features.shape[1]), np.float32)
    x[:-1] = features
    return x


def cost_of(x: Array, affine: Array, table: Array) -> Array:
    """One class's cost of the sites `x` from `with_ones`, without its offset."""
    residual = affine @ x
    np.rint(residual, out=residual).clip(-MAX_RESIDUAL, MAX_RESIDUAL, out=residual)
    distance = np.einsum("ij,ij->j", residual, residual).astype(np.intp)
    return table.take(distance >> TABLE_SHIFT, mode="clip")
