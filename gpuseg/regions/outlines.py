"""Trace regions along pixel edges, across blocks, holding only the unfinished ones."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.regions.connected import Blocks

# A corner has a horizontal and a vertical arm, and its outline leaves along one of them.
CORNER = np.dtype(
    [("id", "u4"), ("y", "i4"), ("x", "i4"), ("south", "?"), ("east", "?"), ("across", "?")]
)


def outlines(
    ids: Blocks, shape: tuple[int, int], bottoms: Array
) -> Iterator[tuple[int, list[Array]]]:
    """Each region's id and rings (n, 2) of x, y: the outer one, then the holes.

    Rings are closed, never touch themselves, and have the region on their right as seen on screen.
    `bottoms` gives, by id, the bottom of the last block that holds the region.
    """
    waiting: dict[int, list[Array]] = defaultdict(list)
    above, below = np.zeros((2, shape[1] + 2), np.uint32)
    before = np.zeros(0, np.uint32)
    for window, block in ids:
        # A block sees the corners on its top and left edges, and on the image's far edges.
        last_row, last_column = window.bottom == shape[0], window.right == shape[1]
        framed = np.pad(block, ((1, int(last_row)), (1, int(last_column))))
        framed[0] = above[window.left :][: framed.shape[1]]
        if window.left:
            framed[1 : 1 + len(block), 0] = before
        below[1:][window.slices[1]], before = block[-1], block[:, -1]
        corners = _corners(framed, window.top, window.left)
        ends = bottoms[corners["id"]]
        for end in np.unique(ends).tolist():
            waiting[end].append(corners[ends == end])
        if last_column:
            above, below = below, above
            for end in sorted(end for end in waiting if end < window.bottom or last_row):
                yield from _trace(np.concatenate(waiting.pop(end)))


def _corners(framed: Array, top: int, left: int) -> Array:
    """The corners at the points where four pixels of `framed` meet."""
    across, down = framed[:, 1:] != framed[:, :-1], framed[1:] != framed[:-1]
    turning = (across[1:] | across[:-1]) & (down[:, 1:] | down[:, :-1])
    y, x = np.divmod(np.flatnonzero(turning), turning.shape[1])
    found = []
    for south, east in ((0, 0), (0, 1), (1, 0), (1, 1)):
        own, opposite = framed[y + south, x + east], framed[y + 1 - south, x + 1 - east]
        one, other = framed[y + 1 - south, x + east], framed[y + south, x + 1 - east]
        # Where a region meets itself diagonally, its outlines turn round the two other pixels.
        convex = (own != one) & (own != other) & (own != opposite)
        concave = (own != one) & (one == other)
        for owner, turns, leaves in ((own, convex, south == east), (one, concave, south != east)):
            at = np.flatnonzero(turns & (owner > 0))
            corners = np.empty(len(at), CORNER)
            corners["id"], corners["y"], corners["x"] = owner[at], y[at] + top, x[at] + left
            corners["south"], corners["east"], corners["across"] = south, east, leaves
            found.append(corners)
    return np.concatenate(found)


def _trace(corners: Array) -> Iterator[tuple[int, list[Array]]]:
    """Link all the corners of some regions. Along any line, a region's corners pair up in order."""
    corners = corners[np.lexsort([corners[key] for key in ("east", "x", "y", "id")])]
    by_column = np.lexsort([corners[key] for key in ("south", "y", "x", "id")])
    row_partner = np.arange(len(corners)) ^ 1
    following = np.empty_like(row_partner)
    following[by_column] = by_column[row_partner]
    following = np.where(corners["across"], row_partner, following)
    points = np.stack([corners["x"], corners["y"]], 1)
    ids, starts = np.unique(corners["id"], return_index=True)
    for region, start, end in zip(ids, starts, [*starts[1:], len(corners)], strict=True):
        cycles = _cycles((following[start:end] - start).tolist())
        yield int(region), [points[start:end][cycle] for cycle in cycles]


def _cycles(following: list[int]) -> Iterator[list[int]]:
    """The cycles of a permutation, each closed, starting with the one through 0."""
    for start in range(len(following)):
        cycle, at = [start], start
        while following[at] >= 0:
            following[at], at = -1, following[at]
            cycle.append(at)
        if len(cycle) > 1:
            yield cycle
