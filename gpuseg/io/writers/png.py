"""Palette PNG, a band of rows at a time: imaging libraries want the whole picture at once."""

import struct
import zlib
from typing import BinaryIO

import numpy as np

from gpuseg.io.tile_store import TileStore, deflater
from gpuseg.io.writers.description import Description
from gpuseg.palette import PALETTE

MAX_SIDE = 1_000_000  # libpng, which most readers use, refuses more
SIGNATURE = b"\x89PNG\r\n\x1a\n"
DEPTH, GREY, INDEXED = 8, 0, 3


def write(file: BinaryIO, raster: TileStore, about: Description) -> None:
    """Write 8-bit labels, with label 0 transparent and the settings as text."""

    def chunk(kind: bytes, data: bytes) -> None:
        check = zlib.crc32(data, zlib.crc32(kind))
        file.write(struct.pack(">I4s", len(data), kind) + data + struct.pack(">I", check))

    file.write(SIGNATURE)
    kind = INDEXED if about.classes else GREY
    chunk(b"IHDR", struct.pack(">IIBB3x", raster.shape[1], raster.shape[0], DEPTH, kind))
    if about.classes:
        chunk(b"PLTE", PALETTE.tobytes())
    chunk(b"tRNS", b"\0" if about.classes else b"\0\0")
    for name, text in about.tags.items():
        chunk(b"tEXt", f"{name}\0{text}".encode("ascii"))
    stream = deflater()
    for rows in raster.rows():
        if data := stream.compress(np.pad(rows, ((0, 0), (1, 0))).data):  # 0 means no filter
            chunk(b"IDAT", data)
    chunk(b"IDAT", stream.flush())
    chunk(b"IEND", b"")
