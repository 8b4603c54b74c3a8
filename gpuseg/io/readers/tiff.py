"""Which pages of a TIFF are channels, planes and levels. tifffile says, and others decode."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np
from tifffile import TiffFile, TiffFileError, TiffFrame, TiffPage, TiffPageSeries

from gpuseg.base import limits
from gpuseg.base.stacks import Axis, Stack
from gpuseg.io.georeference import Georeference
from gpuseg.io.readers import gdal, tiff_metadata
from gpuseg.io.readers.checksums import Checksums, checksums_of
from gpuseg.io.readers.decoder_warnings import decoder_warnings
from gpuseg.io.readers.encoded import ORIENTATION, EncodedRaster, Layout, bands_as_planes, overviews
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
UNNAMED = "QI"  # tifffile's letters for an axis that the file says nothing of
SIDE_PICTURES = ("label", "macro", "thumbnail", "overview", "label image", "macro image")


def open_tiff(path: Path, options: ReadOptions) -> Raster | Stack:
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
        letters = _axes(series, options)
        axes = _plane_axes(tiff, series, letters) if options.plane is None else ()
        others = range(1, planes if axes else 0)
        if series.is_truncated or letters.replace("S", "")[-2:] != "YX":
            rasters = [_open_raw(tiff, series, n, planes, options) for n in (plane, *others)]
            return Stack(axes, rasters) if axes else rasters[0]
        layout = replace(_layout(path, tiff, series, plane, options), planes=planes)
        pages = [_datasets(path, series.levels[options.level], letters, n) for n in others]
        if options.plane_axis is not None and planes == 1 and first.samplesperpixel > 1:
            return bands_as_planes(layout, options, (Axis("Z", first.samplesperpixel),))
    raster = EncodedRaster(layout, options)
    return Stack(axes, [raster, *(raster.on_pages(*one) for one in pages)]) if axes else raster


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
    """The series' axes, with `channel_axis` and `plane_axis` applied to those of plain pages."""
    axes = list(series.axes)
    if options.plane_axis is not None:
        places = np.ravel(options.plane_axis) % series.ndim
        for place, letter in zip(places, "TZ"[-len(places) :], strict=True):
            axes[place] = letter if axes[place] in UNNAMED else axes[place]
    if options.channel_axis is None or {*axes} & {"C", "S"}:
        return "".join(axes)
    if series.ndim == 3:
        axes = ["Y", "X"]
        axes.insert(options.channel_axis % 3, "C")
    elif axes[options.channel_axis % series.ndim] in UNNAMED:
        axes[options.channel_axis % series.ndim] = "C"
    return "".join(axes)


def _plane_axes(tiff: TiffFile, series: TiffPageSeries, letters: str) -> tuple[Axis, ...]:
    pairs = zip(letters, series.shape, strict=True)
    found = [(letter, size) for letter, size in pairs if letter in "TZ" and size > 1]
    limits.check_planes(prod(size for _, size in found))
    return tuple(Axis(a, size, tiff_metadata.plane_step(tiff, series, a)) for a, size in found)


def _pick_plane(
    scenes: list[TiffPageSeries], options: ReadOptions
) -> tuple[TiffPageSeries, int, int]:
    """Planes count through all scenes. Return the scene, the plane in it, and the total."""
    counts = [
        prod(n for axis, n in zip(_axes(s, options), s.shape, strict=True) if axis not in "YXCS")
        for s in scenes
    ]
    total, first = sum(counts), scenes[0]
    named = len(scenes) == 1 and {*_axes(first, options)} <= {*"TZYXCS"}
    if total > 1 and options.plane is None and not named:
        held = f"{len(scenes)} images" if len(scenes) > 1 else f"{first.axes} {first.shape}"
        advice = f"choose a plane from 0 to {total - 1}"
        if len(scenes) == 1 and first.axes[0] in UNNAMED:
            advice += (
                ", pass --plane-axis 0 (plane_axis=0) for a stack, or give the channel axis: "
                "0 for (bands, H, W), -1 for (H, W, bands)"
            )
        raise ValueError(f"the file holds {total} planes ({held}): {advice}")
    options.check_plane(total)
    index = int(np.searchsorted(np.cumsum(counts), options.plane or 0, "right"))
    return scenes[index], (options.plane or 0) - sum(counts[:index]), total


def _layout(
    path: Path, tiff: TiffFile, series: TiffPageSeries, plane: int, options: ReadOptions
) -> Layout:
    main, key = Dataset(path, "GTiff"), series.keyframe
    known = []
    if len(series) == 1 and key.offset == tiff.pages.first.offset and series.kind != "svs":
        known = overviews(main)
    if len(known) >= len(series.levels):  # GDAL then finds each level's mask and nodata too
        levels = tuple(shape for shape, _ in known)
        options.check_level(len(levels))
        pages = [known[options.level][1]]
        checksums = [checksums_of(path, key)]
        if options.level:
            checksums = [*_checksums_by_shape(path, tiff, levels[options.level], mask=False)[:1]]
    else:
        levels = tuple((s.keyframe.imagelength, s.keyframe.imagewidth) for s in series.levels)
        options.check_level(len(levels))
        level = series.levels[options.level]
        pages, checksums = _datasets(path, level, _axes(series, options), plane)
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


def _datasets(
    path: Path, level: TiffPageSeries, axes: str, plane: int
) -> tuple[list[Dataset], list[Checksums | None]]:
    """How to open each of a plane's pages, and their checksums."""
    pages = [(_home(path, page.parent), page) for page in _pages(path, level, axes, plane)]
    datasets = [Dataset(home, "GTiff", page.offset) for home, page in pages]
    return datasets, [checksums_of(home, page) for home, page in pages]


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
