"""Labels on their way to a file: compressed blocks on disk, which TIFF takes as they are."""

import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
from numpy.typing import DTypeLike

from gpuseg.base.arrays import Array
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.threads import cpu_workers, ordered_map
from gpuseg.base.windows import Window, cover
from gpuseg.io.block_file import BlockFile

BLOCK = 512  # the usual tile of a cloud-optimised GeoTIFF
BATCH = 4  # blocks that a thread deflates at a time


class TileStore(Source):
    """A one-band raster that is written once, in windows of any size, and then read."""

    def __init__(
        self, shape: tuple[int, int], dtype: DTypeLike, file: BlockFile, pyramid: bool = False
    ) -> None:
        self.shape, self.dtype, self._file = (*shape, 1), np.dtype(dtype).newbyteorder("<"), file
        grid = (-(-shape[0] // BLOCK), -(-shape[1] // BLOCK))
        self._offsets = np.zeros(grid, np.int64)
        self.sizes = np.zeros(grid, np.int64)  # of the compressed blocks
        self._unfinished: dict[Window, tuple[Array, int]] = {}
        half = (-(-shape[0] // 2), -(-shape[1] // 2))
        self._coarser = (
            TileStore(half, dtype, file, True) if pyramid and max(shape) > BLOCK else None
        )

    @property
    def levels(self) -> list["TileStore"]:
        """This raster, and each one that holds every second row and column of the one before."""
        return [self, *(self._coarser.levels if self._coarser else [])]

    def fill(self, tiles: Iterable[tuple[Window, Array]]) -> None:
        """Store tiles that cover the raster exactly. Their blocks are deflated on every core."""
        blocks = (block for window, values in tiles for block in self._finished(window, values))
        batches = iter(lambda: list(islice(blocks, BATCH)), [])
        workers = min(cpu_workers(), -(-self.sizes.size // BATCH))
        for batch in ordered_map(_deflated, batches, workers):
            for level, block, data in batch:
                place = block.top // BLOCK, block.left // BLOCK
                level._offsets[place], level.sizes[place] = self._file.append(data), len(data)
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

    def _overlaps(self, window: Window) -> Iterator[tuple[Window, Window]]:
        """Each block that a window meets, and the pixels that they share."""
        for top in range(window.top // BLOCK * BLOCK, window.bottom, BLOCK):
            for left in range(window.left // BLOCK * BLOCK, window.right, BLOCK):
                block = Window(top, left, top + 1, left + 1).grown(0, BLOCK, self.shape[:2])
                start = max(top, window.top), max(left, window.left)
                end = min(block.bottom, window.bottom), min(block.right, window.right)
                yield block, Window(*start, *end)

    def _finished(
        self, window: Window, values: Array
    ) -> Iterator[tuple["TileStore", Window, Array]]:
        """Put a tile into its blocks, and yield those of any level that it completes."""
        for block, part in self._overlaps(window):
            padded, missing = self._unfinished.pop(block, None) or (
                np.zeros((BLOCK, BLOCK), self.dtype),
                block.shape[0] * block.shape[1],
            )
            padded[part.within(block).slices] = values[part.within(window).slices]
            missing -= part.shape[0] * part.shape[1]
            if missing:
                self._unfinished[block] = padded, missing
                continue
            yield self, block, padded
            if self._coarser:
                half = Window(*(-(-edge // 2) for edge in block))
                yield from self._coarser._finished(half, padded[::2, ::2])

    def _fetch(self, block: Window) -> bytes:
        place = block.top // BLOCK, block.left // BLOCK
        return self._file.fetch(self._offsets[place], self.sizes[place])

    def _unpack(self, block: Window) -> Array:
        data = zlib.decompress(self._fetch(block), bufsize=BLOCK * BLOCK * self.dtype.itemsize)
        return np.frombuffer(data, self.dtype).reshape(BLOCK, BLOCK)


def deflater(itemsize: int = 1) -> "zlib._Compress":
    """A zlib stream. Labels are runs of one byte, and seeking only those is faster and smaller."""
    return zlib.compressobj(1, strategy=zlib.Z_RLE if itemsize == 1 else zlib.Z_DEFAULT_STRATEGY)


def deflate(values: Array) -> bytes:
    """Compress contiguous values."""
    stream = deflater(values.itemsize)
    return stream.compress(values.data) + stream.flush()


def _deflated(
    blocks: list[tuple[TileStore, Window, Array]],
) -> list[tuple[TileStore, Window, bytes]]:
    found = []
    for level, block, padded in blocks:
        first = padded[0, 0]
        flat = first == padded[-1, -1] and (padded == first).all()
        data = _deflate_flat(int(first), padded.dtype) if flat else deflate(padded)
        found.append((level, block, data))
    return found


@lru_cache(256)
def _deflate_flat(value: int, dtype: np.dtype) -> bytes:
    return deflate(np.full((BLOCK, BLOCK), value, dtype))
