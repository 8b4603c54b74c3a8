"""An image as the hybrid's fit sees it: a sample of planes, with the surround set aside."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from math import isqrt
from typing import Self

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.limits import MAX_CLASSES
from gpuseg.base.operands.linear import MAX_PLANES
from gpuseg.methods import holes, planes, scale
from gpuseg.methods.base import Request, Sample, Sampler
from gpuseg.methods.hybrid import features, projection, surround_fit, variety
from gpuseg.methods.hybrid.cells import CellGrid
from gpuseg.methods.hybrid.features import CELL, Pyramid
from gpuseg.methods.hybrid.projection import Blocks
from gpuseg.methods.hybrid.surround import MAX_SURROUNDS, Surround

PATCH, GRID = 64, 16  # a large image is surveyed by GRID x GRID patches of PATCH pixels a side
WIDE_CELLS, WIDE_GRID = 16, 8  # textures need room, so they are learned from wider ones among those
SPARSE = 0.5  # the share of a sample that has to be left when the surround is set aside
LARGEST_SAMPLE = 4096  # pixels a side, without margins: at a coarse scale there are fewer patches


@dataclass(frozen=True, eq=False)
class Scene:
    """Draws and describes the sample at each cell size once."""

    sampler: Sampler
    backend: Backend
    seed: int
    asked: int | None  # the scale, if one was given
    n_classes: int | None
    mixing: Array
    first: Sample  # the survey, with its surround
    surrounds: tuple[Surround, ...] = ()
    _drawn: dict[int, Sample] = field(init=False, default_factory=dict)
    _described: dict[int, tuple[CellGrid, Blocks]] = field(init=False, default_factory=dict)

    @classmethod
    def of(cls, sampler: Sampler, request: Request) -> Self:
        """Draw a sample, and find its surround."""
        mixing, backend = planes.mixing_of(sampler, MAX_PLANES), request.backend
        first = _survey(sampler, mixing)
        whole = cls(sampler, backend, request.seed, request.scale, request.n_classes, mixing, first)
        return whole.without(surround_fit.find(first.tile, backend))

    def without(self, more: Iterable[Surround]) -> Self:
        """The scene with more set aside, as far as there are classes to spare."""
        most = min(MAX_SURROUNDS, (self.n_classes or MAX_CLASSES) - 1)
        surrounds = tuple(islice(chain(self.surrounds, more), most))
        return self if len(surrounds) == len(self.surrounds) else replace(self, surrounds=surrounds)

    @property
    def wanted(self) -> int | None:
        """How many classes were asked for, besides the surround."""
        return self.n_classes and self.n_classes - len(self.surrounds)

    @cached_property
    def sample(self) -> Sample:
        """The survey without the surround. If that empties most patches, the fullest of more."""
        rest = self._set_aside(self.first)
        if not rest.side or rest is self.first or _patch_shares(rest, self.backend).mean() > SPARSE:
            return rest
        return _fullest(self._set_aside(_survey(self.sampler, self.mixing, 2)), self.backend)

    @cached_property
    def pixels(self) -> int:
        """How many pixels there are to learn from: the valid ones, if the sample shows them all."""
        height, width = self.sampler.shape
        return height * width if self.sample.side else int(np.count_nonzero(self.valid))

    @cached_property
    def scale(self) -> int:
        """The size of large cells."""
        return scale.choose(self.sample.tile, self.pixels, self.backend)

    @cached_property
    def pyramid(self) -> Pyramid:
        """The sample's planes, with the holes filled."""
        return Pyramid(self.sample.tile, self.mixing, CELL, len(features.STEPS), self.backend)

    @cached_property
    def valid(self) -> Array:
        """The sample's valid pixels, in host memory and without a whole image's padding."""
        tile, valid = self.sample.tile, np.zeros(self.sample.tile.levels.shape[1:], bool)
        real = tuple(map(slice, valid.shape if self.sample.side else self.sampler.shape))
        valid[real] = True if tile.valid is None else self.backend.download(tile.valid)[real]
        return valid

    def places(self, most: int, rng: np.random.Generator) -> Array:
        """Flat indices of up to `most` valid pixels, off the patches' margins if possible."""
        inner = self.sample.inner(self.valid, 1)
        if not self.sample.side or not inner.any():
            inner = self.valid
        count = np.count_nonzero(inner)
        if count > most:  # one from each of `most` equal runs
            places = ((np.arange(most) + rng.random(most)) * (count / most)).astype(int)
        else:
            places = np.arange(count)
        if count < inner.size:
            places = np.flatnonzero(inner)[places]
        if inner is self.valid:
            return places
        side, margin = self.sample.side, self.sample.margin
        row, column = (
            at + (2 * (at // side) + 1) * margin for at in np.divmod(places, inner.shape[1])
        )
        return row * self.valid.shape[1] + column

    def moved(self, places: Array, lag: int) -> Array:
        """The pixels (2, n) `lag` below and to the right of `places`, or they, if not valid."""
        height, width = self.valid.shape
        rows, columns = np.divmod(places, width)
        inside = np.stack([rows + lag < height, columns + lag < width])
        moved = places + inside * np.array([[lag * width], [lag]])
        return np.where(self.valid.take(moved), moved, places)

    def read(self, source: Array, places: Array) -> Array:
        """The values (..., P) float32 of planes on the backend at flat `places`, on the host."""
        backend, count = self.backend, len(source)
        values = source.reshape(count, -1).take(backend.upload(places.ravel()), 1)
        return backend.download(values).T.reshape(*places.shape, count).astype(np.float32)

    def drawn(self, cell: int) -> Sample:
        """The sample for cells of `cell` pixels, with its surround. Two sizes share one."""
        cell = CELL if cell == CELL // 2 else cell
        if cell == CELL and not self.first.side:
            return self.first
        if cell not in self._drawn:
            side, margin, around = WIDE_CELLS * max(cell, CELL // 2), max(cell, CELL), None
            if self.first.side:
                survey = CellGrid.of(self.sample, self.pyramid, self.sampler.shape)
                around = variety.ranked(survey, np.random.default_rng(self.seed))
            grid = min(WIDE_GRID, LARGEST_SAMPLE // side)
            self._drawn[cell] = self.sampler.draw(
                side, margin, grid, 2 * margin, self.mixing, around=around
            )
        return self._drawn[cell]

    def cells(self, cell: int) -> tuple[CellGrid, Blocks]:
        """The sample in cells of `cell` pixels, and in blocks of them."""
        if cell not in self._described:
            drawn = self.drawn(cell)
            sample = self.sample if drawn is self.first else self._set_aside(drawn)
            octaves, pyramid = features.native_octaves(cell), self.pyramid
            if cell != CELL or sample is not self.sample:
                pyramid = Pyramid(sample.tile, self.mixing, cell, octaves, self.backend)
            grid = CellGrid.of(sample, pyramid, self.sampler.shape)
            self._described[cell] = grid, projection.blocks_of(grid)
        return self._described[cell]

    def _set_aside(self, sample: Sample) -> Sample:
        if not self.surrounds:
            return sample
        tile = surround_fit.set_aside(sample.tile, self.surrounds, self.backend)
        return replace(sample, tile=tile)


def _survey(sampler: Sampler, mixing: Array, denser: int = 1) -> Sample:
    return sampler.draw(PATCH, CELL, GRID, 2 * CELL, mixing, denser)


def _patch_shares(sample: Sample, backend: Backend) -> Array:
    """The valid share of each patch of a sample that has a mask."""
    assert sample.tile.valid is not None
    patches = holes.blocks(sample.tile.valid[None], sample.side + 2 * sample.margin)
    return backend.download(patches.sum((2, 3, 4))) / patches[0, 0].size


def _fullest(sample: Sample, backend: Backend) -> Sample:
    """A square of up to GRID x GRID of a sample's fullest patches, still in scene order."""
    assert sample.tile.valid is not None
    shares, pitch = _patch_shares(sample, backend), sample.side + 2 * sample.margin
    count = min(GRID, isqrt(shares.size), 1 + isqrt(np.count_nonzero(shares > shares.max() / 4)))
    kept = np.sort(np.argsort(-shares.ravel(), kind="stable")[: count * count]).reshape(
        count, count
    )
    places = tuple(map(backend.upload, np.divmod(kept, shares.shape[1])))
    levels, valid = (
        holes.blocks(part, pitch)[places]
        .transpose(2, 0, 3, 1, 4)
        .reshape(len(part), count * pitch, -1)
        for part in (sample.tile.levels, sample.tile.valid[None])
    )
    tile = replace(sample.tile, levels=levels, valid=valid[0])
    read = tuple(sample.places[index] for index in kept.flat if index < len(sample.places))
    return replace(sample, tile=tile, places=read)
