"""The formats that GDAL decodes."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from math import prod
from pathlib import Path

import numpy as np
import rasterio.windows
from rasterio.io import DatasetReader

from gpuseg.base import limits
from gpuseg.base.arrays import Array
from gpuseg.base.band_names import numbered
from gpuseg.base.sources import Pixels
from gpuseg.base.stacks import Axis, Stack
from gpuseg.base.windows import Window, probes
from gpuseg.io.georeference import Georeference
from gpuseg.io.nodata import is_nodata
from gpuseg.io.readers import cache, gdal
from gpuseg.io.readers.bands import Bands, BandTags, alpha_bands, holds_data
from gpuseg.io.readers.checksums import Checksums
from gpuseg.io.readers.chunked import ChunkedRaster
from gpuseg.io.readers.gdal import Dataset
from gpuseg.io.readers.raster import LOSSY_NODATA, ReadOptions, damaged

ORIENTATION = 274  # the tag's number, in EXIF and TIFF
LOSSY = ("JPEG", "WEBP")
ALPHA_PROBES = 5  # a side, where the usual probes find nothing but transparency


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
    checksums: Sequence[Checksums | None] = ()  # one for each page, or none
    mask_checksums: Sequence[Checksums] = ()
    caption_row: int | None = None  # where a caption bar starts, at level 0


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


def open_dataset(main: Dataset, format: str, options: ReadOptions) -> "EncodedRaster | Stack":
    """Open a file whose levels and bands GDAL knows."""
    levels = overviews(main)
    options.check_level(len(levels))
    layout = Layout(format, main, [levels[options.level][1]], tuple(shape for shape, _ in levels))
    with gdal.session(main.path), main.open() as dataset:
        count, dtypes, envi = dataset.count, dataset.dtypes, dataset.tags(ns="ENVI")
    if main.driver == "ENVI" and envi.get("file_compression", "0") == "0":  # GDAL would read 0s
        size = prod(levels[0][0]) * count * np.dtype(dtypes[0]).itemsize
        if main.path.stat().st_size < int(envi.get("header_offset", 0)) + size:
            raise damaged(main.path, "it ends before its pixels do")
    if options.plane_axis is not None and count > 1:
        return bands_as_planes(layout, options, (Axis("Z", count),))
    return EncodedRaster(layout, options)


def bands_as_planes(layout: Layout, options: ReadOptions, axes: tuple[Axis, ...]) -> Stack:
    """The stack of which each of a dataset's bands is a plane."""
    limits.check_planes(count := prod(axis.size for axis in axes))
    if options.plane_axis not in (None, 0, (0,), (0, 1)):
        raise ValueError(f"the planes of {layout.main.path} can only be its bands: axis 0")
    options.pick_bands([numbered(0)])
    planes = [EncodedRaster(layout, replace(options, bands=(n + 1,))) for n in range(count)]
    for plane in planes:
        plane.bands, plane.band_names = [0], (numbered(0),)
    return Stack(axes, planes)


