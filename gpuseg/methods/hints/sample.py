"""The parts of the images that a hinted fit sees, and what it keeps of them."""

from typing import NamedTuple, Self

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.methods.base import Tile
from gpuseg.methods.hints import features
from gpuseg.methods.hints.features import SiteFeatures

LAG = 2  # cells this far apart share few pixels, and still mostly a class
UNLABELLED = -1


class SamplePoints(NamedTuple):
    """Valid pixels of a tile, in host arrays."""

    pixels: Array  # (n, 2) int64: rows and columns in the tile
    places: Array  # (n, 2) float: the same in a plane where images lie far apart; inf if unknown
    classes: Array  # (n,) int64 from 0, or UNLABELLED
    weights: Array  # (n,): how much of the images each stands for; 0 for the labelled

    @classmethod
    def labelled(cls, pixels: Array, places: Array, classes: Array) -> Self:
        return cls(pixels, places.astype(float), classes, np.zeros(len(pixels)))

    @classmethod
    def unlabelled(cls, pixels: Array, places: Array, share: float) -> Self:
        """Points that together stand for a `share` of the images."""
        weights = np.full(len(pixels), share / max(1, len(pixels)))
        return cls(pixels, places.astype(float), np.full(len(pixels), UNLABELLED), weights)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class SamplePart(NamedTuple):
    """A whole small image, or patches whose points lie LAG cells from their edges."""

    tile: Tile  # of planes, padded to `features.alignment`
    points: SamplePoints


class Described(NamedTuple):
    """What is kept of a part once its pixels are let go."""

    points: SamplePoints
    nearby: Array  # (n, 2): a valid pixel LAG cells from each point, or else the point itself
    squares: Array  # (P, side, n, side) int16 on the backend: the pixels round each point
    textures: tuple[SiteFeatures, ...]

    @classmethod
    def of(cls, part: SamplePart, mixing: Array, scale: int, seed: int, backend: Backend) -> Self:
        """Describe a part, keeping the pixels that bear on each point's denoised colour."""
        (tile, points), pixels = part, part.points.pixels
        pyramid = features.pyramid_of(tile, mixing, scale, backend)
        levels, last = pyramid.at(1), np.array(tile.levels.shape[1:]) - 1
        angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, len(pixels))
        steps = LAG * pyramid.scale * np.column_stack([np.sin(angles), np.cos(angles)])
        nearby = (pixels + steps.astype(int)).clip(0, last)
        if tile.valid is not None:
            nearby = np.where(backend.download(tile.valid)[*nearby.T, None], nearby, pixels)
        reach = sum(features.steps(scale))
        around = np.arange(-reach, reach + 1)
        rows, columns = ((pixels[:, axis, None] + around).clip(0, last[axis]) for axis in (0, 1))
        places = backend.upload(np.ascontiguousarray(rows.T[:, :, None] * (last[1] + 1) + columns))
        squares = levels.reshape(len(levels), -1).take(places, 1)
        return cls(points, nearby, squares, features.textures(pyramid) if scale > 1 else ())


def interpolated(grid: Array, site: int, pixels: Array) -> Array:
    """The values (d, n) float32 of a host grid (d, h, w) of sites at some pixels (n, 2)."""
    last = np.array(grid.shape[1:]) - 1
    places = ((pixels + 0.5) / site - 0.5).clip(0, last)
    first = places.astype(np.intp)
    (top, left), (bottom, right) = first.T, np.minimum(first + 1, last).T
    down, across = (places - first).T.astype(np.float32)
    flat, values = grid.reshape(len(grid), -1), np.zeros((len(grid), len(pixels)), np.float32)
    for row, tall in ((top, 1 - down), (bottom, down)):
        for column, wide in ((left, 1 - across), (right, across)):
            values += flat.take(row * grid.shape[2] + column, 1).astype(np.float32) * (tall * wide)
    return values
