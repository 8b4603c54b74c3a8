"""The checksums of a TIFF's deflated blocks. GDAL stops when a block is full, and skips them."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from tifffile import COMPRESSION, PLANARCONFIG, PREDICTOR, TiffFrame, TiffPage

from gpuseg.base.arrays import Array
from gpuseg.base.windows import Window
from gpuseg.io.readers.raster import damaged

DEFLATE = (COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
CHECKSUM_BYTES = 4
READ_BYTES = 1 << 16  # at a time; they inflate to 1032 times as much at most


class Checksums:
    """One page's blocks, each of which is checked the first time that it is read."""

    def __init__(self, path: Path, page: TiffPage | TiffFrame) -> None:
        key = page.keyframe
        self.path, self._byte_order = path, page.parent.byteorder
        self._predictor, self._tiled = key.predictor, key.is_tiled
        whole = (key.imagelength, key.imagewidth)
        self.block = (
            (key.tilelength, key.tilewidth) if key.is_tiled else (key.rowsperstrip, whole[1])
        )
        planes = key.samplesperpixel if key.planarconfig == PLANARCONFIG.SEPARATE else 1
        self._samples = key.samplesperpixel // planes  # of a pixel, in one block
        grid = (planes, -(-whole[0] // self.block[0]), -(-whole[1] // self.block[1]))
        try:
            self._offsets = np.array(page.dataoffsets, np.int64).reshape(grid)
            self._sizes = np.array(page.databytecounts, np.int64).reshape(grid)
        except (ValueError, OverflowError) as error:
            raise damaged(path, "its list of blocks does not fit its size") from error
        self._sound = (self._offsets == 0) & (self._sizes == 0)  # a sparse file leaves these out

    def verify(
        self, window: Window, bands: Sequence[int] = (0,), decoded: Array | None = None
    ) -> None:
        """Raise OSError if a block that holds these bands of a window is damaged.

        A block whose checksum is that of the `decoded` values (bands, h, w) need not be inflated.
        """
        (tall, wide), (top, left, bottom, right) = self.block, window
        rows, columns = (top // tall, -(-bottom // tall)), (left // wide, -(-right // wide))
        planes = {0: decoded if list(bands) == list(range(self._samples)) else None}
        if len(self._sound) > 1:
            planes = {
                b: None if decoded is None else decoded[n : n + 1] for n, b in enumerate(bands)
            }
        with self.path.open("rb", buffering=0) as file:
            for plane, values in planes.items():
                doubted = ~self._sound[plane, slice(*rows), slice(*columns)]
                for row, column in (
                    np.argwhere(doubted) + np.array([rows[0], columns[0]])
                ).tolist():
                    place, y, x = (plane, row, column), row * tall - top, column * wide - left
                    offset, size = int(self._offsets[place]), int(self._sizes[place])
                    file.seek(max(0, offset + size - CHECKSUM_BYTES))
                    if (
                        values is None
                        or min(y, x) < 0
                        or file.read(CHECKSUM_BYTES)
                        != self._checksum(values[:, y : y + tall, x : x + wide])
                    ):
                        self._inflate(file, offset, size)
                    self._sound[place] = True

    def _checksum(self, values: Array) -> bytes | None:
        """What a block ends with if it holds these values (samples, h, w), padded with 0."""
        if self._predictor not in (PREDICTOR.NONE, PREDICTOR.HORIZONTAL) or values.itemsize > 8:
            return None
        samples, tall, wide = values.shape
        words = values.view(f"u{values.itemsize}")
        shape = (*(self.block if self._tiled else (tall, wide)), samples)
        block = np.zeros(shape, words.dtype)
        for sample, plane in enumerate(words):
            block[:tall, :wide, sample] = plane
        if self._predictor == PREDICTOR.HORIZONTAL:
            block[:, 1:] = block[:, 1:] - block[:, :-1]
        stored = block.astype(block.dtype.newbyteorder(self._byte_order), copy=False)
        return zlib.adler32(stored.data).to_bytes(CHECKSUM_BYTES)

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
