"""Find the regions of a label image in one pass over its blocks, and paint them in another."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.windows import Window
from gpuseg.regions.graph import Graph, sieve, summed
from gpuseg.regions.runs import Runs

Blocks: TypeAlias = Iterator[tuple[Window, Array]]
MAX_PIECES = (1 << 31) - 1  # SciPy's graphs count in 32 bits


class ConnectedRegions:
    """The regions of an image whose blocks come row by row on a grid, the same each time.

    It holds a few numbers for each piece, which is the part of a region within one block.
    """

    def __init__(self, blocks: Callable[[], Blocks], width: int) -> None:
        self._blocks = blocks
        pieces, firsts, bottoms = _gather(blocks(), width)
        self._graph, self._region_of_piece = pieces.joined()
        count = len(self._graph.labels)
        first, bottom = np.full(count, np.iinfo(np.int64).max), np.zeros(count, np.int64)
        np.minimum.at(first, self._region_of_piece, firsts)
        np.maximum.at(bottom, self._region_of_piece, bottoms)
        valid = np.flatnonzero(self._graph.labels)
        order = valid[np.argsort(first[valid])]
        self._ids = np.zeros(count, np.uint32)
        self._ids[order] = np.arange(1, len(order) + 1)
        # By id. Ids count from 1 in the reading order of first pixels, and 0 is no region.
        self.labels = np.insert(self._graph.labels[order], 0, 0)
        self.sizes = np.insert(self._graph.sizes[order], 0, 0)
        self.bottoms = np.insert(bottom[order], 0, 0)  # of the lowest block that a region is in

    def ids(self, before: int = 0) -> Blocks:
        """The image of region ids, 0 on invalid pixels. `before` is added to the others."""
        if before + len(self.labels) > np.iinfo(np.uint32).max:
            raise ValueError("there are more regions than 32 bits can number: split the stack")
        return self._painted(self._ids + (self._ids > 0) * np.uint32(before))

    def sieved(self, min_size: int) -> Blocks:
        """The label image with regions of fewer than `min_size` pixels given to a neighbour."""
        return self._painted(sieve(self._graph, min_size))

    def _painted(self, by_region: Array) -> Blocks:
        by_piece, start = by_region[self._region_of_piece], 0
        for window, labels in self._blocks():
            runs, pieces, piece_of_run = _split(labels)
            yield window, runs.paint(by_piece[start:][piece_of_run])
            start += len(pieces.labels)


def _split(labels: Array) -> tuple[Runs, Graph, Array]:
    runs = Runs(labels)
    return runs, *Graph(runs.labels, runs.lengths, runs.contacts()).joined()


def _gather(blocks: Blocks, width: int) -> tuple[Graph, Array, Array]:
    """All pieces, with the place of each one's first pixel and the bottom of its block."""
    parts, start = [], 0
    above, before = np.zeros(width, np.int64), np.zeros(0, np.int64)
    for window, labels in blocks:
        runs, pieces, piece_of_run = _split(labels)
        (tall, wide), count = window.shape, len(pieces.labels)
        if start + count > MAX_PIECES:
            raise ValueError(f"the labels have more than {MAX_PIECES:,} regions: split the image")
        numbers = piece_of_run.astype(np.int64) + start
        row, column = np.arange(wide), np.arange(tall) * wide
        contacts = [pieces.contacts + np.array([[start], [start], [0]])]
        if window.top:
            contacts += [summed(above[window.slices[1]], numbers[runs.at(row)], np.ones(wide))]
        if window.left:
            contacts += [summed(before, numbers[runs.at(column)], np.ones(tall))]
        above[window.slices[1]] = numbers[runs.at(row + column[-1])]
        before = numbers[runs.at(column + row[-1])]
        y, x = np.divmod(runs.starts[np.unique(piece_of_run, return_index=True)[1]], wide)
        firsts = (y + window.top) * width + x + window.left
        bottoms = np.full(count, window.bottom, np.int32)
        parts.append((pieces.labels, pieces.sizes, np.hstack(contacts), firsts, bottoms))
        start += count
    *graph, firsts, bottoms = map(np.hstack, zip(*parts, strict=True))
    return Graph(*graph), firsts, bottoms
