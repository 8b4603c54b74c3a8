"""Slides in vendors' formats or in JPEG 2000, which OpenSlide decodes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gpuseg.base.band_names import COLOURS
from gpuseg.base.sources import Pixels
from gpuseg.base.windows import Window
from gpuseg.io.georeference import Georeference
from gpuseg.io.readers import cache
from gpuseg.io.readers.chunked import ChunkedRaster
from gpuseg.io.readers.raster import ReadOptions, damaged

SUFFIXES = (".mrxs", ".vms", ".vmu", ".svslide", ".dcm", ".ndpi")
COMPANIONS = (".jpg", ".opt", ".ngr", ".dcm")  # what a .vms, .vmu or .dcm may keep beside it
CACHE_BYTES = 4 << 20  # for each handle: it only passes tiles on, as the chunks are cached by us
USUAL_TILE = 256


class SlideRaster(ChunkedRaster):
    exact_windows = False  # coarser levels are resampled to a corner given at level 0
    colour = True
    invalid = ("areas that were not scanned",)

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self._level = path, options.level
        with self._errors(), self._open() as slide:
            options.check_plane(1)
            options.check_level(slide.level_count)
            self.levels = tuple((height, width) for width, height in slide.level_dimensions)
            self._downsample, facts = slide.level_downsamples[self._level], dict(slide.properties)
        self.bands = options.pick_bands(COLOURS)
        self.set_size(self.levels[self._level], len(self.bands), np.dtype(np.uint8))
        self.band_names = tuple(COLOURS[band] for band in self.bands)
        self.format, self.files = f"{facts['openslide.vendor']} slide", (path, *_companions(path))
        tall, wide = (
            int(facts.get(f"openslide.level[{self._level}].tile-{side}", USUAL_TILE))
            for side in ("height", "width")
        )
        self.block_shape, self.storage = (tall, wide), f"tiles of {tall} x {wide}, by OpenSlide"
        across, down = (float(facts.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
        place = Georeference(pixel_size=(across, down), unit="µm") if across and down else None
        left, top = (int(facts.get(f"openslide.bounds-{axis}", 0)) for axis in "xy")
        place = replace(place or Georeference(), origin=(left, top))
        self.georeference = place.at_level(self.levels[0], self.shape[:2])
        self.cut()

    def decode(self, window: Window) -> Pixels:
        corner = round(window.left * self._downsample), round(window.top * self._downsample)
        with self._errors(), cache.handles.borrow((self.owner, 0), self._open) as slide:
            rgba = np.asarray(slide.read_region(corner, self._level, window.shape[::-1]))
        values, valid = rgba.transpose(2, 0, 1)[self.bands], rgba[:, :, 3] != 0
        return Pixels(values.transpose(1, 2, 0), None if valid.all() else valid)

    def _open(self) -> Any:
        import openslide

        slide = openslide.OpenSlide(self.path)
        slide.set_cache(openslide.OpenSlideCache(CACHE_BYTES))
        return slide

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            from openslide import OpenSlideError
        except ImportError as error:
            raise ImportError(
                f'reading {self.path} needs OpenSlide: pip install ".[slides]" in the checkout'
            ) from error
        try:
            yield
        except OpenSlideError as error:
            raise damaged(self.path, error) from error


def _companions(path: Path) -> list[Path]:
    """The files that hold a slide's pixels, where the one named is only its index."""
    suffix = path.suffix.lower()
    if suffix == ".mrxs":
        return sorted(path.with_suffix("").iterdir())
    if suffix in (".vms", ".vmu", ".dcm"):
        return sorted(file for file in path.parent.iterdir() if file.suffix.lower() in COMPANIONS)
    return []
