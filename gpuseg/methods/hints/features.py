"""What the three levels see: denoised colours, and the textures of half cells and of cells."""

from typing import NamedTuple

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.pixels import MAX_COLOURS, Pass
from gpuseg.base.operands.texture import RESPONSES, feature_count
from gpuseg.methods import planes
from gpuseg.methods.base import Tile
from gpuseg.methods.hybrid import features
from gpuseg.methods.hybrid.features import Pyramid
from gpuseg.methods.hybrid.pixel_classes import denoised

AVERAGED, THIN = 1.5, 3  # the thresholds of `Pass`, in typical distances between pixels 2 apart
FINE_STEP = 4  # a half cell's side, in the sites that its energies are measured on


class SiteFeatures(NamedTuple):
    """A grid of described squares, on the backend."""

    features: Array  # (d, h, w) int16
    trust: Array | None  # (h, w) uint8 in 0..FULL_TRUST, or None for all


def cell_side(scale: int) -> int:
    """The side of a cell. A half cell needs 2 x 2 pixels to have a texture."""
    return max(4, scale)


def alignment(scale: int) -> int:
    """The side of the coarsest sites: 2 x 2 cells."""
    return 2 * cell_side(scale)


def pyramid_of(tile: Tile, mixing: Array, scale: int, backend: Backend) -> Pyramid:
    """A tile's planes, with the holes filled. The cells' finest octave is left to the halves."""
    cell = cell_side(scale)
    return Pyramid(tile, mixing, cell, features.native_octaves(cell) - 1, backend)


def textures(pyramid: Pyramid) -> tuple[SiteFeatures, SiteFeatures]:
    """The half cells, with their finest energies and their colour, and the cells."""
    backend, half = pyramid.backend, pyramid.scale // 2
    step, means = min(half, FINE_STEP), pyramid.at(half)
    fine = backend.xp.empty((RESPONSES + 2 * len(means) - 1, *means.shape[1:]), np.int16)
    backend.texture.energies(pyramid.at(half // step), step, fine[: -len(means)])
    fine[-len(means) :] = means
    shares = None if pyramid.valid is None else planes.valid_shares(pyramid.valid, half)
    cells = backend.scores.smoothed(fine[: -len(means)], features.cell_features(pyramid))
    return SiteFeatures(fine, features.trust(shares)), SiteFeatures(
        cells, features.trust(pyramid.shares)
    )


def feature_counts(n_planes: int, scale: int) -> tuple[int, int]:
    """How many features each of `textures` has."""
    octaves = features.native_octaves(cell_side(scale))
    return RESPONSES + 2 * n_planes - 1, feature_count(n_planes, octaves)


def undirected(count: int) -> Array:
    """Mixes (n, count) of a half cell's features that are the same in every direction."""
    directions = np.kron(np.eye(2), np.full(features.DIRECTED // 2, 0.5))
    rest = np.eye(count)[features.DIRECTED :]
    return np.vstack([np.pad(directions, ((0, 0), (0, len(rest)))), rest])


def steps(scale: int) -> tuple[int, ...]:
    """How far each denoising pass reaches. Large cells mean a blurred image, which bears more."""
    return (1, 2) if scale <= features.CELL else (1, 2, 4)


def colours(levels: Array, scale: int, noise: int, backend: Backend) -> Array:
    """Planes (P, h, w) int16 after the denoising passes, which take a few planes at a time."""
    passes = tuple(Pass(step, int(AVERAGED * noise), THIN * noise, True) for step in steps(scale))
    firsts = range(0, len(levels), MAX_COLOURS)
    groups = [denoised(levels[first : first + MAX_COLOURS], passes, backend) for first in firsts]
    return groups[0] if len(groups) == 1 else backend.xp.concatenate(groups)
