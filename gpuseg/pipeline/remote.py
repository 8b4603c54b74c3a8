"""Tiles that are planned in one process and labelled in another, each with its own backend."""

import os
import sys
from typing import NamedTuple, Self
from uuid import uuid4

import numpy as np

from gpuseg import backends
from gpuseg.backends import Backend, probe
from gpuseg.base.arrays import Array
from gpuseg.base.sources import Source
from gpuseg.base.windows import Window
from gpuseg.pipeline.tiles import Labeller

_IMPORT = uuid4()  # with the process id, tells this process from those on any machine


class DeviceChoice(NamedTuple):
    """Where a task runs: on the caller's GPU in the caller's process, else on the worker's own."""

    name: str | None  # of the backend
    device: int | None = None
    process: object = None

    @classmethod
    def here(cls, name: str | None) -> Self:
        """Note this thread's current GPU, which a new thread would not inherit."""
        if name == "numpy" or not sys.modules.get("cupy"):  # then no GPU has been chosen
            return cls(name)
        if (name or backends.chosen.name) != "cuda" or probe.cuda_problem():
            return cls(name)
        return cls(name, sys.modules["cupy"].cuda.runtime.getDevice(), (_IMPORT, os.getpid()))

    def backend(self) -> Backend:
        local = self.process == (_IMPORT, os.getpid())
        return backends.get(self.name, self.device if local else None)


def plan_remotely(
    labeller: Labeller, source: Source, tile: int | None, backend: str | None
) -> list[Window]:
    """Cut an image into tiles without the workers' backend, which need not run here."""
    if backend is not None and backend not in backends.NAMES:
        backends.get(backend)  # raises the usual error
    cpu = backends.get("numpy")
    tile = tile or cpu.tile_side(source.shape[2], False)
    return labeller.plan(source, tile, cpu)


def label_to_host(labeller: Labeller, source: Source, window: Window, place: DeviceChoice) -> Array:
    """Label one window on one of this process's backends."""
    backend = place.backend()
    with backend.lane():
        return np.ascontiguousarray(backend.download(labeller.label(source, window, backend)))
