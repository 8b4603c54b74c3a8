"""The CPU backend: every kernel's twin, in vectorised NumPy."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
import psutil

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array, to_host
from gpuseg.base.threads import cpu_workers, serial_blas

TILE = 2048  # large beside the halo; operations cut it into cache-sized strips themselves
TILE_BANDS = 8  # with more bands than this, tiles shrink to bound their memory


class NumpyBackend(Backend):
    name = "numpy"
    xp = np
    least_tile = 384

    def __init__(self) -> None:
        self.workers = cpu_workers()

    def upload(self, array: Array) -> Array:
        return to_host(array)

    def download(self, array: Array, out: Array | None = None) -> Array:
        if out is None:
            return array
        out[...] = array
        return out

    def computing(self) -> AbstractContextManager[object]:
        return serial_blas()

    def lane(self) -> AbstractContextManager[object]:
        return nullcontext()

    def tile_side(self, bands: int, resident: bool) -> int:
        return TILE if bands <= TILE_BANDS else TILE // 2 if bands <= 8 * TILE_BANDS else TILE // 4

    def free_memory(self) -> int:
        return psutil.virtual_memory().available
