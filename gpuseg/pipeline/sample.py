"""The bounded sample that the value map and the methods are fitted on."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby
from math import gcd, isqrt

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.patches import Place, find_patches, grid_shape, widened
from gpuseg.base.sources import NoValidPixelError, Pixels, Source
from gpuseg.base.windows import Window, cover
from gpuseg.methods import planes
from gpuseg.methods.base import Sample, Tile
from gpuseg.methods.scale import FIRST_DRAW
from gpuseg.pipeline.suitability import check_units
from gpuseg.pipeline.value_map import ValueMap

WHOLE = 1.5  # an image with up to this many times the patches' pixels is taken whole
PATCHES_PER_IMAGE = 4  # at least, in a batch, until the collage is GROWTH times its usual size
GROWTH = 4
RAW_BYTES = 48 << 20  # of values as they are read; a larger sample is turned into planes in parts
PLANE_VALUES = 48 << 20  # in a sample of planes
HUE_PIXELS = 1 << 12


class ImageSampler:
    """Samples one image or several, and fits their value map. See `gpuseg.methods.base.Sampler`."""

    def __init__(self, sources: Sequence[Source], seed: int, backend: Backend) -> None:
        counts = sorted({source.shape[2] for source in sources})
        if len(counts) > 1:
            raise ValueError(f"the images must have the same number of bands, but have {counts}")
        check_units(sources)
        self.sources, self.seed, self.backend = sources, seed, backend
        self.bands = counts[0]
        self.shape = max((s.shape[:2] for s in sources), key=lambda shape: shape[0] * shape[1])
        self._pixel_bytes = self.bands * max(source.dtype.itemsize for source in sources)
        side, margin, grid, align = FIRST_DRAW
        while self._pixels(side, margin, grid, align) * self._pixel_bytes > RAW_BYTES:
            side, margin, grid = (side // 2, 0, grid) if side > align else (side, 0, grid // 2)
        self._first_draw, self._first_whole = (side, margin, grid), self._fits(side, grid, align)
        self.first, self._first_places = self._read(sources, side, margin, grid, self._first_whole)
        self.value_map = ValueMap.fit_sample(self.first)

    @cached_property
    def colours(self) -> Array:
        """The levels (bands, n) of some valid pixels, on the host."""
        values = self.first.some(HUE_PIXELS)[None]
        tile = ValueMap(self.value_map.low, self.value_map.high).apply(
            Pixels(values, None), 1, self.backend
        )
        return self.backend.download(tile.levels[:, 0])

    def draw(
        self,
        side: int,
        margin: int,
        grid: int,
        align: int,
        mixing: Array,
        denser: int = 1,
        around: Iterable[Place] | None = None,
    ) -> Sample:
        """Return patches of planes, or the image if it is no larger than they are."""
        while grid > 1 and self._pixels(side, margin, grid, align) * len(mixing) > PLANE_VALUES:
            grid -= 1
        whole, sources = self._fits(side, grid, align), self.sources
        grid *= 1 if whole else denser
        same = whole or (around is None and (side, margin, grid) == self._first_draw)
        if same and whole == self._first_whole:
            pixels, places = self.first, self._first_places
        else:
            if self._pixels(side, margin, grid, align) * self._pixel_bytes > RAW_BYTES:
                sources = [Planes(source, self, mixing) for source in sources]
            pixels, places = self._read(sources, side, margin, grid, whole, around)
        if sources is self.sources:
            levels = self.value_map.apply(pixels, align, self.backend)
            tile = planes.as_planes(levels, mixing, self.backend)
        else:
            tile = self._padded(pixels, align)
        return Sample(tile) if whole else Sample(tile, side, margin, places)

    def _fits(self, side: int, grid: int, align: int) -> bool:
        padded = round_up(self.shape[0], align) * round_up(self.shape[1], align)
        return len(self.sources) == 1 and padded <= WHOLE * (side * grid) ** 2

    def _patch_count(self, grid: int) -> int:
        return min(max(grid * grid, PATCHES_PER_IMAGE * len(self.sources)), GROWTH * grid * grid)

    def _pixels(self, side: int, margin: int, grid: int, align: int) -> int:
        """How many pixels a draw has at most."""
        if self._fits(side, grid, align):
            return round_up(self.shape[0], align) * round_up(self.shape[1], align)
        return self._patch_count(grid) * (side + 2 * margin) ** 2

    def _read(
        self,
        sources: Sequence[Source],
        side: int,
        margin: int,
        grid: int,
        whole: bool,
        around: Iterable[Place] | None = None,
    ) -> tuple[Pixels, tuple[Place, ...]]:
        if whole:
            return sources[0].read_many([Window(0, 0, *self.shape)])[0], ()
        pitch, total = side + 2 * margin, self._patch_count(grid)
        if around is None:
            found = _at_random(sources, side, margin, total, np.random.default_rng(self.seed))
        else:
            found = _around(sources, side, margin, total, around)
        if not found:
            raise NoValidPixelError
        columns = isqrt(len(found))
        if around is None and len(sources) == 1:
            columns = min(grid_shape(self.shape, pitch, total)[1], len(found))
        places, patches = tuple(place for place, _ in found), [pixels for _, pixels in found]
        del found
        return collage(patches, pitch, columns), places

    def _padded(self, pixels: Pixels, align: int) -> Tile:
        room = [(0, -length % align) for length in pixels.values.shape[:2]]
        levels = pixels.values.transpose(2, 0, 1)
        levels = np.pad(levels, [(0, 0), *room], "symmetric") if np.any(room) else levels
        valid = (
            None
            if pixels.valid is None
            else self.backend.upload(np.pad(pixels.valid, room, "symmetric"))
        )
        return Tile(
            self.backend.xp.ascontiguousarray(self.backend.upload(levels)), valid, mixed=True
        )


class Planes(Source):
    """An image as planes, read a part at a time so that all its bands are never held at once."""

    def __init__(self, image: Source, sampler: ImageSampler, mixing: Array) -> None:
        self.image, self.sampler, self.mixing = image, sampler, mixing
        self.shape, self.dtype = (*image.shape[:2], len(mixing)), np.dtype(np.int16)
        self._at_once = max(1, RAW_BYTES // (2 * image.shape[2] * image.dtype.itemsize))  # pixels

    def read(self, window: Window) -> Pixels:
        return self.read_many([window])[0]

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        found = [
            Pixels(
                np.empty((self.shape[2], *w.shape), self.dtype).transpose(1, 2, 0),
                np.ones(w.shape, bool),
            )
            for w in windows
        ]
        side = isqrt(self._at_once)
        parts = [(index, part) for index, w in enumerate(windows) for part in cover(w.shape, side)]
        step = self._at_once // max((part.shape[0] * part.shape[1] for _, part in parts), default=1)
        for start in range(0, len(parts), step):
            batch = parts[start : start + step]
            placed = [part.moved(*windows[index][:2]) for index, part in batch]
            for (index, part), pixels in zip(batch, self.image.read_many(placed), strict=True):
                self._convert(pixels, found[index], part)
        return [Pixels(values, None if np.all(valid) else valid) for values, valid in found]

    def _convert(self, pixels: Pixels, out: Pixels, part: Window) -> None:
        backend = self.sampler.backend
        tile = planes.as_planes(
            self.sampler.value_map.apply(pixels, 1, backend), self.mixing, backend
        )
        out.values[part.slices] = backend.download(tile.levels).transpose(1, 2, 0)
        if out.valid is not None and tile.valid is not None:
            out.valid[part.slices] = backend.download(tile.valid)


def _at_random(
    sources: Sequence[Source], side: int, margin: int, total: int, rng: np.random.Generator
) -> list[tuple[Place, Pixels]]:
    """Equally many patches from each of up to `total` images."""
    pitch, chosen, found = side + 2 * margin, sorted(rng.permutation(len(sources))[:total]), []
    for image in map(int, chosen):
        strata = grid_shape(sources[image].shape[:2], pitch, total // len(chosen))
        patches = find_patches(sources[image], pitch, gcd(side, margin), strata, rng)
        found += [(Place(image, window), pixels) for window, pixels in patches]
    return found


def _around(
    sources: Sequence[Source], side: int, margin: int, total: int, places: Iterable[Place]
) -> list[tuple[Place, Pixels]]:
    """Up to `total` patches round the first of the `places` that lie apart, in scene order."""
    chosen, found = dict[tuple[int, ...], Place](), list[tuple[Place, Pixels]]()
    for image, window in places:
        wide = widened(window, sources[image].shape, side + 2 * margin, gcd(side, margin))
        square = image, *(round(start / side) for start in wide[:2])
        chosen.setdefault(square, Place(image, wide))
        if len(chosen) == total:
            break
    for image, group in groupby(map(chosen.__getitem__, sorted(chosen)), lambda one: one.image):
        own = list(group)
        found += zip(own, sources[image].read_many([one.window for one in own]), strict=True)
    return found


def collage(patches: list[Pixels], pitch: int, columns: int) -> Pixels:
    """Lay patches out in rows, and let go of them. Whatever they leave uncovered is invalid."""
    shape = (-(-len(patches) // columns) * pitch, columns * pitch)
    dtype = np.result_type(*{patch.values.dtype for patch in patches})
    values = np.zeros_like(patches[0].values, dtype, shape=(*shape, patches[0].values.shape[2]))
    valid = np.zeros(shape, bool)
    while patches:
        patch = patches.pop()
        top, left = (pitch * at for at in divmod(len(patches), columns))
        place = Window(0, 0, *patch.values.shape[:2]).moved(top, left)
        values[place.slices] = patch.values
        valid[place.slices] = True if patch.valid is None else patch.valid
    return Pixels(values, None if valid.all() else valid)
