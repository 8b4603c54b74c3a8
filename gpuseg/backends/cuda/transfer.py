"""Copies between host and device, through a bounded amount of pinned memory."""

from collections.abc import Iterator
from typing import Any

import cupy
import cupyx
import numpy as np

from gpuseg.base.arrays import Array

CHUNK = 8 << 20  # bytes: enough to reach the bus's speed, and few enough to overlap within a tile
SMALL = 1 << 18  # bytes, up to which CuPy's own copy is as quick


class PinnedBuffers:
    """Two pinned buffers, so that the host fills one while the device reads the other.

    It serves one thread at a time, on one device.
    """

    def __init__(self) -> None:
        self._buffers = [
            (cupyx.empty_pinned(CHUNK, np.uint8), cupy.cuda.Event(disable_timing=True))
            for _ in range(2)
        ]

    def upload(self, array: Array) -> Array:
        """Queue a copy of a host array with any strides. The result is C-contiguous."""
        # The host copies in memory order, and the device, which is far quicker at it, transposes.
        order = np.argsort([-abs(stride) for stride in array.strides], kind="stable").tolist()
        source = array.transpose(order)
        target = cupy.empty(source.shape, source.dtype)
        stream = cupy.cuda.get_current_stream()
        for host, device in _chunks(source, target):
            pinned, copied = self._next_buffer(host)
            np.copyto(pinned, host)
            device.set(pinned, stream)
            copied.record(stream)
        return cupy.ascontiguousarray(target.transpose(np.argsort(order).tolist()))

    def download(self, array: Array, out: Array | None) -> Array:
        """Wait for a device array, and return a copy in ordinary host memory, with any strides."""
        result = np.empty(array.shape, array.dtype) if out is None else out
        for host, device in _chunks(result, cupy.ascontiguousarray(array)):
            pinned, _ = self._next_buffer(host)
            device.get(out=pinned)
            np.copyto(host, pinned)
        return result

    def _next_buffer(self, like: Array) -> tuple[Array, Any]:
        self._buffers.reverse()
        buffer, copied = self._buffers[0]
        if not copied.done:
            copied.synchronize()
        return buffer[: like.nbytes].view(like.dtype).reshape(like.shape), copied


def _chunks(host: Array, device: Any) -> Iterator[tuple[Array, Any]]:
    """Cut two arrays of one shape into matching parts of at most CHUNK bytes."""
    rows = CHUNK // (host.nbytes // len(host))
    if rows:
        for top in range(0, len(host), rows):
            yield host[top : top + rows], device[top : top + rows]
    else:
        for row in range(len(host)):
            yield from _chunks(host[row], device[row])
