"""PNG, JPEG and TIFF, which GDAL decodes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import rasterio.windows
from rasterio.io import DatasetReader

from gpuseg.base.arrays import Array
from gpuseg.base.sources import Pixels
from gpuseg.base.windows import Window, probes
from gpuseg.io.georeference import Georeference
from gpuseg.io.readers import cache, gdal
from gpuseg.io.readers.bands import Bands
from gpuseg.io.readers.chunked import ChunkedRaster
from gpuseg.io.readers.gdal import Dataset
from gpuseg.io.readers.raster import ReadOptions, damaged

ORIENTATION = 274  # the tag's number, in EXIF and TIFF
PARTLY_CLEAR = 0.5  # an alpha band with more than this share between its extremes looks like data


@dataclass(frozen=True)
class Layout:
    """Where in a file the selected plane and level are, and what only its container knows."""

    format: str
    main: Dataset  # the whole file, which has the georeferencing and knows the sidecars
    pages: Sequence[Dataset]  # whose bands, side by side, are the image's
    levels: tuple[tuple[int, int], ...]
    planes: int = 1
    channel_names: Sequence[str] = ()  # one for each page, or none
    pixel_size: tuple[float, float] | None = None  # at level 0, in micrometres
    orientation: int = 1
    indexed: bool = True  # whether a palette holds the colours, or is just how to show intensities
    one_strip: bool = False  # compressed as a whole, so that rows decode only in order


def open_picture(path: Path, driver: str, options: ReadOptions) -> "EncodedRaster":
    """Open a PNG or a JPEG."""
    options.check_level(1)
    options.check_plane(1)
    main = Dataset(path, driver)
    with gdal.session(path), main.open() as dataset:
        levels, turn = (dataset.shape,), dataset.tags().get("EXIF_Orientation", "")
    orientation = int(turn) if turn.isdigit() else _png_orientation(path) if driver == "PNG" else 1
    layout = Layout(driver, main, [main], levels, orientation=orientation, one_strip=True)
    return EncodedRaster(layout, options)


def _png_orientation(path: Path) -> int:
    """GDAL does not read a PNG's EXIF. Metadata that Pillow cannot read is as good as none."""
    from PIL import Image, PngImagePlugin

    exif = Image.Exif()
    with suppress(OSError, SyntaxError, ValueError), PngImagePlugin.PngImageFile(path) as picture:
        exif.load(picture.info.get("exif", b""))
    return exif.get(ORIENTATION, 1)


class EncodedRaster(ChunkedRaster):
    def __init__(self, layout: Layout, options: ReadOptions) -> None:
        self.path, self.format, self._pages = layout.main.path, layout.format, layout.pages
        self.levels, self.planes, self.sequential = layout.levels, layout.planes, layout.one_strip
        with gdal.session(self.path):
            with layout.main.open() as dataset:
                place = Georeference.of(dataset)
                files = [*map(Path, dataset.files), *(page.path for page in layout.pages)]
            with layout.pages[0].open() as dataset:
                self._describe(dataset, layout, options)
        self.files = tuple(dict.fromkeys([self.path, *files]))
        self._place(place, layout)
        self.cut()
        if layout.main.driver == "GTiff":
            self.notices += self._doubt_alpha()

    def _describe(self, dataset: DatasetReader, layout: Layout, options: ReadOptions) -> None:
        self._count = dataset.count
        self._bands = bands = Bands(dataset, len(layout.pages), options, layout.indexed)
        self.set_size(dataset.shape, len(bands.chosen), bands.stored)
        self.white = self.white and bands.white
        self.band_names, self.invalid = tuple(bands.names), bands.invalid()
        if layout.channel_names and dataset.count == 1:
            given = (layout.channel_names[band] for band in bands.chosen)
            self.band_names = tuple(a or b for a, b in zip(given, bands.names, strict=True))
        tall, wide = self.block_shape = dataset.block_shapes[0]
        if layout.pages[0].direct_until:
            self.block_shape = 1, wide
        words = [f"tiles of {tall} x {wide}" if wide < dataset.width else f"{tall}-row strips"]
        words = ["rows that decode in order"] if self.sequential else words
        if coding := dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION"):
            words.append(coding)
        words += ["palette"] * (bands.palette is not None) + ["white as 0"] * bands.inverted
        words += ["complex, read as magnitude"] * (bands.stored.kind == "c")
        self.storage = ", ".join(words)

    def _place(self, place: Georeference, layout: Layout) -> None:
        on_map = place.transform or place.gcps or place.rpcs
        if layout.pixel_size and not on_map:
            place = replace(place, pixel_size=layout.pixel_size, unit="µm")
        self.georeference = place.at_level(self.levels[0], self.shape[:2])
        if layout.orientation in range(2, 9) and on_map:
            self.notices += ("its orientation tag is not applied, as it is georeferenced",)
        elif layout.orientation in range(2, 9):
            self.orientation = layout.orientation

    def _doubt_alpha(self) -> tuple[str, ...]:
        """Many programs tag a fourth band as alpha whatever it holds."""
        for band in self._bands.alphas:
            with gdal.session(self.path):
                alpha = np.array([self._read([band], window) for window in probes(self.shape)])
            self.close()
            if np.mean((alpha > 0) & (alpha < alpha.max())) > PARTLY_CLEAR:
                every = ",".join(str(b + 1) for b in sorted({*self._bands.data, band}))
                return (
                    f"band {band + 1} is tagged as alpha but looks like data, such as "
                    "near-infrared. It is used only to hide the pixels where it is 0; "
                    f"to use it as data, choose bands {every}",
                )
        return ()

    def decode(self, window: Window) -> Pixels:
        area = rasterio.windows.Window.from_slices(*window.slices)

        def read_mask() -> Array:
            return self._with_page(0, lambda dataset: dataset.read_masks(1, window=area))

        try:
            with gdal.session(self.path):
                pixels = self._bands.interpret(self._read(self._bands.needed, window), read_mask)
        except OSError:
            cache.handles.release(self.owner)  # GDAL would give a bad block again, with no warning
            raise
        if self.sequential and window.bottom == self.shape[0]:
            cache.handles.release(self.owner)  # a finished decoder may hold the whole image
        return pixels

    def _read(self, bands: list[int], window: Window) -> Array:
        """Read stored bands (bands, h, w), which count from 0 through all the pages."""
        area = rasterio.windows.Window.from_slices(*window.slices)
        parts = []
        for page, group in groupby(bands, lambda band: band // self._count):
            indexes = [band % self._count + 1 for band in group]
            parts.append(self._with_page(page, lambda d, i=indexes: d.read(i, window=area)))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _with_page(self, page: int, read: Callable[..., Array]) -> Array:
        with cache.handles.borrow((self.owner, page), self._pages[page].open) as dataset:
            if (*dataset.shape, dataset.count) != (*self.shape[:2], self._count):
                raise damaged(self.path, "it has changed size since it was opened")
            return read(dataset)
