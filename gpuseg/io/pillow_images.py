"""A Pillow image, read as its file would be."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from gpuseg.base.arrays import Array

FORMATS = ("PNG", "JPEG", "MPO", "TIFF")
ONE_BAND = ("1", "L", "I", "F", "I;16", "I;16B", "I;16L", "I;16N")


def untouched_file(picture: Image.Image) -> Path | None:
    """The file that a picture came from, if the two are still the same.

    It holds what Pillow drops, such as nodata, georeferencing and 16-bit colour.
    """
    name = getattr(picture, "filename", "")
    if not name or picture.format not in FORMATS or getattr(picture, "n_frames", 1) > 1:
        return None
    with suppress(OSError), Image.open(name) as fresh:  # it may have been a temporary file
        if _contents(fresh) == _contents(picture):
            return Path(os.fsdecode(name))
    return None


def _contents(picture: Image.Image) -> tuple[object, ...]:
    pixels = picture.tobytes()
    return (
        pixels,
        picture.size,
        picture.mode,
        picture.getpalette(),
        picture.info.get("transparency"),
    )


def as_array(picture: Image.Image) -> Array:
    """The picture upright, as grey or RGB, and masked where it is wholly transparent."""
    picture = ImageOps.exif_transpose(picture) or picture
    if picture.mode in ONE_BAND:
        values, clear = np.asarray(picture), picture.info.get("transparency")
        return values if clear is None else np.ma.masked_equal(values, clear)
    if not picture.has_transparency_data:
        return np.asarray(picture.convert("RGB"))
    values = np.asarray(picture.convert("LA" if picture.mode in ("LA", "La") else "RGBA"))
    colours = values[:, :, :-1]
    return np.ma.masked_array(colours, np.broadcast_to(values[:, :, -1:] == 0, colours.shape))
