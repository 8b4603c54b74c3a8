"""Quicker forms of what a fit does many times to small host arrays."""

import numpy as np

from gpuseg.base.arrays import Array

FEW_PIXELS = 512  # up to so many, NumPy's own indexing is as quick


def quantile(values: Array, share: float) -> float:
    """`np.quantile` of all the finite `values`, in a fifth of its time for a few thousand."""
    below, beyond = divmod(share * (values.size - 1), 1)
    parted = np.partition(values, below := int(below), None)
    low = float(parted[below])
    return low + beyond * (float(parted[below + 1 :].min()) - low) if beyond else low


def by_band(values: Array, rows: Array, columns: Array) -> Array:
    """`values[rows, columns]` of an image (h, w, bands), with the bands first."""
    if rows.size <= FEW_PIXELS or not values.flags.c_contiguous:
        found = values[rows, columns]
        return found.transpose(-1, *range(found.ndim - 1))
    _, width, bands = values.shape
    flat, starts = values.ravel(), rows * (width * bands) + columns * bands
    return np.array([flat[band:].take(starts) for band in range(bands)])
