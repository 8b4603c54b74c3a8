"""Dask arrays in, and lazy labels out: one task for each tile, whatever the chunks are."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from gpuseg.base.arrays import Array
from gpuseg.base.dask_source import DaskSource, Graph, new_name
from gpuseg.base.sources import MaskedSource, Pixels, Source
from gpuseg.base.windows import Window
from gpuseg.pipeline.remote import label_to_host, plan_remotely
from gpuseg.pipeline.tiles import Labeller


def label_lazily(labeller: Labeller, source: Source, tile: int | None, backend: str | None) -> Any:
    """Return the labels as a Dask array of NumPy chunks, one for each tile."""
    windows = plan_remotely(labeller, source, tile, backend)
    parts = [source.image, source.mask] if isinstance(source, MaskedSource) else [source]
    name = new_name("labels")
    # Wrapped in calls, so that Dask neither looks inside them nor copies them into every task.
    graph: Graph = {f"{name}-model": (partial(_same, labeller),)}
    for number, part in enumerate(parts):
        if not isinstance(part, DaskSource):
            graph[f"{name}-source-{number}"] = (partial(_same, part),)
    tall = tuple(window.shape[0] for window in windows if window.left == 0)
    wide = tuple(window.shape[1] for window in windows if window.top == 0)
    for window, place in zip(windows, np.ndindex(len(tall), len(wide)), strict=True):
        outer = labeller.context(window, source.shape[:2])
        inputs = [
            part.add_window(graph, outer) if isinstance(part, DaskSource) else f"{name}-source-{n}"
            for n, part in enumerate(parts)
        ]
        task = partial(_label, window, source.shape[:2], backend)
        graph[name, *place] = (task, f"{name}-model", *inputs)
    arrays = [part.array for part in parts if isinstance(part, DaskSource)]
    layers = HighLevelGraph.from_collections(name, graph, arrays)
    return da.Array(layers, name, (tall, wide), meta=np.empty((0, 0), np.uint8))


class _Excerpt(Source):
    """An image of which only one window is at hand."""

    def __init__(self, pixels: Pixels, window: Window, shape: tuple[int, int]) -> None:
        self.pixels, self.window = pixels, window
        self.shape, self.dtype = (*shape, pixels.values.shape[2]), pixels.values.dtype

    def read(self, window: Window) -> Pixels:
        (values, valid), part = self.pixels, window.within(self.window).slices
        return Pixels(values[part], None if valid is None else valid[part])


def _label(
    window: Window,
    shape: tuple[int, int],
    backend: str | None,
    labeller: Labeller,
    *inputs: Pixels | Source,
) -> Array:
    outer = labeller.context(window, shape)
    parts = [part if isinstance(part, Source) else _Excerpt(part, outer, shape) for part in inputs]
    source = MaskedSource(*parts) if len(parts) > 1 else parts[0]
    return label_to_host(labeller, source, window, backend)


def _same(value: Any) -> Any:
    return value
