"""Open a file: find its reader by its content, and apply the reading options."""

import os
import stat
import warnings
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from math import isnan
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from gpuseg.base import limits
from gpuseg.base.limits import whole_number
from gpuseg.base.notices import ImageNotice
from gpuseg.base.origin import files_of
from gpuseg.base.sources import MaskedSource, Source
from gpuseg.base.stacks import Stack, sizes
from gpuseg.io.array_stacks import PlaneAxis
from gpuseg.io.band_files import band_names
from gpuseg.io.conversions import ColourCodes, Decibels, Scaled, WithNodata
from gpuseg.io.destinations import PathLike, zarr_metadata
from gpuseg.io.image import Image, ImageStack
from gpuseg.io.inputs import as_layer
from gpuseg.io.lengths import parse_voxel_size
from gpuseg.io.masks import Masks
from gpuseg.io.readers import encoded, gdal, slide, virtual
from gpuseg.io.readers.band_stack import Part, open_parts
from gpuseg.io.readers.gdal import Dataset
from gpuseg.io.readers.raster import LOSSY_NODATA, Raster, ReadOptions
from gpuseg.io.readers.raw import open_npy
from gpuseg.io.readers.variables import open_variables
from gpuseg.io.upright import Upright

Files: TypeAlias = Path | tuple[Path, ...]  # one image, or its bands
NPY = b"\x93NUMPY"
ENVI_SUFFIXES = ("", ".img", ".dat", ".bsq", ".bil", ".bip", ".raw", ".bin")
MOST = 2**31  # above any band, level or plane that a file can have


def open(
    path: PathLike | Sequence[PathLike],
    *,
    bands: Iterable[int | str] | None = None,
    nodata: float | None = None,
    level: int = 0,
    plane: int | None = None,
    mask: Any = None,
    exclude: Any = None,
    log: bool = False,
    skip_glass: bool = False,
    channel_axis: int | None = None,
    plane_axis: PlaneAxis = None,
    raw: bool = False,
    pixel_size: str | None = None,
) -> Image | ImageStack:
    """Open a local image file, without reading its pixels. One with Z or T planes is a stack.

    Parameters
    ----------
    path : path, or a list of paths
        Several files are the bands of one image, on the finest of their grids.
    bands : ints or names, optional
        Which bands or variables to read, from 1. An alpha band that is named here is data.
    nodata : number, optional
        Pixels with this stored value in any band are invalid; in an 8-bit colour picture, in all
        bands. It replaces the file's own, so NaN turns that off.
    level : int
        The pyramid level; 0 is the finest.
    plane : int, optional
        Which plane of a stack or series, counted from 0.
    mask : array (H, W), path or opened file, optional
        False or 0 where pixels are to be ignored. A georeferenced one is aligned to the image,
        and a vector file gives the area to label.
    exclude : as `mask`, optional
        The opposite, such as a cloud mask: pixels are ignored where it is not 0.
    log : bool
        Read 10 log10 of the values, as radar needs. Values of 0 or less are invalid.
    skip_glass : bool
        Make the bare glass of a bright-field slide invalid.
    channel_axis : int, optional
        Which axis holds the channels, for a .npy file (the last if None) or a TIFF stack.
    plane_axis : int, optional
        Which axis holds the planes of a stack, where the file does not say.
    raw : bool
        Read the stored numbers, without the file's scale and offset tags.
    pixel_size : str, optional
        The side of a pixel of level 0 with its unit, such as "25nm", in place of the file's own.
        The distance between a stack's planes may follow, as in "0.5um,2um".

    Raises OSError for a missing or damaged file, and ValueError for options that do not suit it.
    """
    if nodata is not None and (isinstance(nodata, bool) or not isinstance(nodata, Real)):
        raise ValueError(f"nodata must be a number, not {nodata!r}")
    ndim = 3 if plane_axis is None else 3 + np.size(plane_axis)
    options = ReadOptions(
        _as_bands(bands),
        whole_number("level", level, 0, MOST) or 0,
        whole_number("plane", plane, 0, MOST),
        whole_number("channel_axis", channel_axis, -ndim, ndim - 1),
        plane_axis
        if isinstance(plane_axis, tuple)
        else whole_number("plane_axis", plane_axis, -4, 3),
        nodata,
        bool(log),
        bool(skip_glass),
        bool(raw),
        *(() if pixel_size is None else parse_voxel_size(pixel_size)),
    )
    files = _local(path) if isinstance(path, str | os.PathLike) else tuple(map(_local, path))
    found = _open_rasters(files, options)
    shape = found.shape[:-1]
    layers = (None if one is None else as_layer(one, shape, "the mask") for one in (mask, exclude))
    image = _open(files, Masks(*layers), options, found)
    for notice in image.notices:
        warnings.warn(f"{image.path.name}: {notice}", ImageNotice, stacklevel=2)
    return image


