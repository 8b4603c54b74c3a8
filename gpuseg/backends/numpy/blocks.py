"""Block features: the mean and deviation of 50%-overlapped windows, one level at a time."""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.grids import Grid, Moments, coarser
from gpuseg.base.windows import Window

STRIP = 1 << 16  # sites times bands at a time, to stay in the cache
LEAST_ROWS = 4  # of sites in a strip, which also reads a row of cells above and below
WRAPPING_SITE = 4  # up to this size, count * squares - sums**2 is below 2**31 though its terms wrap


def describe(cells: Moments, grid: Grid, corner: tuple[int, int], core: Window) -> Moments:
    """Fill the `core` sites of `grid` from a tile's cells, and return cells of twice the side.

    A site is 2 x 2 cells, and its window the 4 x 4 cells around it, as far as they lie in the
    tile. The tile has an even number of cells each way, and its first site is the grid's site
    `corner`. Over a window's n valid pixels, the mean is sum / n and the deviation
    sqrt(n * squares - sum**2) / n, both from exact integers in float32, rounded down. A site with
    no valid pixel of its own gets zeros.
    """
    coarse = coarser(cells, grid, np)
    bands, height, width = coarse.sums.shape
    inner = core.within(Window(*corner, 0, 0))
    step = max(LEAST_ROWS, STRIP // (bands * width))
    for top in range(0, height, step):
        rows = slice(top, min(top + step, height))
        moments = _window_moments(cells, rows, coarse)
        first, last = max(top, inner.top), min(rows.stop, inner.bottom)
        if first < last:
            part = np.s_[..., first - top : last - top, inner.left : inner.right]
            out = grid.features[:, first + corner[0] : last + corner[0], core.left : core.right]
            _write_features(*(moment[part] for moment in moments), out=out, site=grid.site)
    grid.valid[core.slices] = True if coarse.counts is None else coarse.counts[inner.slices] > 0
    if coarse.counts is not None:
        grid.features[:, *core.slices] *= grid.valid[core.slices]
    return coarse


def _window_moments(cells: Moments, rows: slice, coarse: Moments) -> list[Array]:
    """Fill some rows of `coarse`, and return their windows' counts, sums and perhaps squares."""
    halves = _halves(cells.sums, rows, np.dtype(np.uint32))
    sums = _pool(halves, coarse.sums[:, rows])
    if cells.counts is None or coarse.counts is None:
        height, width = coarse.sums.shape[1:]
        counts = np.outer(_spans(height, cells.side)[rows], _spans(width, cells.side))
    else:
        counts = _pool(_halves(cells.counts, rows, sums.dtype), coarse.counts[rows]).clip(1)
    if coarse.squares is None:
        return [counts, sums]
    if cells.squares is None:
        halves *= halves
    else:
        halves = _halves(cells.squares, rows, coarse.squares.dtype)
    return [counts, sums, _pool(halves, coarse.squares[:, rows])]


def _spans(sites: int, side: int) -> Array:
    """The length in pixels of each window along one axis of a tile."""
    spans = np.full(sites, 4 * side, np.uint32)
    spans[0] -= side
    spans[-1] -= side
    return spans


def _halves(planes: Array, rows: slice, dtype: np.dtype) -> Array:
    """The even and the odd columns of the cells that some rows' windows cover, 0 outside."""
    *lead, height, width = planes.shape
    top, bottom = 2 * rows.start - 1, 2 * rows.stop + 1
    halves = np.empty((2, *lead, bottom - top, width // 2), dtype)
    halves[..., 0, :] = halves[..., -1, :] = 0
    inside = slice(max(top, 0), min(bottom, height))
    for parity, half in enumerate(halves):
        half[..., inside.start - top : inside.stop - top, :] = planes[..., inside, parity::2]
    return halves


def _pool(halves: Array, blocks: Array) -> Array:
    """Write the sums of 2 x 2 cells to `blocks`, and return those of the 4 x 4 around them."""
    even, odd = halves
    across = even + odd
    np.add(across[..., 1:-1:2, :], across[..., 2::2, :], out=blocks)
    across[..., 1:] += odd[..., :-1]
    across[..., :-1] += even[..., 1:]
    pairs = across[..., ::2, :] + across[..., 1::2, :]
    return pairs[..., :-1, :] + pairs[..., 1:, :]


def _write_features(
    counts: Array, sums: Array, squares: Array | None = None, *, out: Array, site: int
) -> None:
    divisor = counts.view(np.int32).astype(np.float32)
    means = sums.view(np.int32).astype(np.float32)
    means /= divisor
    out[: len(sums)] = means
    if squares is not None:
        exact = np.uint32 if site <= WRAPPING_SITE else np.uint64
        spread = np.multiply(squares, counts, dtype=exact)
        spread -= np.square(sums, dtype=exact)
        deviations = np.sqrt(spread.view(f"i{spread.itemsize}").astype(np.float32))
        deviations /= divisor
        out[len(sums) :] = deviations
