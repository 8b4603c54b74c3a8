"""Windows of an encoded image, put together from chunks that are decoded once."""

import threading
import weakref
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from math import isqrt, prod
from typing import Any

import numpy as np
import psutil

from gpuseg.base.arrays import round_up
from gpuseg.base.sources import Pixels
from gpuseg.base.threads import cpu_workers, ordered_map
from gpuseg.base.windows import Window
from gpuseg.io.readers import cache
from gpuseg.io.readers.raster import Raster

TILE_BYTES = 1 << 19  # a chunk of tiles is about this large, so that calls cost little beside it
STRIP_BYTES = 1 << 21  # and a chunk of rows
SHARED_BYTES = 1 << 25  # a read of more than this is decoded by several threads
OVERLAP = 512  # how far the next window is expected to reach back into this one: two halos
PLAIN_SIDE = 512  # plain tiles up to this size are read again sooner than they are cached
PATCH_RUN = 4  # patches that a thread reads at a time
WORKING_COPIES = 3  # of a chunk, while it is decoded


class _Turns:
    """A lock that goes to the waiting reader nearest the top, so that the decoder never rewinds."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._rows: list[int] = []  # of those that wait or read
        self._busy = False

    @contextmanager
    def take(self, row: int) -> Iterator[None]:
        mine = False
        try:
            with self._changed:
                self._rows.append(row)
                self._changed.wait_for(lambda: not self._busy and row == min(self._rows))
                self._busy = mine = True
            yield
        finally:
            with self._changed:
                self._rows.remove(row)
                self._busy &= not mine
                self._changed.notify_all()


class ChunkedRaster(Raster):
    """Subclasses describe the file, call `cut`, and supply `decode`."""

    sequential = False  # whether a row can be decoded only after all those above it
    slow = False  # whether decoding takes far longer than reading the pixels back from a disk
    plain = False  # whether its blocks hold the pixels as they are, so decoding only copies them
    exact_windows = True  # whether a pixel decodes the same whichever window it is asked for in

    @abstractmethod
    def decode(self, window: Window) -> Pixels:
        """Decode a window, with a handle that no other thread is using."""

    def decoding(self) -> AbstractContextManager[object]:
        """A context in which a run of `decode` on this thread shares what each would set up."""
        return nullcontext()

    def cut(self) -> None:
        """Choose the chunks: whole blocks of the file, and not too small."""
        (height, width, bands), (tall, wide) = self.shape, self.block_shape
        self._pixel_bytes = bands * self.dtype.itemsize + bool(self.invalid)
        self._fits = height * width * self._pixel_bytes <= cache.BUDGET
        self._striped = wide >= width
        self._uncached = self.plain and not self._striped and max(tall, wide) <= PLAIN_SIDE
        if not self._striped:
            side = isqrt(TILE_BYTES // self._pixel_bytes)
            tall, wide = round_up(side, tall), round_up(side, wide)
        elif self.orientation > 2 or (self.sequential and self._fits):
            tall = height  # a turned image's rows are not wanted in their order
        else:
            tall = round_up(-(-STRIP_BYTES // (width * self._pixel_bytes)), tall)
        self._chunk = min(tall, height), min(wide, width)
        self._check_room(WORKING_COPIES * prod(self._chunk) * self._pixel_bytes)
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name not in ("owner", "_turns")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.owner = object()  # stands for this raster in the caches, without keeping it alive
        self._turns = _Turns()
        weakref.finalize(self, cache.release, self.owner)

    def close(self) -> None:
        cache.release(self.owner)

    def read(self, window: Window) -> Pixels:
        if self._uncached and prod(window.shape) * self._pixel_bytes < SHARED_BYTES:
            return self.decode(window)
        places = self._places(window)
        if self._striped:
            self._hold_rows(places if window.shape[1] < self.shape[1] else places[:1])
        pixels = self._gather(window, places)
        if window[2:] == self.shape[:2]:
            cache.chunks.reserve(self.owner, 0)
        if not self._striped:
            bottom, right = window.bottom - OVERLAP, window.right - OVERLAP
            spent = (place for place in places if place.bottom <= bottom and place.right <= right)
            cache.chunks.demote(self.owner, spent)
        return pixels

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        """Read in row order, which for rows that depend on those above is one pass."""
        order = sorted(range(len(windows)), key=windows.__getitem__)
        runs = [order[start : start + PATCH_RUN] for start in range(0, len(order), PATCH_RUN)]

        def read(run: list[int]) -> dict[int, Pixels]:
            with self.decoding():
                return {i: self._read_patch(windows[i]) for i in run}

        workers = 1 if self.sequential else min(cpu_workers(), len(runs) or 1)
        patches = {i: one for run in ordered_map(read, runs, workers) for i, one in run.items()}
        return [patches[i] for i in range(len(windows))]

    def _read_patch(self, window: Window) -> Pixels:
        """Patches of a large tiled file seldom share a block, so only theirs are decoded."""
        if self._uncached or (self._striped and window.shape[0] > OVERLAP):
            return self.read(window)
        mostly_cached = prod(self.shape[:2]) * self._pixel_bytes <= 2 * cache.BUDGET
        reused = mostly_cached or self.slow or self._chunk == self.block_shape
        if self._striped or reused or not self.exact_windows:
            return self._gather(window, self._places(window))
        # Whole blocks cost no more to decode, and their checksums follow from their pixels.
        blocks = window.grown(0, self.block_shape[0], self.shape[:2])
        blocks = blocks if self.block_shape[0] == self.block_shape[1] else window
        (values, valid), part = self.decode(blocks), window.within(blocks).slices
        return Pixels(values[part].copy("K"), None if valid is None else valid[part].copy())

    def _places(self, window: Window) -> list[Window]:
        (height, width, _), (tall, wide) = self.shape, self._chunk
        return [
            Window(top, left, min(top + tall, height), min(left + wide, width))
            for top in range(window.top // tall * tall, window.bottom, tall)
            for left in range(window.left // wide * wide, window.right, wide)
        ]

    def _gather(self, window: Window, places: list[Window]) -> Pixels:
        # Band by band in memory, as the decoders give them and the methods take them.
        values = np.empty((self.shape[2], *window.shape), self.dtype).transpose(1, 2, 0)
        valid = None
        with self._turns.take(window.top) if self.sequential else nullcontext(), self.decoding():
            for place, chunk in self._chunks(places):
                part = Window(*map(max, window[:2], place[:2]), *map(min, window[2:], place[2:]))
                there, here = part.within(place).slices, part.within(window).slices
                values[here] = chunk.values[there]
                if chunk.valid is not None:
                    valid = np.ones(window.shape, bool) if valid is None else valid
                    valid[here] = chunk.valid[there]
        return Pixels(values, valid)

    def _chunks(self, places: list[Window]) -> Iterator[tuple[Window, Pixels]]:
        """A GPU's tiles are few and large, so each is decoded on every core."""
        decode = self.decode
        if self.slow and prod(self.shape[:2]) * self._pixel_bytes > cache.BUDGET // 8:
            decode = partial(cache.disk.fetch, self.owner, decode=self.decode)

        def fetch(some: list[Window]) -> Iterator[tuple[Window, Pixels]]:
            return cache.chunks.fetch(self.owner, some, decode)

        if self.sequential or len(places) * prod(self._chunk) * self._pixel_bytes < SHARED_BYTES:
            return fetch(places)
        return ordered_map(lambda place: next(fetch([place])), places, cpu_workers())

    def _hold_rows(self, places: list[Window]) -> None:
        """Make room for a band of rows, which every tile across the image is about to need."""
        size = sum(prod(place.shape) for place in places) * self._pixel_bytes
        if not self._fits and size > (held := cache.chunks.reserved(self.owner)):
            self._check_room(size - held)
            cache.chunks.reserve(self.owner, size)

    def _check_room(self, size: int) -> None:
        if size > cache.BUDGET and size > (free := psutil.virtual_memory().available):
            raise ValueError(
                f"{self.path} is stored so that reading it takes {size / 1e9:.1f} GB of memory, "
                f"and {free / 1e9:.1f} GB is free: convert it to a tiled TIFF"
            )
