"""The CPU backend: every kernel's twin, in vectorised NumPy."""

import os
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import psutil

from gpuseg.arrays import Array, to_host
from gpuseg.backends.base import Backend

TILE = 2048  # large beside the halo; operations cut it into cache-sized strips themselves
TILE_BANDS = 8  # with more bands than this, tiles shrink to bound their memory
MAX_WORKERS = 8  # each holds a tile, and beyond this they mostly wait for the interpreter lock


class NumpyBackend(Backend):
    name = "numpy"
    xp = np

    def __init__(self) -> None:
        pinned = getattr(os, "sched_getaffinity", None)
        self.workers = min(MAX_WORKERS, len(pinned(0)) if pinned else os.cpu_count() or 1)

    def upload(self, array: Array) -> Array:
        return to_host(array)

    def download(self, array: Array) -> Array:
        return array

    def lane(self) -> AbstractContextManager[object]:
        return nullcontext()

    def tile_side(self, bands: int, resident: bool) -> int:
        return TILE if bands <= TILE_BANDS else TILE // 2 if bands <= 8 * TILE_BANDS else TILE // 4

    def free_memory(self) -> int:
        return psutil.virtual_memory().available
