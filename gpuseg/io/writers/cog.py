"""Cloud-optimised GeoTIFF: GDAL encodes the tags, and the tile store's blocks are its tiles.

GDAL's own COG driver decodes and encodes every pixel again after the last tile is labelled, which
takes several times as long as all the rest of writing, and cannot be interrupted.
"""

import io
import struct
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import tifffile
from tifffile import COMPRESSION, DATATYPE, TIFF

from gpuseg.base.arrays import Array
from gpuseg.io.georeference import Georeference
from gpuseg.io.tile_store import BLOCK, TileStore
from gpuseg.io.writers.description import Description
from gpuseg.io.writers.gdal_encoding import one_pixel
from gpuseg.palette import PALETTE

CLASSIC_BYTES = (1 << 32) - (1 << 26)  # of tiles; the rest of 4 GiB is ample for the directories
STRIP_TAGS = {"StripOffsets", "RowsPerStrip", "StripByteCounts"}
SAMPLE_TAGS = {"BitsPerSample", "PhotometricInterpretation", "SamplesPerPixel", "SampleFormat"}
OVERVIEW_TAGS = SAMPLE_TAGS | {"PlanarConfiguration", "ColorMap", "GDAL_NODATA"}
# GDAL's note, straight after the header, by which readers know the layout without checking it.
LAYOUT = (
    b"LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
    b"BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n "
)
LEADER = TRAILER = 4


class Tag(NamedTuple):
    kind: int
    length: int
    value: bytes


def write(file: BinaryIO, raster: TileStore, about: Description) -> bytes:
    """Write a raster with its pyramid.

    Returns the `.aux.xml` sidecar of a CRS or control points that TIFF cannot hold, else nothing.
    """
    tags, sidecar = _encode_tags(raster.dtype, about)
    levels = raster.levels
    big = sum(int(level.sizes.sum()) for level in levels) > CLASSIC_BYTES
    head = _head(levels, tags, big, first_tile=0)
    file.write(_head(levels, tags, big, first_tile=len(head)))
    for level in reversed(levels):
        for tile in level.packed():
            file.write(len(tile).to_bytes(LEADER, "little") + tile + tile[-TRAILER:])
    return sidecar


def _encode_tags(dtype: np.dtype, about: Description) -> tuple[dict[str, Tag], bytes]:
    """The tags and the sidecar of a one-pixel GeoTIFF. None of those kept depends on its size."""

    def describe(dataset: Any) -> None:
        dataset.update_tags(**about.tags, **_resolution(about.reference))
        if about.classes:
            dataset.write_colormap(1, dict(enumerate(map(tuple, PALETTE.tolist()))))

    profile = {"driver": "GTiff", "endianness": "little", "dtype": dtype.name, "nodata": 0}
    content, sidecar = one_pixel(about.reference, describe, **profile)
    with tifffile.TiffFile(io.BytesIO(content)) as parsed:
        return {
            tag.name: Tag(tag.dtype, tag.count, content[tag.valueoffset :][: tag.valuebytecount])
            for tag in parsed.pages.first.tags
            if tag.name not in STRIP_TAGS
        }, sidecar


def _resolution(reference: Georeference) -> dict[str, float]:
    """A micrograph's pixel size, as pixels per centimetre."""
    if not reference.pixel_size or reference.unit != "µm":
        return {}
    across, down = (1e4 / size for size in reference.pixel_size)
    unit = tifffile.RESUNIT.CENTIMETER.value
    return {
        "TIFFTAG_XRESOLUTION": across,
        "TIFFTAG_YRESOLUTION": down,
        "TIFFTAG_RESOLUTIONUNIT": unit,
    }


def _head(levels: list[TileStore], tags: dict[str, Tag], big: bool, first_tile: int) -> bytes:
    """All that comes before the tiles: the header, each level's directory, and the long values."""
    word, count = ("Q", "Q") if big else ("I", "H")
    width = struct.calcsize(word)
    note = b"GDAL_STRUCTURAL_METADATA_SIZE=%06d bytes\n" % len(LAYOUT) + LAYOUT
    note += bytes(len(note) % 2)
    magic = struct.pack("<2sHHH", b"II", 43, 8, 0) if big else struct.pack("<2sH", b"II", 42)
    head = bytearray(magic + struct.pack(f"<{word}", len(magic) + width + len(note)) + note)
    directories = _directories(levels, tags, big, first_tile)
    sizes = [struct.calcsize(count) + len(d) * (4 + 2 * width) + width for d in directories]
    first_value, values = len(head) + sum(sizes), bytearray()
    for directory in directories:
        head += struct.pack(f"<{count}", len(directory))
        for code, (kind, length, value) in sorted(directory.items()):
            if len(value) > width:
                values += bytes(len(values) % 2)
                offset = struct.pack(f"<{word}", first_value + len(values))
                values, value = values + value, offset
            head += struct.pack(f"<HH{word}{width}s", code, kind, length, value)
        head += struct.pack(f"<{word}", 0 if directory is directories[-1] else len(head) + width)
    return bytes(head + values)


def _directories(
    levels: list[TileStore], tags: dict[str, Tag], big: bool, first_tile: int
) -> list[dict[int, Tag]]:
    """Each level's tags by code, for tiles that are stored from the coarsest level on."""
    directories: list[dict[int, Tag]] = []
    for level in reversed(levels):
        overview, sizes = level is not levels[0], level.sizes.ravel()
        ends = first_tile + np.cumsum(LEADER + sizes + TRAILER)
        own = {name: tag for name, tag in tags.items() if name in OVERVIEW_TAGS or not overview}
        own |= {
            "NewSubfileType": _numbers(overview),
            "ImageLength": _numbers(level.shape[0]),
            "ImageWidth": _numbers(level.shape[1]),
            "Compression": _numbers(COMPRESSION.ADOBE_DEFLATE, DATATYPE.SHORT),
            "TileWidth": _numbers(BLOCK),
            "TileLength": _numbers(BLOCK),
            "TileOffsets": _numbers(
                ends - TRAILER - sizes, DATATYPE.LONG8 if big else DATATYPE.LONG
            ),
            "TileByteCounts": _numbers(sizes),
        }
        directories.insert(0, {TIFF.TAGS[name]: tag for name, tag in own.items()})
        first_tile = int(ends[-1])
    return directories


def _numbers(values: int | Array, kind: int = DATATYPE.LONG) -> Tag:
    array = np.asarray(values).astype(f"<{TIFF.DATA_FORMATS[kind][-1]}")
    return Tag(kind, array.size, array.tobytes())
