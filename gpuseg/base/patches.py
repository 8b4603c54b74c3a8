"""Where to sample an image: evenly, at random, and where its pixels are valid."""

from itertools import compress
from math import isqrt
from typing import NamedTuple

import numpy as np

from gpuseg.base.sources import Pixels, Source
from gpuseg.base.windows import Window, cover

RETRIES = 3  # rounds of drawing again for the patches that missed the valid pixels
SPARSE = 16  # when under 1 patch in this many hits, the image is searched for its valid pixels
SEARCH_TILE = 1024
ENOUGH = 0.25  # the valid share that makes a patch worth keeping, where any patch reaches it


class Place(NamedTuple):
    """Where a patch was read."""

    image: int  # its index in a list
    window: Window


def grid_shape(shape: tuple[int, int], pitch: int, count: int) -> tuple[int, int]:
    """Rows and columns of up to `count` strata, near square, that each hold a patch."""
    most_rows, most_columns = max(1, shape[0] // pitch), max(1, shape[1] // pitch)
    rows = min(max(1, isqrt(count * shape[0] // shape[1])), most_rows, count)
    columns = min(count // rows, most_columns)
    return min(count // columns, most_rows), columns


def draw_patches(
    source: Source, pitch: int, align: int, grid: tuple[int, int], rng: np.random.Generator
) -> list[Pixels]:
    """The pixels of `find_patches`."""
    return [pixels for _, pixels in find_patches(source, pitch, align, grid, rng)]


def find_patches(
    source: Source, pitch: int, align: int, grid: tuple[int, int], rng: np.random.Generator
) -> list[tuple[Window, Pixels]]:
    """Read up to one patch of `pitch` pixels a side per stratum, in scene order.

    Patches start at multiples of `align`, so their cells are ones that `predict` will meet.
    The list is empty only if the image has no valid pixel.
    """
    (height, width, _), (rows, columns) = source.shape, grid
    strata = [
        Window(
            i * height // rows,
            j * width // columns,
            (i + 1) * height // rows,
            (j + 1) * width // columns,
        )
        for i in range(rows)
        for j in range(columns)
    ]
    found = _try(source, pitch, align, strata, rng)
    if len(found) * SPARSE < len(strata):
        found = _search(source, pitch, len(strata), rng)
    homes = [home for home, *_ in found]
    # No more patches than fit side by side: a method would take repeated pixels for evidence.
    room = sum(max(1, home.shape[0] // pitch) * max(1, home.shape[1] // pitch) for home in homes)
    for _ in range(RETRIES if homes else 0):
        missing = min(len(strata), room) - len(found)
        again = [homes[i] for i in rng.integers(len(homes), size=missing)]
        found += _try(source, pitch, align, again, rng)
    return [(window, pixels) for _, window, pixels in sorted(found, key=lambda one: one[0])]


def widened(window: Window, shape: tuple[int, ...], pitch: int, align: int) -> Window:
    """A patch of `pitch` pixels round the middle of a window, within an image of this `shape`."""
    top, left = ((first + last - pitch) // 2 for first, last in (window[::2], window[1::2]))
    return _patch_at(shape, top - top % align, left - left % align, pitch)


def _try(
    source: Source, pitch: int, align: int, strata: list[Window], rng: np.random.Generator
) -> list[tuple[Window, Window, Pixels]]:
    """Draw a patch in each stratum, and return the useful ones after their strata and windows."""
    windows = []
    for stratum, (down, across) in zip(strata, rng.random((len(strata), 2)), strict=True):
        top = stratum.top + int(down * (stratum.shape[0] - pitch + 1))
        left = stratum.left + int(across * (stratum.shape[1] - pitch + 1))
        windows.append(_patch_at(source.shape, top - top % align, left - left % align, pitch))
    patches = source.read_many(windows)
    shares = [np.count_nonzero(p.usable()) / (pitch * pitch) for p in patches]
    least = ENOUGH * max(shares, default=0)
    return list(compress(zip(strata, windows, patches, strict=True), np.greater(shares, least)))


def _search(
    source: Source, pitch: int, count: int, rng: np.random.Generator
) -> list[tuple[Window, Window, Pixels]]:
    """Read the whole image, and return patches that cover its valid pixels, `count` at most."""
    side = max(1, SEARCH_TILE // pitch) * pitch
    homes = []
    for window in cover(source.shape[:2], side):
        usable = source.read_many([window])[0].usable()
        for axis in (0, 1):
            usable = np.logical_or.reduceat(usable, range(0, usable.shape[axis], pitch), axis)
        homes += [
            _patch_at(source.shape, window.top + row * pitch, window.left + column * pitch, pitch)
            for row, column in np.argwhere(usable).tolist()
        ]
    homes = sorted(homes[i] for i in rng.permutation(len(homes))[:count])
    return list(zip(homes, homes, source.read_many(homes), strict=True))


def _patch_at(shape: tuple[int, ...], top: int, left: int, pitch: int) -> Window:
    height, width = shape[:2]
    top, left = max(0, min(top, height - pitch)), max(0, min(left, width - pitch))
    return Window(top, left, min(top + pitch, height), min(left + pitch, width))
