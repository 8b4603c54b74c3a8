"""A Dask array as a source."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, product
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from gpuseg.base.arrays import Array
from gpuseg.base.sources import ArraySource, Pixels
from gpuseg.base.windows import Window

Graph = dict[Any, Any]
Place = tuple[slice, slice, slice]  # rows, columns and bands


class DaskSource(ArraySource):
    """A Dask array, of which only the windows that are read are computed."""

    def __init__(self, array: Any, channel_axis: int = -1) -> None:
        if not isinstance(array, da.Array):
            raise ValueError(f"the image must be an array, not a {type(array).__name__}")
        if np.isnan(array.shape).any():
            raise ValueError(
                "the Dask array's chunk sizes are unknown: call its compute_chunk_sizes() first"
            )
        super().__init__(array, channel_axis)
        self._edges = _edges(array)

    def read(self, window: Window) -> Pixels:
        return self.read_many([window])[0]

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        """Compute all the windows in one go, so that a chunk they share is computed once."""
        graph: Graph = {}
        keys = [self.add_window(graph, window) for window in windows]
        if not keys:
            return []
        name = new_name("patches")
        graph[name] = (list, keys)
        layers = HighLevelGraph.from_collections(name, graph, [self.array])
        return Delayed(name, layers).compute()

    @property
    def may_miss_values(self) -> bool:
        return self.dtype.kind == "f" or np.ma.isMaskedArray(da.utils.meta_from_array(self.array))

    def _parts(self, windows: Sequence[Window]) -> list[Array]:
        parts = da.compute(*(self.array[self.index(window)] for window in windows))
        return [self._bands_last(part) for part in parts]

    def _choose(self, bands: list[int]) -> None:
        if self.channel_axis is not None:
            self.array = da.take(self.array, bands, self.channel_axis)
            self._edges = _edges(self.array)

    def add_window(self, graph: Graph, window: Window) -> str:
        """Add the tasks that make one window's `Pixels`, and return the key of the last."""
        name, places = new_name("window"), []
        pieces: list[tuple[str, int]] = []
        index = self.index(window)
        axis = -1 if self.channel_axis is None else self.channel_axis
        for spans in product(*map(_spans, self._edges, index)):
            chunk, inside, place = zip(*spans, strict=True)
            pieces.append((f"{name}-piece", len(pieces)))
            graph[pieces[-1]] = (partial(_cut, inside, axis), (self.array.name, *chunk))
            places.append((*place[:axis], *place[axis + 1 :], place[axis]) if axis >= 0 else place)
        shape = (*window.shape, self.shape[2])
        graph[name] = (partial(_join, shape, self.dtype, places), pieces)
        return name


def _edges(array: Any) -> list[list[int]]:
    return [[0, *accumulate(sizes)] for sizes in array.chunks]


def _spans(edges: list[int], wanted: slice) -> Iterator[tuple[int, slice, slice]]:
    """Along one axis: each chunk that is wanted, the part of it, and where that part goes."""
    start, stop, _ = wanted.indices(edges[-1])
    for chunk in range(bisect_right(edges, start) - 1, bisect_left(edges, stop)):
        low, high = max(start, edges[chunk]), min(stop, edges[chunk + 1])
        if low < high:
            inside = slice(low - edges[chunk], high - edges[chunk])
            yield chunk, inside, slice(low - start, high - start)


def _cut(inside: tuple[slice, ...], channel_axis: int, chunk: Any) -> Pixels:
    """Part of a chunk. A small one is copied, so that the chunk can be freed before it is used."""
    part = chunk[inside]
    piece = ArraySource(part.copy() if 2 * part.size < chunk.size else part, channel_axis)
    return piece.read_many([Window(0, 0, *piece.shape[:2])])[0]


def _join(
    shape: tuple[int, int, int], dtype: np.dtype, places: list[Place], pieces: list[Pixels]
) -> Pixels:
    values, valid = np.empty(shape, dtype), None
    for place, piece in zip(places, pieces, strict=True):
        values[place] = piece.values
        if piece.valid is not None:
            valid = np.ones(shape[:2], bool) if valid is None else valid
            valid[place[:2]] &= piece.valid
    return Pixels(values, valid)


def new_name(kind: str) -> str:
    return f"gpuseg-{kind}-{uuid4().hex}"
