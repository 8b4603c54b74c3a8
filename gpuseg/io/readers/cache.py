"""The open handles and decoded chunks of all files, within one budget for the process."""

import os
import pickle
import shutil
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from gpuseg.base.sources import Pixels
from gpuseg.io.block_file import BlockFile

IDLE_HANDLES = 32  # enough for every thread's handles on an image and its mask
BUDGET = 128 << 20  # holds the rows that two rows of tiles share, for RGB 32,768 pixels wide
SPARE_DISK = 2 << 30  # bytes that the temporary folder is left with

Key = tuple[object, Hashable]  # an owner, and which of its datasets or chunks
# The locks here are reentrant, as the garbage collector may close an image at any point.


class Handles:
    """Lends each thread a handle of its own, and keeps a few open between reads."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._idle: dict[Any, Key] = {}  # oldest first

    @contextmanager
    def borrow(self, key: Key, open_new: Callable[[], Any]) -> Iterator[Any]:
        with self._lock:
            handle = next(
                (h for h, held in reversed(self._idle.copy().items()) if held == key), None
            )
            self._idle.pop(handle, None)
        handle = open_new() if handle is None else handle
        try:
            yield handle
        except BaseException:
            handle.close()  # a decoder's state is unknown after an error
            raise
        with self._lock:
            self._idle[handle] = key
            self._close(list(self._idle)[:-IDLE_HANDLES])

    def release(self, owner: object = None) -> None:
        """Close one owner's idle handles, or everyone's."""
        with self._lock:
            self._close([h for h, key in self._idle.copy().items() if owner in (None, key[0])])

    def _close(self, handles: list[Any]) -> None:
        for handle in handles:
            if self._idle.pop(handle, None):
                handle.close()


class Chunks:
    """Decodes each chunk once for all threads, and drops the least recently used."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.RLock()
        self._ready: OrderedDict[Key, Pixels] = OrderedDict()
        self._pending: dict[Key, Future[Pixels]] = {}
        self._reserved: dict[object, int] = {}
        self._size = 0

    def fetch(
        self, owner: object, places: Iterable[Any], decode: Callable[[Any], Pixels]
    ) -> Iterator[tuple[Any, Pixels]]:
        """Yield each place with its pixels. Those that another thread is decoding come last."""
        awaited = []
        for place in places:
            key, mine = (owner, place), Future[Pixels]()
            with self._lock:
                if (pixels := self._ready.get(key)) is not None:
                    self._ready.move_to_end(key)
                elif (pending := self._pending.setdefault(key, mine)) is not mine:
                    awaited.append((place, pending))
                    continue
            yield place, self._decode(key, mine, decode) if pixels is None else pixels
        for place, pending in awaited:
            yield place, pending.result()

    def _decode(self, key: Key, result: Future[Pixels], decode: Callable[[Any], Pixels]) -> Pixels:
        try:
            pixels = decode(key[1])
            with self._lock:
                room = max(BUDGET, sum(self._reserved.copy().values()) + BUDGET // 4)
                while self._ready and self._size + _size(pixels) > room:
                    self._drop(next(iter(self._ready)))
                self._ready[key] = pixels
                self._size += _size(pixels)
            result.set_result(pixels)
            return pixels
        except BaseException as error:
            result.set_exception(error)
            raise
        finally:
            with self._lock:
                del self._pending[key]

    def reserve(self, owner: object, size: int) -> None:
        """Make room for `size` bytes, past the budget if need be, for one owner."""
        with self._lock:
            self._reserved.pop(owner, None)
            if size:
                self._reserved[owner] = size

    def reserved(self, owner: object) -> int:
        return self._reserved.get(owner, 0)

    def demote(self, owner: object, places: Iterable[Any]) -> None:
        """Make these chunks the first to be dropped."""
        with self._lock:
            for place in places:
                if (owner, place) in self._ready:
                    self._ready.move_to_end((owner, place), last=False)

    def release(self, owner: object) -> None:
        with self._lock:
            self.reserve(owner, 0)
            for key in list(self._ready):
                if key[0] is owner:
                    self._drop(key)

    def _drop(self, key: Key) -> None:
        if (pixels := self._ready.pop(key, None)) is not None:
            self._size -= _size(pixels)


class DiskCache:
    """Chunks that are slow to decode, kept in a temporary file for as long as there is room."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._files: dict[object, tuple[BlockFile, dict[Any, tuple[int, int]]]] = {}

    def fetch(self, owner: object, place: Any, decode: Callable[[Any], Pixels]) -> Pixels:
        file, index = self._files.get(owner, (None, {}))
        if file and place in index:
            with suppress(OSError, ValueError):  # it may have been closed since
                return pickle.loads(file.fetch(*index[place]))
        pixels = decode(place)
        with suppress(OSError, ValueError):
            if shutil.disk_usage(tempfile.gettempdir()).free > SPARE_DISK:
                with self._lock:
                    if owner not in self._files:
                        self._files[owner] = BlockFile(), {}
                    file, index = self._files[owner]
                content = pickle.dumps(pixels, pickle.HIGHEST_PROTOCOL)
                index[place] = file.append(content), len(content)
        return pixels

    def release(self, owner: object) -> None:
        if held := self._files.pop(owner, None):
            held[0].close()


def _size(pixels: Pixels) -> int:
    return sum(part.nbytes for part in pixels if part is not None)


handles, chunks, disk = Handles(), Chunks(), DiskCache()


def release(owner: object) -> None:
    """Close and forget all that is held for one image."""
    handles.release(owner)
    chunks.release(owner)
    disk.release(owner)


def _start_afresh() -> None:
    handles.__init__()  # type: ignore[misc]
    disk.__init__()  # type: ignore[misc]
    chunks.reset()


if hasattr(os, "register_at_fork"):  # a child would share each handle's position in its file
    os.register_at_fork(before=handles.release, after_in_child=_start_afresh)
