"""An image as the hybrid's fit sees it: a sample of planes, with the surround set aside."""

from dataclasses import replace
from functools import cached_property
from math import isqrt

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.linear import MAX_PLANES
from gpuseg.methods import holes, planes, scale
from gpuseg.methods.base import Request, Sample, Sampler
from gpuseg.methods.hybrid import features, projection, surround, surround_fit
from gpuseg.methods.hybrid.cells import CellGrid
from gpuseg.methods.hybrid.features import CELL, Pyramid
from gpuseg.methods.hybrid.projection import Blocks

PATCH, GRID = 8, 16  # a large image is sampled by GRID x GRID patches of PATCH cells a side
SPARSE = 0.5  # the share of a sample that has to be left when the surround is set aside
LARGEST_SAMPLE = 4096  # pixels a side, without margins: at a coarse scale there are fewer patches


class Scene:
    """Draws and describes the sample at each cell size once."""

    def __init__(self, sampler: Sampler, request: Request) -> None:
        self.sampler, self.backend, self.seed = sampler, request.backend, request.seed
        self.mixing = planes.fit_mixing(sampler.colours, MAX_PLANES, 1)
        first = self.draw(CELL)
        most = surround.MAX_SURROUNDS if request.n_classes is None else request.n_classes - 1
        self.surrounds = surround_fit.find(first.tile, most, self.backend)
        self.sample = self._rest(first, CELL)
        self._described: dict[int, tuple[CellGrid, Blocks]] = {}

    @cached_property
    def pixels(self) -> int:
        """How many pixels there are to learn from: the valid ones, if the sample shows them all."""
        height, width = self.sampler.shape
        return height * width if self.sample.side else np.count_nonzero(self.valid)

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
        places = np.flatnonzero(inner)
        if len(places) > most:  # one from each of `most` equal runs
            places = places[
                ((np.arange(most) + rng.random(most)) * (len(places) / most)).astype(int)
            ]
        if inner is self.valid:
            return places
        side, margin = self.sample.side, self.sample.margin
        row, column = (
            at + (2 * (at // side) + 1) * margin for at in np.divmod(places, inner.shape[1])
        )
        return row * self.valid.shape[1] + column

    def moved(self, places: Array, lag: int) -> Array:
        """The pixels (2, n) `lag` below and to the right of `places`, or they if those are invalid."""
        height, width = self.valid.shape
        rows, columns = np.divmod(places, width)
        inside = np.stack([rows + lag < height, columns + lag < width])
        moved = places + inside * np.array([[lag * width], [lag]])
        return np.where(self.valid.take(moved), moved, places)

    def cells(self, cell: int) -> tuple[CellGrid, Blocks]:
        """The sample in cells of `cell` pixels, and in blocks of them."""
        if cell not in self._described:
            sample = self.sample if cell <= CELL else self._rest(self.draw(cell), cell)
            octaves, pyramid = features.native_octaves(cell), self.pyramid
            if cell != CELL:
                pyramid = Pyramid(sample.tile, self.mixing, cell, octaves, self.backend)
            grid = CellGrid.of(sample, pyramid, self.sampler.shape)
            self._described[cell] = grid, projection.blocks_of(grid)
        return self._described[cell]

    def draw(self, cell: int, denser: int = 1) -> Sample:
        """The sample for cells of `cell` pixels, with its surround."""
        side = PATCH * cell
        grid = min(GRID, LARGEST_SAMPLE // side)
        return self.sampler.draw(side, cell, grid, 2 * cell, self.mixing, denser)

    def _rest(self, sample: Sample, cell: int) -> Sample:
        """Set the surround aside. If that empties most patches, draw more and keep the others."""
        if not self.surrounds:
            return sample
        rest = replace(
            sample, tile=surround_fit.set_aside(sample.tile, self.surrounds, self.backend)
        )
        if not sample.side or cell > CELL or _patch_shares(rest, self.backend).mean() > SPARSE:
            return rest
        more = self.draw(cell, 2)
        more = replace(more, tile=surround_fit.set_aside(more.tile, self.surrounds, self.backend))
        return _fullest(more, self.backend)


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
    return replace(sample, tile=replace(sample.tile, levels=levels, valid=valid[0]))