def open_labels(path: PathLike) -> Image | ImageStack:
    """Open a label image or a mask as one band: a palette's indices, not its colours.

    In an 8-bit RGB file each colour is one label, and a grey keeps its value.
    """
    return open_codes(path, 0)


def open_codes(path: PathLike, plane_axes: int) -> Image | ImageStack:
    """`open_labels` for a stack with `plane_axes`, along which a file's unnamed axes then lie."""
    options = ReadOptions(stored=True, raw=True)
    with suppress(ValueError) if plane_axes else nullcontext():
        return _open(_local(path), Masks(), options)
    return _open(_local(path), Masks(), replace(options, plane_axis=tuple(range(plane_axes))))


def _as_bands(bands: Iterable[int | str] | None) -> tuple[int | str, ...] | None:
    if bands is None:
        return None
    given = list(bands) if isinstance(bands, Iterable) and not isinstance(bands, str) else [bands]
    if not 0 < len(given) <= limits.MAX_BANDS or None in given:
        raise ValueError(f"bands must name from 1 to {limits.MAX_BANDS} bands, counted from 1")
    return tuple(
        b if isinstance(b, str) else whole_number("a band", b, 1, MOST) or 0 for b in given
    )


def _local(name: PathLike) -> Path:
    if "://" in os.fspath(name) and not Path(name).exists():
        raise OSError("only local files can be read: download the image first")
    return Path(name).absolute()  # so that it is found from any folder, and is never a URL


def open_raster(path: Path, options: ReadOptions) -> Raster | Stack:
    """Open a file with the reader for its content."""
    path = path.absolute()
    if zarr_metadata(path):
        from gpuseg.io.readers.ome_zarr import open_zarr

        return open_zarr(path, options)
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(f"{path} is not a file")
    with path.open("rb") as file:
        start = file.read(len(NPY))
    driver = gdal.driver_of(path)
    if path.suffix.lower() in slide.SUFFIXES:
        return slide.SlideRaster(path, options)
    if start == NPY:
        return open_npy(path, options)
    if driver == "GTiff":
        from gpuseg.io.readers.tiff import open_tiff

        return open_tiff(path, options)
    if driver in ("PNG", "JPEG"):
        return encoded.open_picture(path, driver, options)
    if driver == "JP2OpenJPEG":
        return encoded.open_dataset(Dataset(path, driver), "JPEG 2000", options)
    if driver in ("netCDF", "HDF5"):
        return open_variables(path, driver == "netCDF", options)
    if driver == "VRT":
        files = virtual.sources(path)
        found = encoded.open_dataset(Dataset(path, driver), driver, options)
        for raster in found.planes if isinstance(found, Stack) else [found]:
            raster.files = tuple(dict.fromkeys([*raster.files, *files]))
        return found
    if data := _envi_data(path, start):
        return encoded.open_dataset(Dataset(data, "ENVI"), "ENVI", options)
    raise OSError(
        f"{path} is not a PNG, JPEG, TIFF, JPEG 2000, ENVI, NetCDF, HDF5, VRT, .npy or slide file"
        + (": convert it to a tiled TIFF" if start else ": it is empty")
    )


def _envi_data(path: Path, start: bytes) -> Path | None:
    """The file with the pixels, given that or its header."""
    if start.startswith(b"ENVI") and path.suffix.lower() == ".hdr":
        names = (Path(f"{path.with_suffix('')}{suffix}") for suffix in ENVI_SUFFIXES)
        return next(filter(Path.is_file, names), None)
    headers = (f"{name}.{end}" for name in (path, path.with_suffix("")) for end in ("hdr", "HDR"))
    return path if any(Path(header).is_file() for header in headers) else None


