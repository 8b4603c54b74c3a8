"""Fit classes to strokes, from patches round them and a bounded sample of the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isqrt

import numpy as np

from gpuseg.base.arrays import Array, round_up
from gpuseg.base.operands.linear import MAX_PLANES
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.strokes import Strokes
from gpuseg.base.threads import serial_blas
from gpuseg.base.windows import Window
from gpuseg.methods import planes, scale
from gpuseg.methods.base import Request, Sample, Tile
from gpuseg.methods.hints import features
from gpuseg.methods.hints import fit as method
from gpuseg.methods.hints.sample import LAG, UNLABELLED, Part, Points
from gpuseg.methods.hybrid.texture_classes import SCALES
from gpuseg.pipeline import examples
from gpuseg.pipeline.examples import IMAGE_PITCH, Examples
from gpuseg.pipeline.sample import ImageSampler, _Planes
from gpuseg.pipeline.tiles import Labeller
from gpuseg.pipeline.value_map import ValueMap

SIDE, MARGIN = 8, LAG + 1  # of a patch, in cells
PATCHES = 256  # round the strokes, at the usual scale; larger ones are fewer
GRID = 7  # patches each way, all over the images
WHOLE_CELLS = 20_000  # an image with no more is taken whole
PART_PIXELS = 1 << 22  # that are held at once
POINTS = 3000  # unlabelled ones
NEAR_SHARE = 0.25  # of the images, that the patches round the strokes are taken to stand for


def fit(sources: Sequence[Source], strokes: Sequence[Strokes | None], request: Request) -> Labeller:
    """Learn the classes 1..K from each image's strokes, if it has any. K is at least 2."""
    with serial_blas():
        sampler = ImageSampler(sources, request.seed, request.backend)
        chosen = _scale(sampler, request)
        blocks = PATCHES * scale.USUAL_CELL // max(chosen, scale.USUAL_CELL)
        labelled = examples.choose(sources, strokes, blocks, request.seed)
        mixing = _mixing(sampler, labelled)
        parts = _Parts(sampler, labelled, mixing, chosen, np.random.default_rng(request.seed))
        return Labeller(method.fit(parts, mixing, chosen, request), sampler.value_map)


def _scale(sampler: ImageSampler, request: Request) -> int:
    """Small images need no small cells, as the pixels have a say anyway."""
    if request.scale is None:
        return max(scale.USUAL_CELL, scale.of_image(sampler, request.backend))
    return min((1, *SCALES), key=lambda cell: abs(np.log2(cell / request.scale)))


def _mixing(sampler: ImageSampler, labelled: Examples) -> Array:
    """Planes that keep the colours of the strokes apart, however rare they are in the images."""
    plain = ValueMap(sampler.value_map.low, sampler.value_map.high)
    levels = plain.apply(Pixels(labelled.values[None], None), 1, sampler.backend).levels
    colours = np.hstack([sampler.backend.download(levels[:, 0]), sampler.colours])
    return planes.fit_mixing(colours, MAX_PLANES, 1)


