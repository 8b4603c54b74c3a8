"""Tiles that are planned in one process and labelled in another, each with its own backend."""

import numpy as np

from gpuseg import backends
from gpuseg.base.arrays import Array
from gpuseg.base.sources import Source
from gpuseg.base.windows import Window
from gpuseg.pipeline.tiles import Labeller


def plan_remotely(
    labeller: Labeller, source: Source, tile: int | None, backend: str | None
) -> list[Window]:
    """Cut an image into tiles without the workers' backend, which need not run here."""
    if backend is not None and backend not in backends.NAMES:
        backends.get(backend)  # raises the usual error
    cpu = backends.get("numpy")
    tile = tile or cpu.tile_side(source.shape[2], False)
    return labeller.plan(source, tile, cpu)


def label_to_host(labeller: Labeller, source: Source, window: Window, name: str | None) -> Array:
    """Label one window on this process's backend called `name`."""
    backend = backends.get(name)
    with backend.lane():
        return np.ascontiguousarray(backend.download(labeller.label(source, window, backend)))