def _open_rasters(files: Files, options: ReadOptions) -> Raster | Stack:
    if isinstance(files, Path):
        found = open_raster(files, options)
    elif not 0 < len(files) <= limits.MAX_BANDS:
        raise ValueError(f"an image is made of 1 to {limits.MAX_BANDS} files, not {len(files)}")
    else:
        names = zip(files, band_names(files), strict=True)
        found = open_parts([Part(f.name, n, partial(open_raster, f)) for f, n in names], options)
    if isinstance(found, Raster):
        options.check_plane(found.planes)
        return found
    if options.plane is None:
        return found
    options.check_plane(len(found.planes))
    found.planes[options.plane].planes = len(found.planes)
    return found.planes[options.plane]


def _open(
    files: Files, masks: Masks, options: ReadOptions, found: Raster | Stack | None = None
) -> Any:
    found = found or _open_rasters(files, options)
    axes, rasters = (found.axes, found.planes) if isinstance(found, Stack) else ((), [found])
    first, reopen = rasters[0], partial(_open, files, masks)
    place, shape = first.georeference, first.shape[:2]
    if first.orientation >= 5:
        place, shape = place.transposed(), shape[::-1]
    if options.pixel_size:
        place = place.with_pixel_size(*options.pixel_size)
    if options.plane_step:
        axes = tuple(a._replace(step=options.plane_step) if a.name == "Z" else a for a in axes)
    images = []
    for index, mask in enumerate(masks.on_planes(place, (*sizes(axes), *shape), len(rasters))):
        raster, notices = rasters[index], first.notices
        stored = raster if raster.orientation == 1 else Upright(raster, raster.orientation)
        if options.nodata is not None:
            stored = WithNodata(stored, options.nodata, raster.colour)
            notices += (LOSSY_NODATA,) * (raster.lossy and not isnan(options.nodata))
        images.append(
            Image(
                raster,
                stored,
                _converted(stored, raster, mask, options),
                masks,
                tuple(files_of([raster, mask])),
                place,
                _kept_by_a_model(raster, options),
                _in_words(raster, masks, options),
                replace(options, plane=index) if axes else options,
                reopen,
                notices,
            )
        )
    return ImageStack(axes, images) if axes else images[0]


def _converted(pixels: Source, raster: Raster, mask: Source | None, options: ReadOptions) -> Source:
    if options.stored:
        return _as_one_band(pixels, raster.path)
    if options.skip_glass:
        from gpuseg.io.glass import WithoutGlass

        pixels = WithoutGlass(pixels, raster.white, not options.glass_rim)
    if raster.scaling and not options.raw:
        pixels = Scaled(pixels, raster.scaling)
    if mask is not None:
        pixels = MaskedSource(pixels, mask)
    return Decibels(pixels) if options.log else pixels


def _as_one_band(pixels: Source, path: Path) -> Source:
    if pixels.shape[2] == 3 and pixels.dtype == np.uint8:
        return ColourCodes(pixels)
    if pixels.shape[2] != 1:
        raise ValueError(f"labels and masks have one band, but {path} has {pixels.shape[2]}")
    return pixels


def _kept_by_a_model(raster: Raster, options: ReadOptions) -> dict[str, Any]:
    # An alpha band that holds data here must be read as data in the next file too.
    bands = [band + 1 for band in raster.bands] if options.bands or raster.alpha_is_data else []
    reading = {"bands": bands, "level": options.level, "log": options.log}
    reading |= {"skip_glass": options.skip_glass, "raw": options.raw and not options.stored}
    return {name: value for name, value in reading.items() if value}


def _in_words(raster: Raster, masks: Masks, options: ReadOptions) -> dict[str, str]:
    invalid = [*raster.invalid, *([] if options.nodata is None else [f"nodata {options.nodata:g}"])]
    invalid += ["glass"] * options.skip_glass + ["0 in the mask"] * bool(masks.keep)
    invalid += ["what is excluded"] * bool(masks.exclude)
    invalid += ["0 or less, which has no logarithm"] * options.log
    invalid += ["NaN or infinite"] * (raster.dtype.kind == "f")
    scaling = dict.fromkeys(() if options.raw else raster.scaling)
    return {
        "level": str(options.level) * (len(raster.levels) > 1),
        "plane": f"{options.plane} of 0 to {raster.planes - 1}"
        * (options.plane is not None and raster.planes > 1),
        "orientation": f"{raster.orientation}, turned upright" * (raster.orientation > 1),
        "scaled": ", ".join(f"x {scale:g} {offset:+g}" for scale, offset in scaling),
        "values": "10 log10 of those stored" * options.log,
        "invalid": "; ".join(invalid) or "no pixel",
    }
