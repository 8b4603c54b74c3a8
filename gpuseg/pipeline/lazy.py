"""Dask arrays in, and lazy labels out: one task for each tile, whatever the chunks are."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from gpuseg.base.arrays import Array
from gpuseg.base.dask_source import DaskSource, Graph, new_name
from gpuseg.base.sources import MaskedSource, Pixels, Source
from gpuseg.base.windows import Window, probes
from gpuseg.pipeline.remote import DeviceChoice, label_to_host, plan_remotely
from gpuseg.pipeline.tiles import Labeller


def label_lazily(
    labeller: Labeller,
    source: Source,
    tile: int | None,
    backend: str | None,
    check: Callable[[list[Pixels]], None] | None = None,
) -> Any:
    """Return the labels as a Dask array of NumPy chunks, one for each tile.

    `check` is called on the image's probes before any tile is labelled.
    """
    windows = plan_remotely(labeller, source, tile, backend)
    parts = [source.image, source.mask] if isinstance(source, MaskedSource) else [source]
    name, placement = new_name("labels"), DeviceChoice.here(backend)
    # Wrapped in calls, so that Dask neither looks inside them nor copies them into every task.
    graph: Graph = {}
    for number, part in enumerate(parts):
        if not isinstance(part, DaskSource):
            graph[f"{name}-source-{number}"] = (partial(_same, part),)

    def inputs(window: Window) -> list[str]:
        return [
            part.add_window(graph, window) if isinstance(part, DaskSource) else f"{name}-source-{n}"
            for n, part in enumerate(parts)
        ]

    looks = [
        (f"{name}-probe", number) for number in range(len(probes(source.shape)) if check else 0)
    ]
    for key, window in zip(looks, probes(source.shape), strict=False):
        graph[key] = (partial(_probe, window, source.shape[:2]), *inputs(window))
    graph[f"{name}-model"] = (partial(_checked, labeller, check), *looks)
    tall = tuple(window.shape[0] for window in windows if window.left == 0)
    wide = tuple(window.shape[1] for window in windows if window.top == 0)
    for window, place in zip(windows, np.ndindex(len(tall), len(wide)), strict=True):
        outer = labeller.context(window, source.shape[:2])
        task = partial(_label, window, source.shape[:2], placement)
        graph[name, *place] = (task, f"{name}-model", *inputs(outer))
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
    placement: DeviceChoice,
    labeller: Labeller,
    *inputs: Pixels | Source,
) -> Array:
    source = _joined(inputs, labeller.context(window, shape), shape)
    return label_to_host(labeller, source, window, placement)


def _probe(window: Window, shape: tuple[int, int], *inputs: Pixels | Source) -> Pixels:
    return _joined(inputs, window, shape).read_many([window])[0]


def _joined(inputs: Sequence[Pixels | Source], window: Window, shape: tuple[int, int]) -> Source:
    parts = [part if isinstance(part, Source) else _Excerpt(part, window, shape) for part in inputs]
    return MaskedSource(*parts) if len(parts) > 1 else parts[0]


def _checked(
    labeller: Labeller, check: Callable[[list[Pixels]], None] | None, *patches: Pixels
) -> Labeller:
    if check:
        check(list(patches))
    return labeller


def _same(value: Any) -> Any:
    return value
