"""Gaussian and Student-t classes as whole numbers."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array

MAX_FEATURE = 2047  # features lie within plus and minus this
MAX_DIMENSIONS = 32
MAX_RESIDUAL = 511  # whitened residuals are clipped here, so their squares sum exactly in float32
EXACT = 1 << 24  # float32 holds every whole number below this
TABLE_SHIFT = 5  # squared distances lose this many bits to index the table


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


def affine_maps(classes: Gaussians) -> Array:
    """Each class's whitening, centring and shift as one float32 matrix (K, d, d + 1)."""
    maps = np.concatenate([classes.whiten, -classes.centre[:, :, None]], 2, dtype=np.float32)
    return np.ldexp(maps, -classes.shift[:, :, None])
