"""Clocks that wait for the GPU, and the plain copy that operations are measured against."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from gpuseg.backends import Backend

COPY_ROUNDS = 4  # the first also maps the target's memory

Work = Callable[[], Any]


def wait(backend: Backend) -> None:
    """Return when the backend has done all that it was given."""
    if backend.name == "cuda":
        backend.xp.cuda.Device().synchronize()


def host_seconds(backend: Backend, work: Work) -> float:
    """The time from an idle backend to an idle backend."""
    wait(backend)
    start = time.perf_counter()
    work()
    wait(backend)
    return time.perf_counter() - start


def device_seconds(backend: Backend, work: Work) -> float:
    """The time on the GPU's own clock for what `work` queues on the current stream."""
    cuda = backend.xp.cuda
    start, end = cuda.Event(), cuda.Event()
    start.record()
    work()
    end.record()
    end.synchronize()
    return cuda.get_elapsed_time(start, end) / 1000


def copy_seconds(backend: Backend, size: int, clock: Callable[[Work], float]) -> float:
    """The best time for a copy that moves `size` bytes: it reads half and writes half."""
    source, target = (backend.xp.ones(-(-size // 2), np.uint8) for _ in range(2))
    return min(clock(lambda: backend.xp.copyto(target, source)) for _ in range(COPY_ROUNDS))
