"""The checksums of a TIFF's deflated blocks. GDAL stops when a block is full, and skips them."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from tifffile import COMPRESSION, PLANARCONFIG, TiffFrame, TiffPage

from gpuseg.base.windows import Window
from gpuseg.io.readers.raster import damaged

DEFLATE = (COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
READ_BYTES = 1 << 16  # at a time; they inflate to 1032 times as much at most


class Checksums:
    """One page's blocks, each of which is checked the first time that it is read."""

    def __init__(self, path: Path, page: TiffPage | TiffFrame) -> None:
        key = page.keyframe
        self.path = path
        tiled, whole = key.is_tiled, (key.imagelength, key.imagewidth)
        self.block = (key.tilelength, key.tilewidth) if tiled else (key.rowsperstrip, whole[1])
        planes = key.samplesperpixel if key.planarconfig == PLANARCONFIG.SEPARATE else 1
        grid = (planes, -(-whole[0] // self.block[0]), -(-whole[1] // self.block[1]))
        try:
            self._offsets = np.array(page.dataoffsets, np.int64).reshape(grid)
            self._sizes = np.array(page.databytecounts, np.int64).reshape(grid)
        except (ValueError, OverflowError) as error:
            raise damaged(path, "its list of blocks does not fit its size") from error
        self._sound = (self._offsets == 0) & (self._sizes == 0)  # a sparse file leaves these out

    def verify(self, window: Window, bands: Sequence[int] = (0,)) -> None:
        """Raise OSError if a block that holds these bands of a window is damaged."""
        (tall, wide), (top, left, bottom, right) = self.block, window
        rows, columns = (top // tall, -(-bottom // tall)), (left // wide, -(-right // wide))
        with self.path.open("rb", buffering=0) as file:
            for plane in bands if len(self._sound) > 1 else (0,):
                doubted = ~self._sound[plane, slice(*rows), slice(*columns)]
                for row, column in np.argwhere(doubted) + np.array([rows[0], columns[0]]):
                    place = plane, row, column
                    self._inflate(file, int(self._offsets[place]), int(self._sizes[place]))
                    self._sound[place] = True

    def _inflate(self, file: BinaryIO, offset: int, size: int) -> None:
        stream = zlib.decompressobj()
        file.seek(offset)
        try:
            while not stream.eof and (data := file.read(min(size, READ_BYTES))):
                stream.decompress(data)
                size -= len(data)
        except zlib.error as error:
            raise damaged(self.path, f"the block at byte {offset:,}: {error}") from error
        if not stream.eof:
            raise damaged(self.path, f"the block at byte {offset:,} has no end")


def checksums_of(path: Path, page: TiffPage | TiffFrame) -> Checksums | None:
    """A page's checksums, if its compression has any."""
    return Checksums(path, page) if page.keyframe.compression in DEFLATE else None
