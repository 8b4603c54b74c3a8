"""From a tile's bands to planes of brightness and hues, with the holes filled."""

from dataclasses import replace

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.base.operands.linear import FULL_WEIGHT, MIX_SHIFT
from gpuseg.methods import holes
from gpuseg.methods.base import Tile

OPPONENTS = {2: [(1, -1)], 3: [(1, 0, -1), (-1, 2, -1)]}  # few bands need no choice of hues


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
    if tile.valid is None:
        return planes
    shares = valid_shares(tile.valid, block)
    empty = backend.xp.nonzero(shares == 0)
    if len(empty[0]):
        around = backend.linear.blur(shrunk(planes, block, backend), taps, shares)
        planes = planes.copy() if planes is tile.levels else planes
        holes.blocks(planes, block)[empty] = around.transpose(1, 2, 0)[empty][:, :, None, None]
    return planes


def as_planes(tile: Tile, mixing: Array, backend: Backend) -> Tile:
    """A tile of planes in place of bands, with its holes left open."""
    if tile.mixed:
        return tile
    planes = mix(tile.levels, mixing, backend)
    return replace(tile, levels=planes if tile.valid is None else planes * tile.valid, mixed=True)


def without(tile: Tile, hidden: Array) -> Tile:
    """A tile in which the `hidden` pixels (h, w) are invalid too."""
    valid = ~hidden if tile.valid is None else tile.valid & ~hidden
    return replace(tile, levels=tile.levels * valid, valid=valid)


def mix(levels: Array, mixing: Array, backend: Backend) -> Array:
    """Weighted sums of planes in 0..TOP_LEVEL, each raised just enough never to be negative."""
    if mixing.tolist() == [[1 << MIX_SHIFT]]:
        return levels
    offsets = -TOP_LEVEL * np.minimum(mixing, 0).sum(1, dtype=np.int32, keepdims=True)
    return backend.linear.mix(levels, np.hstack([mixing, offsets]))


def valid_shares(valid: Array, side: int) -> Array:
    """Each block's valid share in 0..FULL_WEIGHT, rounded up so that only an empty one has 0."""
    shares = valid * np.uint8(FULL_WEIGHT)
    for _ in range(side.bit_length() - 1):
        shares = (holes.quad_sums(shares) + 3) >> 2
    return shares


def shrunk(planes: Array, factor: int, backend: Backend) -> Array:
    """Planes (n, h, w) int16 at 1 / `factor` of the resolution, a power of 2."""
    for _ in range(factor.bit_length() - 1):
        planes = backend.pyramid.halve(planes)
    return planes


def grown(planes: Array, factor: int) -> Array:
    """Repeat each value of the last two axes `factor` times each way."""
    return planes.repeat(factor, -1).repeat(factor, -2) if factor > 1 else planes
