"""Labels on their way to a file: compressed blocks on disk, which TIFF takes as they are."""

import tempfile
import threading
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from gpuseg.base.arrays import Array
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.windows import Window, cover

BLOCK = 512  # the usual tile of a cloud-optimised GeoTIFF


class TileStore(Source):
    """A one-band raster that is written once, in windows of any size, and then read.

    Its file has no name, so nothing is left behind however the process ends.
    """

    def __init__(
        self, shape: tuple[int, int], dtype: DTypeLike, folder: Path, pyramid: bool = False
    ) -> None:
        self.shape, self.dtype = (*shape, 1), np.dtype(dtype).newbyteorder("<")
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed by `close`)
        self._lock = threading.Lock()
        grid = (-(-shape[0] // BLOCK), -(-shape[1] // BLOCK))
        self._offsets = np.zeros(grid, np.int64)
        self.sizes = np.zeros(grid, np.int64)  # of the compressed blocks
        self._unfinished: dict[Window, tuple[Array, int]] = {}
        half = (-(-shape[0] // 2), -(-shape[1] // 2))
        self._coarser = (
            TileStore(half, dtype, folder, True) if pyramid and max(shape) > BLOCK else None
        )

    @property
    def levels(self) -> list["TileStore"]:
        """This raster, and each one that holds every second row and column of the one before."""
        return [self, *(self._coarser.levels if self._coarser else [])]

    def fill(self, tiles: Iterable[tuple[Window, Array]]) -> None:
        """Store tiles that cover the raster exactly."""
        for window, values in tiles:
            self._put(window, values)
        if self._unfinished or not self.sizes.all():
            raise ValueError("the tiles of labels do not cover the image exactly once")

    def read(self, window: Window) -> Pixels:
        values = np.empty(window.shape, self.dtype)
        for block, part in self._overlaps(window):
            values[part.within(window).slices] = self._unpack(block)[part.within(block).slices]
        return Pixels(values[:, :, None], None)

    def blocks(self) -> Iterator[tuple[Window, Array]]:
        """The values, block by block and row by row."""
        for block in cover(self.shape[:2], BLOCK):
            yield block, self._unpack(block)[block.within(block).slices]

    def rows(self) -> Iterator[Array]:
        """The values, in bands of whole rows."""
        for window in cover(self.shape[:2], BLOCK, self.shape[1]):
            yield self.read(window).values[:, :, 0]

    def packed(self) -> Iterator[bytes]:
        """The blocks row by row, each padded to BLOCK x BLOCK and deflated."""
        return map(self._fetch, cover(self.shape[:2], BLOCK))

    def close(self) -> None:
        """Give the disk space back. Buffered bytes are dropped, as they may not fit."""
        for level in self.levels:
            level._file.raw.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _overlaps(self, window: Window) -> Iterator[tuple[Window, Window]]:
        """Each block that a window meets, and the pixels that they share."""
        for top in range(window.top // BLOCK * BLOCK, window.bottom, BLOCK):
            for left in range(window.left // BLOCK * BLOCK, window.right, BLOCK):
                block = Window(top, left, top + 1, left + 1).grown(0, BLOCK, self.shape[:2])
                start = max(top, window.top), max(left, window.left)
                end = min(block.bottom, window.bottom), min(block.right, window.right)
                yield block, Window(*start, *end)

    def _put(self, window: Window, values: Array) -> None:
        for block, part in self._overlaps(window):
            padded, missing = self._unfinished.pop(block, None) or (
                np.zeros((BLOCK, BLOCK), self.dtype),
                block.shape[0] * block.shape[1],
            )
            padded[part.within(block).slices] = values[part.within(window).slices]
            missing -= part.shape[0] * part.shape[1]
            if missing:
                self._unfinished[block] = padded, missing
            else:
                self._store(block, padded)

    def _store(self, block: Window, padded: Array) -> None:
        first = padded[0, 0]
        flat = first == padded[-1, -1] and (padded == first).all()
        data = _deflate_flat(int(first), self.dtype) if flat else _deflate(padded)
        place = block.top // BLOCK, block.left // BLOCK
        self._offsets[place], self.sizes[place] = self._file.tell(), len(data)
        self._file.write(data)
        if self._coarser:
            half = Window(*(-(-edge // 2) for edge in block))
            self._coarser._put(half, padded[::2, ::2])

    def _fetch(self, block: Window) -> bytes:
        place = block.top // BLOCK, block.left // BLOCK
        with self._lock:
            self._file.seek(self._offsets[place])
            return self._file.read(self.sizes[place])

    def _unpack(self, block: Window) -> Array:
        data = zlib.decompress(self._fetch(block), bufsize=BLOCK * BLOCK * self.dtype.itemsize)
        return np.frombuffer(data, self.dtype).reshape(BLOCK, BLOCK)


def deflater(itemsize: int = 1) -> "zlib._Compress":
    """A zlib stream. Labels are runs of one byte, and seeking only those is faster and smaller."""
    return zlib.compressobj(1, strategy=zlib.Z_RLE if itemsize == 1 else zlib.Z_DEFAULT_STRATEGY)


def _deflate(values: Array) -> bytes:
    stream = deflater(values.itemsize)
    return stream.compress(values.data) + stream.flush()


@lru_cache(256)
def _deflate_flat(value: int, dtype: np.dtype) -> bytes:
    return _deflate(np.full((BLOCK, BLOCK), value, dtype))
