"""The arrays of the block pyramid, which both backends take."""

from typing import Any, NamedTuple

import numpy as np

from gpuseg.base.arrays import Array

NARROW_SIDE = 16  # cells up to this size hold squares in 32 bits, as their windows' sums fit too
MAX_AXES, FEATURE_LIMIT = 16, 4095  # of projected features, so that squared distances fit in int32
PROJECT_SHIFT = 12  # fraction bits of a projection's weights
NAT = 1 << 12  # the unit of a class's log likelihood


class Moments(NamedTuple):
    """A tile's moments over aligned squares of `side` pixels, on the backend.

    Pixels are cells too: their sums are the int16 levels, and their counts the bool valid flags.
    """

    sums: Array  # (bands, h, w) uint32
    squares: Array | None  # like sums, uint32 or uint64; None for pixels, or if not wanted
    counts: Array | None  # (h, w) uint32 of valid pixels, or None if all are valid
    side: int


class Grid(NamedTuple):
    """One level's sites over the whole image, on the backend."""

    features: Array  # (d, h, w) int16: each band's mean, then perhaps each band's deviation
    valid: Array  # (h, w) bool: whether the site itself holds a valid pixel
    site: int  # pixels a side


class Linear(NamedTuple):
    """k integer functions of a feature vector, weights @ vector + offsets, in host memory."""

    weights: Array  # (k, d) int32
    offsets: Array  # (k,) int64


def coarser(cells: Moments, grid: Grid, xp: Any) -> Moments:
    """Empty cells of the grid's site size, with the moments that its features need."""
    bands, height, width = len(cells.sums), cells.sums.shape[1] // 2, cells.sums.shape[2] // 2
    wide = np.uint32 if grid.site <= NARROW_SIDE else np.uint64
    return Moments(
        xp.empty((bands, height, width), np.uint32),
        xp.empty((bands, height, width), wide) if len(grid.features) > bands else None,
        None if cells.counts is None else xp.empty((height, width), np.uint32),
        grid.site,
    )