@dataclass(frozen=True)
class _Parts:
    """The sample, read a part at a time."""

    sampler: ImageSampler
    labelled: Examples
    mixing: Array
    scale: int
    rng: np.random.Generator

    def __iter__(self) -> Iterator[Part]:
        sampler, cell, align = (
            self.sampler,
            features.cell_side(self.scale),
            features.alignment(self.scale),
        )
        height, width = (round_up(length, align) for length in sampler.shape)
        most = min(PART_PIXELS, WHOLE_CELLS * max(cell, scale.USUAL_CELL) ** 2)
        if len(sampler.sources) == 1 and height * width <= most:
            tile = sampler.draw(max(height, width), 0, 1, align, self.mixing).tile
            inside = np.ones(sampler.shape, bool)
            yield self._part(tile, inside, np.zeros((1, 2), int), slice(None), POINTS, 1)
            return
        yield from self._near_strokes(SIDE * cell, MARGIN * cell)
        grid = min(GRID, isqrt(PART_PIXELS) // ((SIDE + 2 * MARGIN) * cell))
        yield self._anywhere(sampler.draw(SIDE * cell, MARGIN * cell, grid, align, self.mixing))

    def _near_strokes(self, side: int, margin: int) -> Iterator[Part]:
        """Columns of patches, mirrored where they pass an image's edge."""
        backend, pitch = self.sampler.backend, side + 2 * margin
        blocks, homes = np.unique(self.labelled.places // side, axis=0, return_inverse=True)
        corners, step = blocks * side - margin, PART_PIXELS // pitch**2
        for start in range(0, len(corners), step):
            some = corners[start : start + step]
            levels, valid, inside = map(
                np.concatenate, zip(*self._read(some, side, margin), strict=True)
            )
            levels = backend.upload(np.ascontiguousarray(levels.transpose(2, 0, 1)))
            tile = Tile(levels, None if valid.all() else backend.upload(valid), mixed=True)
            held = (homes.ravel() >= start) & (homes.ravel() < start + step)
            share = len(some) / len(corners)
            yield self._part(
                tile,
                inside,
                some,
                held,
                share * POINTS / 2,
                share * NEAR_SHARE,
                homes.ravel()[held] - start,
            )

    def _read(self, corners: Array, side: int, margin: int) -> Iterator[tuple[Array, Array, Array]]:
        """Each patch's planes (pitch, pitch, P), valid pixels, and pixels that are no margin."""
        images, tops = np.divmod(corners[:, 0] + margin, IMAGE_PITCH)
        for image in np.unique(images).tolist():
            source = _Planes(self.sampler.sources[image], self.sampler, self.mixing)
            places = np.column_stack([tops, corners[:, 1] + margin])[images == image].tolist()
            cores = [Window(y, x, y + side, x + side) for y, x in places]
            windows = [core.grown(margin, 1, source.shape[:2]) for core in cores]
            for core, window, pixels in zip(cores, windows, source.read_many(windows), strict=True):
                top, left, bottom, right = np.subtract(window, core)
                room = (margin + top, margin - bottom), (margin + left, margin - right)
                inside = np.pad(np.ones(window.shape, bool), room)
                inside[:margin] = inside[-margin:] = inside[:, :margin] = inside[:, -margin:] = 0
                levels = np.pad(pixels.values, (*room, (0, 0)), "symmetric")
                yield levels, np.pad(pixels.usable(), room, "symmetric"), inside

    def _anywhere(self, sample: Sample) -> Part:
        """Patches whose places are not known."""
        inside = np.ones(sample.tile.levels.shape[1:], bool)
        if sample.side:
            patch = np.pad(np.ones((sample.side, sample.side), bool), sample.margin)
            inside = np.tile(patch, np.floor_divide(inside.shape, len(patch)))
        pixels = self._some(sample.tile, inside, POINTS / 2)
        return Part(sample.tile, _unlabelled(pixels, np.full(pixels.shape, np.inf), 1 - NEAR_SHARE))

    def _part(self, tile, inside, corners, held, count, area, homes=0) -> Part:
        pitch = tile.levels.shape[1] // len(corners)
        shifts = corners - np.outer(np.arange(len(corners)), (pitch, 0))
        places, classes = self.labelled.places[held], self.labelled.classes[held]
        strokes = Points(
            places - shifts[homes], places.astype(float), classes, np.zeros(len(classes))
        )
        pixels = self._some(tile, inside, count)
        others = _unlabelled(pixels, pixels + shifts[pixels[:, 0] // pitch], area)
        return Part(tile, Points.joined([strokes, others]))

    def _some(self, tile: Tile, inside: Array, count: float) -> Array:
        """About `count` valid pixels (n, 2) of those `inside`, or none, in reading order."""
        if tile.valid is not None:
            inside = (
                inside & self.sampler.backend.download(tile.valid)[: len(inside), : inside.shape[1]]
            )
        total = np.count_nonzero(inside)
        picks = np.sort(self.rng.choice(total, min(total, 1 + int(count)), replace=False))
        picks = picks if total == inside.size else np.flatnonzero(inside)[picks]
        return np.column_stack(np.divmod(picks, inside.shape[1]))


def _unlabelled(pixels: Array, places: Array, area: float) -> Points:
    count = len(pixels)
    return Points(pixels, places, np.full(count, UNLABELLED), np.full(count, area / max(1, count)))
