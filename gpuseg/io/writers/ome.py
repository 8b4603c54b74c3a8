"""Pyramidal OME-TIFF, for QuPath, napari and Fiji."""

import uuid
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
import tifffile

from gpuseg.io.georeference import Georeference
from gpuseg.io.tile_store import BLOCK, TileStore
from gpuseg.palette import PALETTE

UNITS = {"µm": "µm", "metre": "m", "foot": "ft"}  # OME's symbols for the lengths that it knows
NODATA = (tifffile.TIFF.TAGS["GDAL_NODATA"], "s", 0, "0", False)


def write(
    file: BinaryIO, raster: TileStore, reference: Georeference, settings: Mapping[str, str]
) -> None:
    """Write a raster with its pyramid, its pixel size, and the settings as an annotation."""
    metadata: dict[str, Any] = {"axes": "YX", "MapAnnotation": dict(settings)}
    metadata["UUID"] = uuid.uuid4().urn  # tifffile's own holds the machine's network address
    if reference.pixel_size and reference.unit in UNITS:
        for axis, size in zip("XY", reference.pixel_size, strict=True):
            metadata[f"PhysicalSize{axis}"] = size
            metadata[f"PhysicalSize{axis}Unit"] = UNITS[reference.unit]
    colours = PALETTE.T.astype(np.uint16) * 257 if raster.dtype == np.uint8 else None
    levels = raster.levels
    first = {"subifds": len(levels) - 1, "metadata": metadata}
    with tifffile.TiffWriter(file, bigtiff=True, byteorder="<", ome=True) as tiff:
        for level in levels:
            tiff.write(
                level.packed(),
                shape=level.shape[:2],
                dtype=level.dtype,
                tile=(BLOCK, BLOCK),
                compression="zlib",
                photometric="minisblack" if colours is None else "palette",
                colormap=colours,
                extratags=[NODATA],
                **(first if level is raster else {"subfiletype": 1, "metadata": None}),
            )
