"""From a tile's bands to planes of brightness and hues, with the holes filled."""

from dataclasses import dataclass, replace

import numpy as np

from gpuseg import backends
from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.base.operands.linear import MIX_SHIFT
from gpuseg.methods import holes
from gpuseg.methods.base import Sampler, Tile

OPPONENTS = {2: [(1, -1)], 3: [(1, 0, -1), (-1, 2, -1)]}  # few bands need no choice of hues


@dataclass(frozen=True)
class HalvedTile(Tile):
    """A tile of planes with no hole, that came with some of their halvings."""

    pyramid: tuple[Array, ...] = ()  # the planes first


def halvings(tile: Tile, planes: Array) -> tuple[Array, ...]:
    """`planes`, and those of their halvings that came with the tile."""
    known = isinstance(tile, HalvedTile) and tile.pyramid[0] is planes
    return tile.pyramid if known else (planes,)  # type: ignore[attr-defined]


def mixing_of(sampler: Sampler, count: int) -> Array:
    """`fit_mixing` for an image, whose colours are read only if there are hues to choose."""
    fixed = count == 1 or sampler.bands <= max(OPPONENTS)
    return fit_mixing(np.empty((sampler.bands, 0)) if fixed else sampler.colours, count, 1)


def fit_mixing(colours: Array, count: int, gain: int) -> Array:
    """Weights (up to `count`, bands) int32 for the bands' mean, and the main ways they differ.

    `colours` (bands, n) are some pixels' levels. Each plane spans `gain` times the levels.
    """
    bands = len(colours)
    rows = [np.ones(bands)]
    if bands in OPPONENTS:
        rows += list(np.array(OPPONENTS[bands]))
    elif bands > 1 and count > 1:
        hues = np.linalg.svd(np.ones((1, bands)))[2][1:]  # a basis of all but the brightness
        rows += list(np.linalg.eigh(np.cov(hues @ colours, bias=True))[1].T[::-1] @ hues)
    weights = [(gain << MIX_SHIFT) * row / np.abs(row).sum() for row in rows[:count]]
    return np.array(weights).astype(np.int32)


def mixed(tile: Tile, mixing: Array, block: int, taps: Array, backend: Backend) -> Array:
    """Return the planes (P, h, w) int16, none negative, so filled that filters see no hole.

    A `block` with a valid pixel is filled from within; an empty one from the blocks under `taps`.
    """
    planes = holes.filled(tile, block, backend)
    if not tile.mixed:
        planes = mix(planes, mixing, backend)
    if tile.valid is not None:
        backend.holes.flood(planes, backend.holes.shares(tile.valid, block), taps)
    return planes


def as_planes(tile: Tile, mixing: Array, backend: Backend) -> Tile:
    """A tile of planes in place of bands, with its holes left open."""
    if tile.mixed:
        return tile
    planes = mix(tile.levels, mixing, backend)
    if tile.valid is not None:
        planes = planes * tile.valid.astype(np.int16)
    return replace(tile, levels=planes, mixed=True)


def without(tile: Tile, hidden: Array) -> Tile:
    """A tile in which the `hidden` pixels (h, w) are invalid too."""
    levels, valid = backends.of(hidden).holes.hide(tile.levels, tile.valid, hidden)
    return replace(tile, levels=levels, valid=valid)


def mix(levels: Array, mixing: Array, backend: Backend) -> Array:
    """Weighted sums of planes in 0..TOP_LEVEL, each raised just enough never to be negative."""
    if mixing.tolist() == [[1 << MIX_SHIFT]]:
        return levels
    return backend.linear.mix(levels, with_offsets(mixing))


def with_offsets(mixing: Array) -> Array:
    """The matrix that `linear.mix` takes for `mix`."""
    rows = [[*row, -TOP_LEVEL * sum(w for w in row if w < 0)] for row in mixing.tolist()]
    return np.array(rows, np.int32)


def valid_shares(valid: Array, side: int) -> Array:
    """Each block's valid share in 0..FULL_WEIGHT, rounded up so that only an empty one has 0."""
    return backends.of(valid).holes.shares(valid, side)


def shrunk(planes: Array, factor: int, backend: Backend) -> Array:
    """Planes (n, h, w) int16 at 1 / `factor` of the resolution, a power of 2."""
    return backend.pyramid.halvings(planes, factor.bit_length() - 1)[-1]


def grown(planes: Array, factor: int) -> Array:
    """Repeat each value of the last two axes `factor` times each way."""
    if factor <= 1:
        return planes
    if planes.itemsize * factor > 8:
        return planes.repeat(factor, -1).repeat(factor, -2)
    # A value and its copies along the row are one word.
    size = planes.itemsize
    words = planes.view(f"u{size}").astype(f"u{size * factor}", order="C")
    words *= sum(1 << 8 * size * copy for copy in range(factor))
    return words.repeat(factor, -2).view(planes.dtype)
