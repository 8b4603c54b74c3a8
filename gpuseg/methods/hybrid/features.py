"""What a cell is described by: its colour, and its texture energies over up to three octaves."""

from functools import cached_property

import numpy as np

from gpuseg import backends
from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.linear import FULL_WEIGHT
from gpuseg.base.operands.refine import Children
from gpuseg.base.operands.texture import STEPS, Projection, feature_count
from gpuseg.methods import planes
from gpuseg.methods.base import Tile

CELL = STEPS[0]  # a cell's side, in sites of the finest octave
FILL_TAPS = np.ones(3, np.int32)  # filters reach half a cell into a hole
DIRECTED = 8  # the first responses come in pairs of directions at right angles
TRUST = (-(-(np.arange(FULL_WEIGHT + 1) ** 3) // FULL_WEIGHT**2)).astype(np.uint8)  # by share


class Pyramid:
    """A tile's planes at every resolution from its pixels to its cells.

    Textures are measured in `octaves` octaves, the coarsest of which has 2 x 2 sites to a cell.
    """

    def __init__(
        self, tile: Tile, mixing: Array, scale: int, octaves: int, backend: Backend
    ) -> None:
        self.scale, self.backend, self.valid = scale, backend, tile.valid
        self.steps = STEPS[-octaves:]
        filled = planes.mixed(tile, mixing, fill_block(scale), FILL_TAPS, backend)
        self._levels = {2.0**n: one for n, one in enumerate(planes.halvings(tile, filled))}

    def at(self, size: float) -> Array:
        """The planes (P, h, w) int16 whose sites are `size` pixels a side, a power of 2."""
        if size < 1 and size not in self._levels:
            self._levels[size] = planes.grown(self.at(1), round(1 / size))
        elif size not in self._levels:
            known = max(self._levels)
            count = round(max(size, self.scale) / known).bit_length() - 1
            found = self.backend.pyramid.halvings(self._levels[known], count)
            self._levels |= {known * 2**n: one for n, one in enumerate(found)}
        return self._levels[size]

    @cached_property
    def shares(self) -> Array | None:
        """How much of each cell is valid, in 0..FULL_WEIGHT, or None for all."""
        return None if self.valid is None else planes.valid_shares(self.valid, self.scale)

    def sites(self, size: int) -> Children:
        """What describes sites of `size` pixels: their colour, and texture if they hold any."""
        if not has_texture(size, self.scale):
            return Children(self.at(size), None, 0)
        step = size * self.steps[0] // self.scale
        return Children(self.at(size), self.at(size / step)[:1], step)


def native_octaves(scale: int) -> int:
    """How many octaves a cell holds, with none finer than the pixel."""
    return min(len(STEPS), scale.bit_length() - 1)


def fill_block(scale: int) -> int:
    """The side of the blocks that holes are filled in, and that tiles are aligned to."""
    return max(scale, CELL)


def has_texture(size: int, scale: int) -> bool:
    """Whether a site of `size` pixels spans more than one site of the finest octave."""
    return size > max(1, scale // CELL)


def cell_features(pyramid: Pyramid, projection: Projection | None = None) -> Array:
    """Return the features (d, h, w) int16 of every cell, or their projection, on the backend."""
    octaves = [pyramid.at(pyramid.scale / step) for step in pyramid.steps]
    return pyramid.backend.texture.cells(octaves, pyramid.at(pyramid.scale), projection)


def turned(n_planes: int, octaves: int) -> Array:
    """Where each of `cell_features` goes when the image is turned by 90 degrees."""
    order = np.arange(feature_count(n_planes, octaves))
    by_octave = order[: -2 * n_planes].reshape(octaves, -1)
    by_octave[:, :DIRECTED] = by_octave[:, np.arange(DIRECTED) ^ 1]
    return order


def trust(shares: Array | None) -> Array | None:
    """How far to believe each cell. Filling smooths it, so trust falls faster than its share."""
    return None if shares is None else backends.of(shares).upload(TRUST).take(shares)
