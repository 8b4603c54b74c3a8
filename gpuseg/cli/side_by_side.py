"""Work on several small images at once.

Small arrays keep NumPy in the interpreter, so threads gain little on the CPU, and a long batch goes
to processes. A GPU is shared by threads, which read and write while it labels.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from gpuseg.base.threads import cpu_workers, ordered_map
from gpuseg.cli import messages

Job = TypeVar("Job")
WORTH_PROCESSES = 3.0  # seconds of work that are left; a process takes about one to start

_work: Callable[[Any], str | Exception]
_notices = ExitStack()


def run(
    work: Callable[[Job], str | Exception], jobs: Sequence[Job], on_cpu: bool
) -> Iterator[str | Exception]:
    """Each job's summary or error, in order. `work` and the jobs can be pickled."""
    done = 0
    while on_cpu and done < len(jobs):
        start, result = time.perf_counter(), work(jobs[done])
        done += 1
        left = (time.perf_counter() - start) * (len(jobs) - done)
        yield result
        if done > 1 and left > WORTH_PROCESSES and cpu_workers() > 1:  # the first one imports
            yield from _in_processes(work, jobs[done:])
            return
    yield from ordered_map(work, jobs[done:], cpu_workers())


def _in_processes(
    work: Callable[[Job], str | Exception], jobs: Sequence[Job]
) -> Iterator[str | Exception]:
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(min(cpu_workers(), len(jobs)), context, _start, (work,))
    try:
        yield from pool.map(_attempt, jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[Any], str | Exception]) -> None:
    """A worker finishes its image after Ctrl-C, and does not outlive the command."""
    global _work
    _work = work
    _notices.enter_context(messages.plain_notices())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _attempt(job: Any) -> str | Exception:
    """An error goes back as its text, as not every one can be pickled."""
    result = _work(job)
    return ValueError(messages.explained(result)) if isinstance(result, Exception) else result
