"""Work on several tiles at once, in order and in bounded memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 8  # each holds a tile, and beyond this they mostly wait for the interpreter lock

_lock = threading.Lock()
_users = 0
_limit: Any = None
_controller = cache(ThreadpoolController)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on the calling thread: our products are small, and our threads fill the cores.

    The limit is process-wide, so the first caller sets it and the last one lifts it.
    """
    global _users, _limit
    with _lock:
        if not _users:
            _limit = _controller().limit(limits=1, user_api="blas")
            _hand_over()
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.restore_original_limits()
                _hand_over()


def _hand_over() -> None:
    """threadpoolctl ignores other threads until the one that set a limit leaves a `with` block."""
    with _controller().limit():
        pass


def ordered_map(
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Like `map`, on threads that run at most `2 * workers` items ahead of the consumer."""
    if workers == 1:
        yield from map(work, items)
        return
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(workers, thread_name_prefix="gpuseg")
    with serial_blas():  # a worker's own limit is ignored while the caller has set one
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) == 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def cpu_workers() -> int:
    """How many threads are worth running on the cores that this process may use."""
    pinned = getattr(os, "sched_getaffinity", None)
    return min(MAX_WORKERS, len(pinned(0)) if pinned else os.cpu_count() or 1)