def overviews(main: Dataset) -> list[tuple[tuple[int, int], Dataset]]:
    """The shape of each level that GDAL knows, finest first, and how to open it."""
    with gdal.session(main.path):
        with main.open() as dataset:
            found, count = [(dataset.shape, main)], len(dataset.overviews(1))
        for index in range(count):
            overview = replace(main, options={"overview_level": index})
            with overview.open() as dataset:
                found.append((dataset.shape, overview))
    return sorted(found, key=lambda pair: pair[0], reverse=True)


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
        self.slow = layout.main.driver == "JP2OpenJPEG"
        self._checksums, self._mask_checksums = layout.checksums, layout.mask_checksums
        with gdal.session(self.path):
            with layout.main.open() as dataset:
                place, tags = Georeference.of(dataset), BandTags.of(dataset)
                files = [*map(Path, dataset.files), *(page.path for page in layout.pages)]
            with layout.pages[0].open() as dataset:
                tags = tags if layout.pages[0].offset is None else BandTags.of(dataset)
                self._describe(dataset, tags, layout, options)
        self.files = tuple(dict.fromkeys([self.path, *files]))
        self._place(place, layout)
        self._caption_row = None
        if layout.caption_row is not None and not options.stored:
            self._caption_row = layout.caption_row * self.shape[0] // self.levels[0][0]
            self.invalid += (f"the caption bar, from row {self._caption_row}",)
        self.cut()

    def on_pages(
        self, pages: Sequence[Dataset], checksums: Sequence[Checksums | None]
    ) -> "EncodedRaster":
        """Another plane of the same stack."""
        other = copy(self)
        other._pages, other._checksums = pages, checksums
        other.files = tuple(dict.fromkeys([*self.files, *(page.path for page in pages)]))
        return other

    def _describe(
        self, dataset: DatasetReader, tags: BandTags, layout: Layout, options: ReadOptions
    ) -> None:
        self._count, pages = dataset.count, len(layout.pages)
        named = layout.channel_names and dataset.count == 1
        tags = tags._replace(names=layout.channel_names if named else [*tags.names] * pages)
        alphas = self._true_alphas(dataset, pages, options)
        self._bands = bands = Bands(dataset, tags, pages, alphas, options, layout.indexed)
        self.set_size(dataset.shape, len(bands.chosen), bands.stored)
        self.white = self.white and bands.white
        self.bands, self.band_names, self.invalid = bands.chosen, (*bands.names,), bands.invalid()
        self.colour, self.scaling = bands.colour, bands.scaling
        if bands.nodata and not bands.inverted:
            self.nodata = tuple(map(bands.nodata.get, bands.data))
        tall, wide = self.block_shape = dataset.block_shapes[0]
        if layout.pages[0].direct_until:
            self.block_shape = 1, wide
        words = [f"tiles of {tall} x {wide}" if wide < dataset.width else f"{tall}-row strips"]
        words = ["rows that decode in order"] if self.sequential else words
        if coding := dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION"):
            words.append(coding)
        self.plain = dataset.driver == "GTiff" and not coding
        self.lossy = any(name in (coding or dataset.driver) for name in LOSSY)
        if self.lossy and (bands.nodata or bands.key) and not (bands.has_mask or bands.alphas):
            self.notices += (LOSSY_NODATA,)
        words += ["palette"] * (bands.palette is not None) + ["white as 0"] * bands.inverted
        words += ["complex, read as magnitude"] * (bands.stored.kind == "c")
        self.storage = ", ".join(words)

    def _place(self, place: Georeference, layout: Layout) -> None:
        on_map = place.on_map
        if layout.pixel_size and not on_map:
            place = replace(place, pixel_size=layout.pixel_size, unit="µm")
        self.georeference = place.at_level(self.levels[0], self.shape[:2])
        if layout.orientation in range(2, 9) and on_map:
            self.notices += ("its orientation tag is not applied, as it is georeferenced",)
        elif layout.orientation in range(2, 9):
            self.orientation = layout.orientation

    def _true_alphas(self, dataset: DatasetReader, pages: int, options: ReadOptions) -> list[int]:
        """Many programs tag a TIFF's fourth band as alpha whatever it holds."""
        tagged = alpha_bands(dataset.colorinterp * pages)
        if dataset.driver != "GTiff" or pages > 1 or options.trust_alpha or options.stored:
            return tagged
        data = [band for band in tagged if holds_data(_sample(dataset, band))]
        self.alpha_is_data = bool(data)
        if data and options.bands is None:
            numbers = ", ".join(str(band + 1) for band in data)
            self.notices += (
                f"band {numbers} is tagged as alpha but holds data, such as near-infrared, "
                "and is read as that; choose bands to leave it out",
            )
        return [band for band in tagged if band not in data]

    def missing(self, windows: Sequence[Window]) -> list[Array]:
        found = []
        for patch in self.read_many(windows):
            found.append(~np.isfinite(patch.values))
            for band, nodata in enumerate(self.nodata):
                if nodata is not None:
                    found[-1][:, :, band] |= is_nodata(patch.values[:, :, band], nodata)
        return found

    def decoding(self) -> AbstractContextManager[object]:
        return gdal.configured()

    def decode(self, window: Window) -> Pixels:
        area = rasterio.windows.Window.from_slices(*window.slices)

        def read_mask() -> Array:
            mask = self._with_page(0, lambda dataset: dataset.read_masks(1, window=area))
            for checksums in self._mask_checksums:
                checksums.verify(window)
            return mask

        try:
            with gdal.session(self.path):
                pixels = self._bands.interpret(self._read(self._bands.needed, window), read_mask)
        except OSError:
            cache.handles.release(self.owner)  # GDAL would give a bad block again, with no warning
            raise
        if self.sequential and window.bottom == self.shape[0]:
            cache.handles.release(self.owner)  # a finished decoder may hold the whole image
        if self._caption_row is not None and window.bottom > self._caption_row:
            valid = np.ones(window.shape, bool) if pixels.valid is None else pixels.valid
            valid[max(0, self._caption_row - window.top) :] = False
            return Pixels(pixels.values, valid)
        return pixels

    def _read(self, bands: list[int], window: Window) -> Array:
        """Read stored bands (bands, h, w), which count from 0 through all the pages."""
        area = rasterio.windows.Window.from_slices(*window.slices)
        parts = []
        for page, group in groupby(bands, lambda band: band // self._count):
            indexes = [band % self._count + 1 for band in group]
            parts.append(self._with_page(page, partial(_read_bands, indexes, area)))
            if self._checksums and (checksums := self._checksums[page]):
                checksums.verify(window, [index - 1 for index in indexes], parts[-1])
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _with_page(self, page: int, read: Callable[..., Array]) -> Array:
        with cache.handles.borrow((self.owner, page), self._pages[page].open) as dataset:
            if (*dataset.shape, dataset.count) != (*self.shape[:2], self._count):
                raise damaged(self.path, "it has changed size since it was opened")
            return read(dataset)


def _read_bands(indexes: list[int], area: rasterio.windows.Window, dataset: DatasetReader) -> Array:
    """A VRT's bands may differ in type, and rasterio reads those only one by one."""
    if len({*dataset.dtypes}) == 1:
        return dataset.read(indexes, window=area)
    dtype = np.result_type(*dataset.dtypes)
    return np.stack([dataset.read(index, window=area) for index in indexes], dtype=dtype)


def _sample(dataset: DatasetReader, band: int) -> Array:
    """Values from all over one band, and from more places if the first are all 0."""
    for windows in (probes(dataset.shape), probes(dataset.shape, ALPHA_PROBES)):
        areas = (rasterio.windows.Window.from_slices(*window.slices) for window in windows)
        values = np.array([dataset.read(band + 1, window=area) for area in areas])
        if values.any():
            break
    return values
