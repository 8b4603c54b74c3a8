"""The tag by which a label file says what model and settings made it."""

import re
from pathlib import Path

import numpy as np

from gpuseg.io.destinations import zarr_tags
from gpuseg.io.outputs import has_suffix

TAG = "GPUSEG_FINGERPRINT"
IN_TEXT = re.compile(rf'{TAG}(?:"[^>]*>| = )(\w+)')  # GDAL's metadata, OME's or ImageJ's


def read(path: Path) -> str | None:
    """A label file's fingerprint: "" if gpuseg wrote it without one, None for any other file."""
    from PIL.PngImagePlugin import PngImageFile  # now, as most commands replace no file
    from tifffile import TiffFile

    if (tags := zarr_tags(path)) is not None:
        return tags.get(TAG, "")
    try:
        if has_suffix(path, ".npy"):
            labels = np.load(path, mmap_mode="r")
            with path.open("rb") as file:
                file.seek(labels.offset + labels.nbytes)
                return str(np.load(file))
        if has_suffix(path, ".png"):
            with PngImageFile(path) as picture:
                return picture.info.get(TAG, "") if "GPUSEG_VERSION" in picture.info else None
        with TiffFile(path) as tiff:
            text = f"{tiff.pages.first.description}{tiff.pages.first.tags.valueof('GDAL_METADATA')}"
            text += (tiff.imagej_metadata or {}).get("Info", "")
    except Exception:  # a foreign or damaged file fails in many ways
        return None
    found = IN_TEXT.search(text)
    return found[1] if found else "" if "GPUSEG_VERSION" in text else None
