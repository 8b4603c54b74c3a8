"""The GPU backend: the launchers of the kernels in `kernels/`, on CuPy."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import isqrt
from typing import Any

import cupy
import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.backends.cuda.transfer import SMALL, PinnedBuffers
from gpuseg.base.arrays import Array, on_device, to_host

LANES = 4  # one thread cannot fill pinned memory as fast as the bus empties it
STREAMED_TILE = 4096  # fills the GPU, and leaves a large image enough tiles to overlap the copies
RESIDENT_TILE = 16384  # no halo is computed twice, and a band has well under 2**31 pixels
TILE_STEP = 512  # default tiles are multiples of this
# What a tile may need per pixel: so much for each band's values and levels, and so much besides.
# It need not be exact, as a tile that runs out of memory is split.
BYTES_PER_BAND, BYTES_PER_PIXEL = 16, 32
MEMORY_SHARE = 0.5  # of the free memory, left to tiles


class CudaBackend(Backend):
    """One GPU, which has to be the current one outside a lane."""

    name = "cuda"
    xp = cupy
    workers = LANES
    least_tile = 1536  # a smaller one takes less time to copy than its kernels take to launch

    def __init__(self, device: int) -> None:
        self.device = device
        # Both outlive the threads that use them: pinning memory is slow, and CuPy's pool hands a
        # freed block only to the stream that it was allocated on.
        self._streams: list[Any] = []
        self._pinned: list[PinnedBuffers] = []

    def upload(self, array: Array) -> Array:
        if on_device(array):
            return cupy.asarray(array)  # copies only from another GPU
        array = np.asarray(array)
        if array.dtype.kind == "f" and array.itemsize > 8:  # wider than CUDA's
            with np.errstate(over="ignore"):
                array = array.astype(float)
        elif not array.dtype.isnative:
            array = array.astype(array.dtype.newbyteorder("="))
        if array.nbytes <= SMALL:
            return cupy.asarray(array, order="C")
        with _borrowed(self._pinned, PinnedBuffers) as buffers:
            return buffers.upload(array)

    def download(self, array: Array, out: Array | None = None) -> Array:
        if array.nbytes > SMALL and on_device(array):
            with _borrowed(self._pinned, PinnedBuffers) as buffers:
                return buffers.download(array, out)
        if out is None:
            return to_host(array)
        out[...] = to_host(array)
        return out

    @contextmanager
    def lane(self) -> Iterator[object]:
        # A new thread starts on GPU 0. These streams wait for the default one, not for each other.
        with (
            cupy.cuda.Device(self.device),
            _borrowed(self._streams, cupy.cuda.Stream) as stream,
            stream,
        ):
            yield stream

    def tile_side(self, bands: int, resident: bool) -> int:
        budget = MEMORY_SHARE * self.free_memory() / (1 if resident else self.workers)
        side = isqrt(int(budget) // (BYTES_PER_BAND * bands + BYTES_PER_PIXEL))
        largest = RESIDENT_TILE if resident else STREAMED_TILE
        return max(TILE_STEP, min(largest, side // TILE_STEP * TILE_STEP))

    def free_memory(self) -> int:
        with cupy.cuda.Device(self.device):
            pool = cupy.get_default_memory_pool()
            free = cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
            limit = pool.get_limit()
            return max(0, min(free, limit - pool.used_bytes())) if limit else free


@contextmanager
def _borrowed(idle: list[Any], make: Callable[[], Any]) -> Iterator[Any]:
    """Take an item out of a list that threads share, or make one, and put it back afterwards."""
    try:
        item = idle.pop()
    except IndexError:
        item = make()
    try:
        yield item
    finally:
        idle.append(item)
