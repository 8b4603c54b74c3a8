"""Open a file: find its reader by its content, and apply the reading options."""

import os
import stat
import warnings
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from gpuseg.base import limits
from gpuseg.base.limits import whole_number
from gpuseg.base.origin import files_of
from gpuseg.base.sources import MaskedSource, Source
from gpuseg.io.conversions import ColourCodes, Decibels, WithNodata
from gpuseg.io.image import Image
from gpuseg.io.inputs import as_source
from gpuseg.io.readers import encoded, raw, slide
from gpuseg.io.readers.raster import Raster, ReadOptions
from gpuseg.io.upright import Upright

PICTURES = {b"\x89PNG": "PNG", b"\xff\xd8\xff": "JPEG"}
TIFFS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
NPY = b"\x93NUMPY"
MOST = 2**31  # above any band, level or plane that a file can have


class ImageNotice(UserWarning):
    """A file may not have been understood as its owner meant."""


def open(
    path: str | os.PathLike[str],
    *,
    bands: Iterable[int] | None = None,
    nodata: float | None = None,
    level: int = 0,
    plane: int | None = None,
    mask: Any = None,
    log: bool = False,
    skip_glass: bool = False,
    channel_axis: int | None = None,
) -> Image:
    """Open a local PNG, JPEG, TIFF, .npy or slide file, without reading its pixels.

    Parameters
    ----------
    path : path
    bands : ints, optional
        Which bands to read, counted from 1. An alpha band that is named here is data.
    nodata : number, optional
        Pixels with this value in any band are invalid. It replaces the file's own, so NaN turns
        that off.
    level : int
        The pyramid level; 0 is the finest.
    plane : int, optional
        Which plane of a stack or series, counted from 0. Needed if there are several.
    mask : array (H, W), path or opened file, optional
        False or 0 where pixels are to be ignored.
    log : bool
        Read 10 log10 of the values, as radar needs. Values of 0 or less are invalid.
    skip_glass : bool
        Make the bare glass of a bright-field slide invalid.
    channel_axis : int, optional
        Which axis holds the channels, for a .npy file (the last if None) or a TIFF stack.

    Raises OSError for a missing or damaged file, and ValueError for options that do not suit it.
    """
    if nodata is not None and (isinstance(nodata, bool) or not isinstance(nodata, Real)):
        raise ValueError(f"nodata must be a number, not {nodata!r}")
    options = ReadOptions(
        _as_bands(bands),
        whole_number("level", level, 0, MOST) or 0,
        whole_number("plane", plane, 0, MOST),
        whole_number("channel_axis", channel_axis, -3, 2),
        own_nodata=nodata is None,
    )
    raster = _open_raster(path, options)
    pixels, invalid = _upright(raster), list(raster.invalid)
    if nodata is not None:
        pixels = WithNodata(pixels, nodata)
        invalid.append(f"nodata {nodata:g}")
    if skip_glass:
        from gpuseg.io.glass import WithoutGlass

        pixels = WithoutGlass(pixels, raster.white)
        invalid.append("glass")
    if isinstance(mask, str | os.PathLike):
        mask = open_labels(mask)
    if mask is not None:
        pixels = as_source(pixels, mask)
        mask = pixels.mask if isinstance(pixels, MaskedSource) else None
        invalid.append("0 in the mask")
    if log:
        pixels = Decibels(pixels)
        invalid.append("0 or less, which has no logarithm")
    for notice in raster.notices:
        warnings.warn(f"{raster.path.name}: {notice}", ImageNotice, stacklevel=2)
    return _image(raster, pixels, mask, options, invalid, bool(log), bool(skip_glass))


def open_labels(path: str | os.PathLike[str]) -> Image:
    """Open a label image or a mask as one band: a palette's indices, not its colours.

    In an 8-bit RGB file each colour is one label, and a grey keeps its value.
    """
    options = ReadOptions(stored=True)
    raster = _open_raster(path, options)
    pixels = _upright(raster)
    if pixels.shape[2] == 3 and pixels.dtype == np.uint8:
        pixels = ColourCodes(pixels)
    if pixels.shape[2] != 1:
        raise ValueError(f"labels and masks have one band, but {raster.path} has {pixels.shape[2]}")
    return _image(raster, pixels, None, options, list(raster.invalid))


def _as_bands(bands: Iterable[int] | None) -> tuple[int, ...] | None:
    if bands is None:
        return None
    given = list(bands) if isinstance(bands, Iterable) else [bands]
    if not 0 < len(given) <= limits.MAX_BANDS or None in given:
        raise ValueError(f"bands must name from 1 to {limits.MAX_BANDS} bands, counted from 1")
    return tuple(whole_number("a band", band, 1, MOST) or 0 for band in given)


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
        return raw.open_npy(path, options)
    for signature, driver in PICTURES.items():
        if start.startswith(signature):
            return encoded.open_picture(path, driver, options)
    raise OSError(
        f"{path} is not a PNG, JPEG, TIFF, .npy or slide file"
        + (": convert it to a tiled TIFF" if start else ": it is empty")
    )


def _upright(raster: Raster) -> Source:
    return raster if raster.orientation == 1 else Upright(raster, raster.orientation)


def _image(
    raster: Raster,
    pixels: Source,
    mask: Source | None,
    options: ReadOptions,
    invalid: list[str],
    log: bool = False,
    skip_glass: bool = False,
) -> Image:
    place = raster.georeference.transposed() if raster.orientation >= 5 else raster.georeference
    reading = {"bands": list(options.bands or ()), "level": options.level}
    reading |= {"log": log, "skip_glass": skip_glass}
    invalid += ["NaN or infinite"] * (raster.dtype.kind == "f")
    choices = {
        "level": str(options.level) * (len(raster.levels) > 1),
        "plane": f"{options.plane} of 0 to {raster.planes - 1}" * (raster.planes > 1),
        "orientation": f"{raster.orientation}, turned upright" * (raster.orientation > 1),
        "values": "10 log10 of those stored" * log,
        "invalid": "; ".join(invalid) or "no pixel",
    }
    files = tuple(dict.fromkeys(files_of([raster, mask])))
    given = {name: value for name, value in reading.items() if value}
    return Image(raster, pixels, mask, files, place, given, choices)
