"""Which pages of a TIFF are channels, planes and levels. tifffile says, and others decode."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np
from tifffile import TiffFile, TiffFileError, TiffFrame, TiffPage, TiffPageSeries

from gpuseg.base import limits
from gpuseg.io.georeference import Georeference
from gpuseg.io.readers import gdal, tiff_metadata
from gpuseg.io.readers.checksums import Checksums, checksums_of
from gpuseg.io.readers.decoder_warnings import decoder_warnings
from gpuseg.io.readers.encoded import ORIENTATION, EncodedRaster, Layout
from gpuseg.io.readers.gdal import Dataset
from gpuseg.io.readers.raster import Raster, ReadOptions, damaged
from gpuseg.io.readers.raw import RawRaster, StoredArray
from gpuseg.io.readers.slide import SlideRaster

FORMATS = {"ome": "OME-TIFF", "imagej": "ImageJ TIFF", "svs": "Aperio slide", "qpi": "QPTIFF"}
VENDORS = ("ndpi", "scn", "bif", "philips")  # whose tiles only OpenSlide places rightly
JPEG_2000 = (33003, 33004, 33005, 34712)
# What tifffile logs of a damaged file, at levels that differ between its versions.
DAMAGE = ("invalid page offset", "invalid offset", "invalid value offset", "corrupted")
DIRECT_COLOURS = (1, 2)  # min-is-black and RGB, which GDAL can read without its blocks
SIDE_PICTURES = ("label", "macro", "thumbnail", "overview", "label image", "macro image")


def open_tiff(path: Path, options: ReadOptions) -> Raster:
    """Open a TIFF with the reader that suits it."""
    if not options.level:  # before tifffile, which takes seconds to list millions of tiles
        with suppress(OSError), gdal.session(path), Dataset(path, "GTiff").open() as dataset:
            limits.check_size(dataset.height, dataset.width, 1)
    with _parsed(path) as tiff:
        first = tiff.pages.first
        if first.compression in JPEG_2000 or any(getattr(tiff, f"is_{v}") for v in VENDORS):
            return SlideRaster(path, options)
        scenes = [series for series in tiff.series if _is_scene(series)] or tiff.series[:1]
        series, plane, planes = _pick_plane(scenes, options)
        axes = _axes(series, options)
        if series.is_truncated or axes.replace("S", "")[-2:] != "YX":
            return _open_raw(tiff, series, plane, planes, options)
        layout = _layout(path, tiff, series, plane, options)
    return EncodedRaster(replace(layout, planes=planes), options)


@contextmanager
def _parsed(path: Path, **flags: bool) -> Iterator[TiffFile]:
    """tifffile logs damage and goes on with the pages it has, which would be another image."""
    with decoder_warnings("tifffile", DAMAGE) as problems, ExitStack() as stack:
        try:
            tiff = stack.enter_context(TiffFile(path, **flags))
            problems += [] if tiff.series else ["it holds no image"]
        except Exception as error:  # a damaged header fails in many ways
            raise damaged(path, error) from error
        if problems and not flags and all("shaped" in problem for problem in problems):
            # Programs that edit a file leave tifffile's own note of its shape out of date.
            tiff = stack.enter_context(_parsed(path, is_shaped=False))
        elif problems:
            raise damaged(path, problems[0])
        try:
            yield tiff
        except TiffFileError as error:  # most pages are parsed only when they are wanted
            raise damaged(path, error) from error


def _is_scene(series: TiffPageSeries) -> bool:
    page = series.keyframe
    return not (page.is_mask or page.is_reduced or series.name.lower() in SIDE_PICTURES)


def _axes(series: TiffPageSeries, options: ReadOptions) -> str:
    """The series' axes, with `channel_axis` applied if it is a stack of plain pages."""
    if options.channel_axis is None or series.ndim != 3 or {*series.axes} & {"C", "S"}:
        return series.axes
    axes = ["Y", "X"]
    axes.insert(options.channel_axis % 3, "C")
    return "".join(axes)


def _pick_plane(
    scenes: list[TiffPageSeries], options: ReadOptions
) -> tuple[TiffPageSeries, int, int]:
    """Planes count through all scenes. Return the scene, the plane in it, and the total."""
    counts = [
        prod(n for axis, n in zip(_axes(s, options), s.shape, strict=True) if axis not in "YXCS")
        for s in scenes
    ]
    total, first = sum(counts), scenes[0]
    if total > 1 and options.plane is None:
        held = f"{len(scenes)} images" if len(scenes) > 1 else f"{first.axes} {first.shape}"
        advice = f"choose a plane from 0 to {total - 1}"
        if len(scenes) == 1 and first.ndim == 3 and first.axes[0] in "QI":
            advice += ", or give the channel axis: 0 for (bands, H, W), -1 for (H, W, bands)"
        raise ValueError(f"the file holds {total} planes ({held}): {advice}")
    options.check_plane(total)
    index = int(np.searchsorted(np.cumsum(counts), options.plane or 0, "right"))
    return scenes[index], (options.plane or 0) - sum(counts[:index]), total


