"""Read what a hinted fit sees: a whole small image, or patches round the strokes and elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, isqrt

import numpy as np

from gpuseg.base.arrays import Array, round_up
from gpuseg.base.windows import Window
from gpuseg.methods.base import Sample, Tile
from gpuseg.methods.hints import features
from gpuseg.methods.hints.sample import LAG, SamplePart, SamplePoints
from gpuseg.methods.scale import USUAL_CELL
from gpuseg.pipeline.examples import IMAGE_PITCH, Examples
from gpuseg.pipeline.sample import ImageSampler, Planes

SIDE, MARGIN = 8, LAG + 2  # of a patch, in cells
GRID = 7  # patches each way, all over the images
WHOLE_CELLS = 20_000  # an image with no more is taken whole
PART_PIXELS = 1 << 22  # that are held at once
POINTS = 3000  # unlabelled ones
NEAR_SHARE = 0.25  # of the images, that the patches round the strokes are taken to stand for


@dataclass(frozen=True)
class HintedSample:
    """Its parts are read as they are asked for."""

    sampler: ImageSampler
    labelled: Examples
    mixing: Array
    scale: int
    rng: np.random.Generator

    def __iter__(self) -> Iterator[SamplePart]:
        sampler, cell = self.sampler, features.cell_side(self.scale)
        side, margin, align = SIDE * cell, MARGIN * cell, features.alignment(self.scale)
        height, width = (round_up(length, align) for length in sampler.shape)
        most = min(PART_PIXELS, WHOLE_CELLS * max(cell, USUAL_CELL) ** 2)
        if len(sampler.sources) == 1 and height * width <= most:
            yield self._whole(sampler.draw(max(height, width), 0, 1, align, self.mixing).tile)
            return
        blocks = self.labelled.places // side
        distinct, homes = np.unique(blocks, axis=0, return_inverse=True)
        step = PART_PIXELS // (side + 2 * margin) ** 2
        for start in range(0, len(distinct), step):
            corners = side * distinct[start : start + step]
            share = len(corners) / len(distinct)
            yield self._near_strokes(corners, homes.ravel() - start, side, margin, share)
        grid = min(GRID, isqrt(step))
        yield self._anywhere(sampler.draw(side, margin, grid, align, self.mixing))

    def _whole(self, tile: Tile) -> SamplePart:
        places, classes, _ = self.labelled
        pixels = self._some(tile, np.ones(self.sampler.shape, bool), POINTS)
        points = [
            SamplePoints.labelled(places, places, classes),
            SamplePoints.unlabelled(pixels, pixels, 1),
        ]
        return SamplePart(tile, SamplePoints.joined(points))

    def _near_strokes(
        self, corners: Array, homes: Array, side: int, margin: int, share: float
    ) -> SamplePart:
        """A column of patches, which are a `share` of all. `homes` says which has each example."""
        upload, pitch = self.sampler.backend.upload, side + 2 * margin
        patches = self._read(corners, side, margin)
        levels, valid, inside = map(np.concatenate, zip(*patches, strict=True))
        levels = upload(np.ascontiguousarray(levels.transpose(2, 0, 1)))
        tile = Tile(levels, None if valid.all() else upload(valid), mixed=True)

        shifts = corners - margin - np.outer(np.arange(len(corners)), (pitch, 0))
        held = (homes >= 0) & (homes < len(corners))
        places, classes = self.labelled.places[held], self.labelled.classes[held]
        pixels = self._some(tile, inside, ceil(share * POINTS / 2))
        points = [
            SamplePoints.labelled(places - shifts[homes[held]], places, classes),
            SamplePoints.unlabelled(
                pixels, pixels + shifts[pixels[:, 0] // pitch], share * NEAR_SHARE
            ),
        ]
        return SamplePart(tile, SamplePoints.joined(points))

    def _read(self, corners: Array, side: int, margin: int) -> Iterator[tuple[Array, Array, Array]]:
        """Each patch's planes (pitch, pitch, P), its valid pixels, and those inside its margin.

        It is mirrored where it passes its image's edge.
        """
        images, tops = np.divmod(corners[:, 0], IMAGE_PITCH)
        for image in np.unique(images).tolist():
            source = Planes(self.sampler.sources[image], self.sampler, self.mixing)
            places = np.column_stack([tops, corners[:, 1]])[images == image].tolist()
            cores = [Window(y, x, y + side, x + side) for y, x in places]
            windows = [core.grown(margin, 1, source.shape[:2]) for core in cores]
            for core, window, pixels in zip(cores, windows, source.read_many(windows), strict=True):
                top, left, bottom, right = np.subtract(window, core)
                room = (margin + top, margin - bottom), (margin + left, margin - right)
                levels = np.pad(pixels.values, (*room, (0, 0)), "symmetric")
                inside = np.zeros(levels.shape[:2], bool)
                inside[margin:, margin:][: side + min(bottom, 0), : side + min(right, 0)] = True
                yield levels, np.pad(pixels.usable(), room, "symmetric"), inside

    def _anywhere(self, sample: Sample) -> SamplePart:
        """Patches whose places are not known, which count as far from every stroke."""
        inside = np.ones(sample.tile.levels.shape[1:], bool)
        if sample.side:
            patch = np.pad(np.ones((sample.side, sample.side), bool), sample.margin)
            inside = np.tile(patch, np.floor_divide(inside.shape, len(patch)))
        pixels = self._some(sample.tile, inside, POINTS // 2)
        return SamplePart(
            sample.tile, SamplePoints.unlabelled(pixels, pixels + np.inf, 1 - NEAR_SHARE)
        )

    def _some(self, tile: Tile, inside: Array, count: int) -> Array:
        """Up to `count` valid pixels (n, 2) of those `inside`, in reading order."""
        if tile.valid is not None:
            valid = self.sampler.backend.download(tile.valid)
            inside = inside & valid[: inside.shape[0], : inside.shape[1]]
        total = int(np.count_nonzero(inside))
        picks = np.sort(self.rng.choice(total, min(total, count), replace=False))
        picks = picks if total == inside.size else np.flatnonzero(inside)[picks]
        return np.column_stack(np.divmod(picks, inside.shape[1]))
