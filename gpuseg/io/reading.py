"""Open a file: find its reader by its content, and apply the reading options."""

import os
import stat
import warnings
from collections.abc import Iterable
from functools import partial
from math import isnan
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from gpuseg.base import limits
from gpuseg.base.limits import whole_number
from gpuseg.base.notices import ImageNotice
from gpuseg.base.origin import files_of
from gpuseg.base.sources import MaskedSource, Source
from gpuseg.io.aligned_mask import aligned
from gpuseg.io.conversions import ColourCodes, Decibels, Scaled, WithNodata
from gpuseg.io.image import Image
from gpuseg.io.inputs import as_mask
from gpuseg.io.lengths import parse_pixel_size
from gpuseg.io.readers import encoded, slide
from gpuseg.io.readers.raster import LOSSY_NODATA, Raster, ReadOptions
from gpuseg.io.readers.raw import open_npy
from gpuseg.io.upright import Upright

PICTURES = {b"\x89PNG": "PNG", b"\xff\xd8\xff": "JPEG"}
TIFFS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
NPY = b"\x93NUMPY"
MOST = 2**31  # above any band, level or plane that a file can have


def open(
    path: str | os.PathLike[str],
    *,
    bands: Iterable[int | str] | None = None,
    nodata: float | None = None,
    level: int = 0,
    plane: int | None = None,
    mask: Any = None,
    log: bool = False,
    skip_glass: bool = False,
    channel_axis: int | None = None,
    raw: bool = False,
    pixel_size: str | None = None,
) -> Image:
    """Open a local PNG, JPEG, TIFF, .npy or slide file, without reading its pixels.

    Parameters
    ----------
    path : path
    bands : ints or names, optional
        Which bands to read, counted from 1. An alpha band that is named here is data.
    nodata : number, optional
        Pixels with this stored value in any band are invalid; in an 8-bit colour picture, in all
        bands. It replaces the file's own, so NaN turns that off.
    level : int
        The pyramid level; 0 is the finest.
    plane : int, optional
        Which plane of a stack or series, counted from 0. Needed if there are several.
    mask : array (H, W), path or opened file, optional
        False or 0 where pixels are to be ignored. A georeferenced one is aligned to the image.
    log : bool
        Read 10 log10 of the values, as radar needs. Values of 0 or less are invalid.
    skip_glass : bool
        Make the bare glass of a bright-field slide invalid.
    channel_axis : int, optional
        Which axis holds the channels, for a .npy file (the last if None) or a TIFF stack.
    raw : bool
        Read the stored numbers, without the file's scale and offset tags.
    pixel_size : str, optional
        The side of a pixel of level 0 with its unit, such as "25nm", in place of the file's own.

    Raises OSError for a missing or damaged file, and ValueError for options that do not suit it.
    """
    if nodata is not None and (isinstance(nodata, bool) or not isinstance(nodata, Real)):
        raise ValueError(f"nodata must be a number, not {nodata!r}")
    options = ReadOptions(
        _as_bands(bands),
        whole_number("level", level, 0, MOST) or 0,
        whole_number("plane", plane, 0, MOST),
        whole_number("channel_axis", channel_axis, -3, 2),
        nodata,
        bool(log),
        bool(skip_glass),
        bool(raw),
        None if pixel_size is None else parse_pixel_size(pixel_size),
    )
    image = _open(path, None if mask is None else as_mask(mask), options)
    for notice in image.notices:
        warnings.warn(f"{image.path.name}: {notice}", ImageNotice, stacklevel=2)
    return image


def open_labels(path: str | os.PathLike[str]) -> Image:
    """Open a label image or a mask as one band: a palette's indices, not its colours.

    In an 8-bit RGB file each colour is one label, and a grey keeps its value.
    """
    return _open(path, None, ReadOptions(stored=True, raw=True))


def _as_bands(bands: Iterable[int | str] | None) -> tuple[int | str, ...] | None:
    if bands is None:
        return None
    given = list(bands) if isinstance(bands, Iterable) and not isinstance(bands, str) else [bands]
    if not 0 < len(given) <= limits.MAX_BANDS or None in given:
        raise ValueError(f"bands must name from 1 to {limits.MAX_BANDS} bands, counted from 1")
    return tuple(
        b if isinstance(b, str) else whole_number("a band", b, 1, MOST) or 0 for b in given
    )


def _open_raster(name: str | os.PathLike[str], options: ReadOptions) -> Raster:
    if "://" in os.fspath(name) and not Path(name).exists():
        raise OSError("only local files can be read: download the image first")
    path = Path(name).absolute()  # so that it is found from any folder, and is never a URL
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(f"{path} is not a file")
    with path.open("rb") as file:
        start = file.read(len(NPY))
    if path.suffix.lower() in slide.SUFFIXES:
        return slide.SlideRaster(path, options)
    if start.startswith(TIFFS):
        from gpuseg.io.readers.tiff import open_tiff

        return open_tiff(path, options)
    if start == NPY:
        return open_npy(path, options)
    for signature, driver in PICTURES.items():
        if start.startswith(signature):
            return encoded.open_picture(path, driver, options)
    raise OSError(
        f"{path} is not a PNG, JPEG, TIFF, .npy or slide file"
        + (": convert it to a tiled TIFF" if start else ": it is empty")
    )


def _open(path: str | os.PathLike[str], mask: Source | None, options: ReadOptions) -> Image:
    raster = _open_raster(path, options)
    stored: Source = raster if raster.orientation == 1 else Upright(raster, raster.orientation)
    place = raster.georeference.transposed() if raster.orientation >= 5 else raster.georeference
    if options.pixel_size:
        place = place.with_pixel_size(*options.pixel_size)
    notices = raster.notices
    if options.nodata is not None:
        stored = WithNodata(stored, options.nodata, raster.colour)
        notices += (LOSSY_NODATA,) * (raster.lossy and not isnan(options.nodata))
    on_grid = mask and aligned(mask, place, stored.shape[:2])
    pixels = _converted(stored, raster, on_grid, options)
    return Image(
        raster,
        stored,
        pixels,
        on_grid,
        tuple(dict.fromkeys(files_of([raster, mask]))),
        place,
        _kept_by_a_model(raster, options),
        _in_words(raster, mask is not None, options),
        options,
        partial(_open, raster.path, mask),
        notices,
    )


def _converted(pixels: Source, raster: Raster, mask: Source | None, options: ReadOptions) -> Source:
    if options.stored:
        return _as_one_band(pixels, raster.path)
    if options.skip_glass:
        from gpuseg.io.glass import WithoutGlass

        pixels = WithoutGlass(pixels, raster.white)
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


def _in_words(raster: Raster, masked: bool, options: ReadOptions) -> dict[str, str]:
    invalid = [*raster.invalid, *([] if options.nodata is None else [f"nodata {options.nodata:g}"])]
    invalid += ["glass"] * options.skip_glass + ["0 in the mask"] * masked
    invalid += ["0 or less, which has no logarithm"] * options.log
    invalid += ["NaN or infinite"] * (raster.dtype.kind == "f")
    scaling = dict.fromkeys(() if options.raw else raster.scaling)
    return {
        "level": str(options.level) * (len(raster.levels) > 1),
        "plane": f"{options.plane} of 0 to {raster.planes - 1}" * (raster.planes > 1),
        "orientation": f"{raster.orientation}, turned upright" * (raster.orientation > 1),
        "scaled": ", ".join(f"x {scale:g} {offset:+g}" for scale, offset in scaling),
        "values": "10 log10 of those stored" * options.log,
        "invalid": "; ".join(invalid) or "no pixel",
    }
