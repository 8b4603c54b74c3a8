"""Devices, streams and events. Work runs at once, but the host may not rely on that."""

import numpy as np

from .state import KernelError, current, gpu


class Device:
    compute_capability = "75"

    def __init__(self, device=None):
        self.id = current.device if device is None else device
        self._outer = []

    def __enter__(self):
        self._outer.append(current.device)
        current.device = self.id
        return self

    def __exit__(self, *error):
        current.device = self._outer.pop()

    def synchronize(self):
        get_current_stream().synchronize()


class Stream:
    def __init__(self, null=False, non_blocking=False, ptds=False):
        self._outer = []
        self.copies = []  # asynchronous uploads that no event covers yet

    def __enter__(self):
        self._outer.append(current.stream)
        current.stream = self
        return self

    def __exit__(self, *error):
        current.stream = self._outer.pop()

    def reads(self, host):
        """Note that a copy from `host` is queued: it has to stay as it is until someone waits."""
        self.copies.append((host, host.tobytes()))

    def synchronize(self):
        event = Event()
        event.record(self)
        event.synchronize()


class Event:
    """It is never done until the host waits for it."""

    def __init__(self, block=False, disable_timing=False, interprocess=False):
        self._copies = []

    @property
    def done(self):
        return not self._copies

    def record(self, stream=None):
        stream = stream or get_current_stream()
        queued, stream.copies = stream.copies, []
        self._copies += queued
        self._check()

    def synchronize(self):
        gpu.sync()
        self._check()
        self._copies = []

    def _check(self):
        if any(host.tobytes() != before for host, before in self._copies):
            raise KernelError("host memory changed while a copy from it was still queued")


Stream.null = Stream(null=True)


def get_current_stream():
    return current.stream or Stream.null


def empty_pinned(shape, dtype=float):
    return np.empty(shape, dtype)
