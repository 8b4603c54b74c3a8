"""Label a file's tiles on a dask.distributed cluster, whose workers read the file themselves."""

import pickle
import socket
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuseg.base.arrays import Array
from gpuseg.base.limits import as_tile
from gpuseg.base.origin import files_of
from gpuseg.base.sources import Source
from gpuseg.base.streams import LabelStream, Stream
from gpuseg.base.windows import Window
from gpuseg.pipeline.remote import DeviceChoice, label_to_host, plan_remotely
from gpuseg.pipeline.tiles import Labeller

if TYPE_CHECKING:
    from gpuseg.model import Model

CONNECT_SECONDS = 10.0
WORKER_SECONDS = 120.0  # without any worker, before giving up: long enough for one to restart
POLL_SECONDS = 1.0
AHEAD = 2  # tiles in flight for each of the workers' threads


@dataclass(frozen=True)
class _TileWork:
    """All that a worker needs to label any tile."""

    labeller: Labeller
    source: Source
    backend: str | None
    sizes: dict[Path, int]  # of the files that the source reads


def stream(
    model: "Model",
    source: Source,
    address: str,
    tile: int | None = None,
    backend: str | None = None,
    *,
    force: bool = False,
) -> Stream:
    """Like `Model.stream`, on the cluster whose scheduler is at `address`.

    `backend` is the workers'; None lets each choose its own. Raises ConnectionError if the
    scheduler cannot be reached or has no workers, and OSError if they cannot see the file.
    """
    driver = partial(_plane_stream, address=address, tile=tile, backend=backend)
    return model.stream_by(model.prepare(source, force=force), driver)


def _plane_stream(
    model: "Model", source: Source, address: str, tile: int | None, backend: str | None
) -> LabelStream:
    windows = plan_remotely(model.labeller, source, as_tile(tile), backend)
    sizes = {file: file.stat().st_size for file in files_of([source])}
    job = pickle.dumps(_TileWork(model.labeller, source, backend, sizes))
    connect(address).close()
    return model.labeller.stream_of(source, lambda: _tiles(address, job, windows))


def connect(address: str) -> Any:
    """Return a client of the scheduler, which does not become Dask's default."""
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError('a cluster needs Dask: pip install ".[dask]" in the checkout') from error
    if not address:  # Dask would start a cluster of its own
        raise ValueError("the scheduler's address is empty: give one such as tcp://host:8786")
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ConnectionError(
            f"no Dask scheduler answers at {address}: check the address, and that it is running"
        ) from error
    except ValueError as error:
        raise ValueError(
            f"{address!r} is not a scheduler's address, such as tcp://host:8786"
        ) from error


def _tiles(address: str, job: bytes, windows: list[Window]) -> Iterator[tuple[Window, Array]]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    client, waiting = connect(address), deque(windows)
    flying: deque[tuple[Window, Any]] = deque()
    try:
        # A task, not scattered data, so that it is made again if the workers that hold it are lost.
        loaded = client.submit(pickle.loads, job, pure=False)
        while waiting or flying:
            room = AHEAD * max(1, _threads(client))
            while waiting and len(flying) < room:
                window = waiting.popleft()
                future = client.submit(_label, loaded, *window, pure=False, priority=len(waiting))
                flying.append((window, future))
            window, future = flying.popleft()
            yield window, _result(client, future)
    except KilledWorker as error:
        raise OSError(
            "a tile brought down every worker that tried it: give them more memory or smaller tiles"
        ) from error
    except (CancelledError, CommClosedError) as error:
        raise ConnectionError(f"the Dask scheduler at {address} was lost") from error
    finally:
        client.close()


def _threads(client: Any) -> int:
    if client.status != "running":
        raise CancelledError
    return sum(client.nthreads().values())


def _result(client: Any, future: Any) -> Array:
    """Wait for as long as there is a worker to wait for."""
    last_seen = time.monotonic()
    while True:
        try:
            return future.result(timeout=POLL_SECONDS)
        except TimeoutError:
            if future.status == "error":
                raise
        if _threads(client):
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > WORKER_SECONDS:
            raise ConnectionError(
                f"the Dask scheduler has had no workers for {WORKER_SECONDS:g} s: start some"
            )


def _label(job: _TileWork, *corners: int) -> Array:
    for file, size in job.sizes.items():
        if not file.is_file() or file.stat().st_size != size:
            raise OSError(
                f"a worker on {socket.gethostname()} cannot see {file}, or has another file there: "
                "put it on storage that every worker has at that path"
            )
    return label_to_host(job.labeller, job.source, Window(*corners), DeviceChoice(job.backend))