def _layout(
    path: Path, tiff: TiffFile, series: TiffPageSeries, plane: int, options: ReadOptions
) -> Layout:
    main, key = Dataset(path, "GTiff"), series.keyframe
    overviews = []
    if len(series) == 1 and key.offset == tiff.pages.first.offset and series.kind != "svs":
        overviews = _overviews(main)
    if len(overviews) >= len(series.levels):  # GDAL then finds each level's mask and nodata too
        levels = tuple(shape for shape, _ in overviews)
        options.check_level(len(levels))
        pages = [overviews[options.level][1]]
        checksums = [checksums_of(path, key)]
        if options.level:
            checksums = [*_checksums_by_shape(path, tiff, levels[options.level], mask=False)[:1]]
    else:
        levels = tuple((s.keyframe.imagelength, s.keyframe.imagewidth) for s in series.levels)
        options.check_level(len(levels))
        parsed = _pages(path, series.levels[options.level], _axes(series, options), plane)
        pages = [Dataset(_home(path, page.parent), "GTiff", page.offset) for page in parsed]
        checksums = [checksums_of(_home(path, page.parent), page) for page in parsed]
    if len(series) == 1 and not options.level and _has_a_strip_for_each_band(key):
        pages = [replace(pages[0], direct_until=key.dataoffsets[0] + key.nbytes)]
    names = tiff_metadata.channel_names(tiff, series)
    name = "GeoTIFF" if tiff.is_geotiff else "BigTIFF" if tiff.is_bigtiff else "TIFF"
    return Layout(
        FORMATS.get(series.kind, name),
        main,
        pages,
        levels,
        channel_names=names if len(names) == len(pages) else (),
        pixel_size=tiff_metadata.pixel_size(tiff, series),
        orientation=int(key.tags.valueof(ORIENTATION, 1)),
        indexed=len(pages) == 1 and series.kind not in ("imagej", "ome"),
        one_strip=key.compression != 1 and not key.is_tiled and key.rowsperstrip >= levels[0][0],
        checksums=checksums,
        mask_checksums=_checksums_by_shape(path, tiff, levels[options.level], mask=True),
        caption_row=tiff_metadata.caption_row(tiff),
    )


def _checksums_by_shape(
    path: Path, tiff: TiffFile, shape: tuple[int, int], mask: bool
) -> list[Checksums]:
    """Those of a level's overviews or masks, in the file or beside it."""
    found: list[Checksums | None] = []

    def search(home: Path, file: TiffFile, wanted: Callable[[TiffPage], bool]) -> None:
        for level in (level for series in file.series for level in series.levels):
            page = level.keyframe
            if (page.imagelength, page.imagewidth) == shape and wanted(page):
                found.append(checksums_of(home, page))

    search(path, tiff, lambda page: page.is_mask == mask)
    for ending in (".msk", ".msk.ovr") if mask else (".ovr",):
        if (sidecar := Path(f"{path}{ending}")).exists():
            with _parsed(sidecar) as file:
                search(sidecar, file, lambda page: mask or not page.is_mask)
    return [checksums for checksums in found if checksums]


def _has_a_strip_for_each_band(page: TiffPage) -> bool:
    """As tifffile writes (bands, H, W), uncompressed. GDAL's blocks would be whole bands."""
    plain = (
        page.is_contiguous
        and page.predictor == 1
        and not page.is_tiled
        and page.photometric in DIRECT_COLOURS
    )
    return plain and page.axes == "SYX" and page.rowsperstrip >= page.imagelength


def _overviews(main: Dataset) -> list[tuple[tuple[int, int], Dataset]]:
    """The shape of each level that GDAL knows, finest first, and how to open it."""
    with gdal.session(main.path):
        with main.open() as dataset:
            found, count = [(dataset.shape, main)], len(dataset.overviews(1))
        for index in range(count):
            overview = replace(main, options={"overview_level": index})
            with overview.open() as dataset:
                found.append((dataset.shape, overview))
    return sorted(found, key=lambda pair: pair[0], reverse=True)


def _pages(path: Path, level: TiffPageSeries, axes: str, plane: int) -> list[TiffPage | TiffFrame]:
    """The page of each channel in one plane."""
    outer = list(zip(axes, level.shape, strict=True))
    outer = outer[: len(outer) - level.keyframe.ndim]
    numbers = np.arange(prod(n for _, n in outer)).reshape([n for _, n in outer])
    channels = [index for index, (axis, _) in enumerate(outer) if axis in "CS"]
    numbers = np.moveaxis(numbers, channels, range(-len(channels), 0))
    numbers = numbers.reshape(-1, prod(outer[index][1] for index in channels))
    pages = [level[number] if number < len(level) else None for number in numbers[plane].tolist()]
    found = [page for page in pages if page is not None]
    if len(found) < len(pages):
        raise damaged(path, "some of its pages, or the files that hold them, are missing")
    return found


def _home(path: Path, part: TiffFile) -> Path:
    """The file that holds a page: an OME-TIFF may keep some in files beside it."""
    home = Path(part.filehandle.path)
    return path if home.samefile(path) else home


def _open_raw(
    tiff: TiffFile, series: TiffPageSeries, plane: int, planes: int, options: ReadOptions
) -> Raster:
    """Pages that are not pictures of the image, or ImageJ's one page for a stack past 4 GB."""
    path, axes = Path(tiff.filehandle.path), _axes(series, options)
    inner = axes.lstrip("".join({*axes} - {*"YXCS"}))
    if series.dataoffset is None or len(inner) > 3 or {*inner} - {*"YXCS"}:
        raise ValueError(
            f"the file's pages are not pictures of the image (axes {axes}, shape {series.shape}): "
            "write it again with tifffile's planarconfig='contig', or uncompressed"
        )
    dtype, shape = series.dtype.newbyteorder(tiff.byteorder), series.shape[-len(inner) :]
    offset = series.dataoffset + plane * prod(shape) * dtype.itemsize
    axis = inner.replace("S", "C").find("C")
    name = FORMATS.get(series.kind, "TIFF")
    raster = RawRaster(name, StoredArray(path, dtype, offset, shape), axis, options)
    raster.planes = planes
    if size := tiff_metadata.pixel_size(tiff, series):
        raster.georeference = Georeference(pixel_size=size, unit="µm")
    return raster
