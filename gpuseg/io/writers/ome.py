"""Pyramidal OME-TIFF, for QuPath, napari and Fiji."""

import uuid
from collections.abc import Sequence
from typing import Any, BinaryIO

import tifffile

from gpuseg.base.stacks import sizes
from gpuseg.io.tile_store import BLOCK, TileStore
from gpuseg.io.writers.description import Description

UNITS = {"µm": "µm", "metre": "m", "foot": "ft"}  # OME's symbols for the lengths that it knows
STEPS = {"Z": "PhysicalSizeZ", "T": "TimeIncrement"}  # in OME's default units, which are ours
NODATA = (tifffile.TIFF.TAGS["GDAL_NODATA"], "s", 0, "0", False)


def write(file: BinaryIO, planes: Sequence[TileStore], about: Description) -> None:
    """Write each plane with its pyramid, the voxel size, and the settings as an annotation."""
    reference, letters = about.reference, "".join(axis.name for axis in about.axes)
    metadata: dict[str, Any] = {"axes": f"{letters}YX", "MapAnnotation": dict(about.tags)}
    metadata |= {STEPS[axis.name]: axis.step for axis in about.axes if axis.step}
    metadata["UUID"] = uuid.uuid4().urn  # tifffile's own holds the machine's network address
    if reference.pixel_size and reference.unit in UNITS:
        for axis, size in zip("XY", reference.pixel_size, strict=True):
            metadata[f"PhysicalSize{axis}"] = size
            metadata[f"PhysicalSize{axis}Unit"] = UNITS[reference.unit]
    levels = list(zip(*(plane.levels for plane in planes), strict=True))
    first = {"subifds": len(levels) - 1, "metadata": metadata}
    with tifffile.TiffWriter(file, bigtiff=True, byteorder="<", ome=True) as tiff:
        for level in levels:
            tiff.write(
                (block for plane in level for block in plane.packed()),
                shape=(*sizes(about.axes), *level[0].shape[:2]),
                dtype=level[0].dtype,
                tile=(BLOCK, BLOCK),
                compression="zlib",
                photometric="palette" if about.classes else "minisblack",
                colormap=about.colormap,
                extratags=[NODATA],
                **(first if level is levels[0] else {"subfiletype": 1, "metadata": None}),
            )
