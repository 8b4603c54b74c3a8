"""What a cell is described by: its colour, and its texture energies over up to three octaves."""

from functools import cached_property

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import MAX_FEATURE
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.base.operands.linear import FULL_WEIGHT
from gpuseg.base.operands.refine import Sites
from gpuseg.base.operands.texture import RESPONSES, logarithm
from gpuseg.methods import planes
from gpuseg.methods.base import Tile

CELL = 8  # a cell's side, in sites of the finest octave
STEPS = (8, 4, 2)  # and in sites of each octave
FILL_TAPS = np.ones(3, np.int32)  # filters reach half a cell into a hole
GREY = TOP_LEVEL // 2  # the level of a hue plane where the bands are equal
# Gains that make a just-visible change of colour about as large as one of a log energy.
HUE_GAIN, SATURATION_GAIN, LOG_GAIN = 3, 1400, 2
DIRECTED = 8  # the first responses come in pairs of directions at right angles
BLACK = 64  # added to the brightness before dividing by it, as the darkest hues are mostly noise


class Pyramid:
    """A tile's planes at every resolution from its pixels to its cells.

    Textures are measured in `octaves` octaves, the coarsest of which has 2 x 2 sites to a cell.
    """

    def __init__(
        self, tile: Tile, mixing: Array, scale: int, octaves: int, backend: Backend
    ) -> None:
        self.scale, self.backend, self.valid = scale, backend, tile.valid
        self.steps = STEPS[-octaves:]
        self._levels = {1.0: planes.mixed(tile, mixing, fill_block(scale), FILL_TAPS, backend)}

    def at(self, size: float) -> Array:
        """The planes (P, h, w) int16 whose sites are `size` pixels a side, a power of 2."""
        if size not in self._levels:
            self._levels[size] = (
                self.backend.pyramid.halve(self.at(size / 2))
                if size > 1
                else planes.grown(self.at(1), round(1 / size))
            )
        return self._levels[size]

    @cached_property
    def shares(self) -> Array | None:
        """How much of each cell is valid, in 0..FULL_WEIGHT, or None for all."""
        return None if self.valid is None else planes.valid_shares(self.valid, self.scale)

    def sites(self, size: int) -> Sites:
        """What describes sites of `size` pixels: their colour, and texture if they hold any."""
        if not has_texture(size, self.scale):
            return Sites(self.at(size), None, 0)
        step = size * self.steps[0] // self.scale
        return Sites(self.at(size), self.at(size / step)[:1], step)


def native_octaves(scale: int) -> int:
    """How many octaves a cell holds, with none finer than the pixel."""
    return min(len(STEPS), scale.bit_length() - 1)


def fill_block(scale: int) -> int:
    """The side of the blocks that holes are filled in, and that tiles are aligned to."""
    return max(scale, CELL)


def has_texture(size: int, scale: int) -> bool:
    """Whether a site of `size` pixels spans more than one site of the finest octave."""
    return size > max(1, scale // CELL)


def feature_count(n_planes: int, octaves: int) -> int:
    """The length of `cell_features`."""
    return octaves * (RESPONSES + n_planes - 1) + 2 * n_planes


def cell_features(pyramid: Pyramid) -> Array:
    """Return the features (d, h, w) int16 of every cell, on the backend."""
    backend, means = pyramid.backend, pyramid.at(pyramid.scale)
    count = len(means)
    features = backend.xp.empty(
        (feature_count(count, len(pyramid.steps)), *means.shape[1:]), np.int16
    )
    octave = RESPONSES + count - 1
    for index, step in enumerate(pyramid.steps):
        out = features[index * octave : (index + 1) * octave]
        backend.texture.energies(pyramid.at(pyramid.scale / step), step, out)

    # The logarithm and the ratios are the colour as it would be under any lighting.
    tones, lit = features[len(pyramid.steps) * octave :], means[0] + BLACK
    tones[0], tones[1] = means[0], LOG_GAIN * logarithm(lit)
    if count > 1:
        hues = (means[1:] - GREY).astype(np.int32)
        tones[2 : count + 1] = HUE_GAIN * hues
        tones[count + 1 :] = (SATURATION_GAIN * hues // lit).clip(-MAX_FEATURE, MAX_FEATURE)
    return features


def turned(n_planes: int, octaves: int) -> Array:
    """Where each of `cell_features` goes when the image is turned by 90 degrees."""
    order = np.arange(feature_count(n_planes, octaves))
    by_octave = order[: -2 * n_planes].reshape(octaves, -1)
    by_octave[:, :DIRECTED] = by_octave[:, np.arange(DIRECTED) ^ 1]
    return order


def trust(shares: Array | None) -> Array | None:
    """How far to believe each cell. Filling smooths it, so trust falls faster than its share."""
    if shares is None:
        return None
    cubed = shares.astype(np.int32) ** 3
    return (-(-cubed // FULL_WEIGHT**2)).astype(np.uint8)
