"""The scores of square sites, and from them those of finer ones and of pixels, bilinearly.

A score lies at its site's centre, and the outermost sites repeat outwards. Scores are int16 in
0..MAX_SCORE, and what is interpolated is rounded down. A site is 2, 4, 8 ... 64 pixels a side.
"""

from collections.abc import Callable

import numpy as np

from gpuseg.backends.numpy import mean_field, pyramid, texture
from gpuseg.backends.numpy.gaussians import class_costs
from gpuseg.base.arrays import Array
from gpuseg.base.operands.mean_field import CERTAIN, FULL_TRUST, WEIGHT_SHIFT
from gpuseg.base.operands.scores import BLURS, MAX_SCORE, Mixtures
from gpuseg.base.operands.texture import Projection

STRIP = 1 << 17  # pixels times classes worked on at a time, to stay in the cache


def smoothed(fine: Array, coarse: Array) -> Array:
    """Return the `pyramid.halve` of `fine` and then `coarse` (n, h, w), after BLURS short blurs."""
    planes = np.concatenate([pyramid.halve(fine), coarse])
    for _ in range(BLURS):
        planes = mean_field.blur(planes, 1)
    return planes


def beliefs(
    features: Array, projection: Projection | None, classes: Mixtures, trust: Array | None
) -> Array:
    """Return the softmax (K, h, w) int16 in 0..CERTAIN of the costs of features, once projected.

    It is scaled by `trust` (h, w) uint8 in 0..FULL_TRUST, if given.
    """
    projected = features if projection is None else texture.project(features, projection)
    costs = classes.least(class_costs(projected, classes.components))
    shares = mean_field.beliefs(mean_field.evidence(costs, CERTAIN, None), -1 << WEIGHT_SHIFT, None)
    return shares if trust is None else shares * trust // FULL_TRUST


def surprised(beliefs: Array, tables: Array, coarser: Array | None) -> Array:
    """Return scores (K, h, w): the cost of each site's surroundings, and then of its own belief.

    `tables` is a host array (K, 2, CERTAIN + 1) int16 in 0..MAX_SCORE, of what a site's own belief
    costs and what its surroundings' does. Those are the halved beliefs after a blur of radius 2.
    Their cost is added to the `coarser` scores (K, h / 2, w / 2). Each sum stops at MAX_SCORE.
    """

    def added(scores: Array | int, shares: Array, column: int) -> Array:
        total = np.empty(shares.shape, np.int16)
        for table, plane, out in zip(tables[:, column], shares, total, strict=True):
            table.take(plane, out=out, mode="wrap")
        total += scores
        return total.clip(0, MAX_SCORE, out=total)

    around = mean_field.blur(pyramid.halve(beliefs), 2)
    return added(_doubled(added(0 if coarser is None else coarser, around, 1)), beliefs, 0)


def of_labels(scores: Array, labels: Array) -> Array:
    """Return each pixel's score (H, W) int16 for its own label, which is below K."""
    squares = _Squares(scores, labels.shape)

    def own(part: Array, runs: Array) -> Array:
        fine = squares.interpolated(part)
        return np.take_along_axis(fine, runs.astype(np.intp), 0)[0]

    return squares.fill(labels[None], own, np.zeros(squares.shape, np.int16), None)


def cheapest(costs: Array, colours: Array, classes: Mixtures, limit: int) -> Array:
    """Return the label (H, W) uint8, from 1, with the least total; ties go to the lowest.

    A total is the class's interpolated `costs` (K, h, w), plus how much dearer it is than the
    cheapest class for the pixel's `colours` (P <= 8, H, W) int16, up to `limit` <= MAX_SCORE.
    """
    squares = _Squares(costs, colours.shape[1:])
    best, lead = _best_two(squares.padded)
    # Where one class leads by more than the limit at all four corners, colours change nothing.
    sure = np.where(lead > limit, best, np.uint8(255))
    first = sure[:-1, :-1]
    settled = (first == sure[:-1, 1:]) & (first == sure[1:, :-1]) & (first == sure[1:, 1:])

    def winners(part: Array, runs: Array) -> Array:
        return _first_least(_totals(squares.interpolated(part), runs, classes, limit))[0]

    labels = squares.fill(colours, winners, first, np.flatnonzero(~settled | (first == 255)))
    labels += 1
    return labels


def leads(costs: Array, colours: Array, classes: Mixtures, limit: int) -> Array:
    """Return how far below the second least of `cheapest`'s totals the least is, (H, W) int16."""
    squares = _Squares(costs, colours.shape[1:])

    def lead(part: Array, runs: Array) -> Array:
        return _best_two(_totals(squares.interpolated(part), runs, classes, limit))[1]

    return squares.fill(colours, lead, np.zeros(squares.shape, np.int16), None)


def _doubled(scores: Array) -> Array:
    padded = _padded(scores, 1).view(np.uint16)
    count, height, width = scores.shape
    rows, near = np.empty((count, height, 2, width + 2), np.uint16), 3 * padded[:, 1:-1]
    np.add(near, padded[:, :-2], out=rows[:, :, 0])
    np.add(near, padded[:, 2:], out=rows[:, :, 1])
    doubled, near = np.empty((count, height, 2, width, 2), np.uint16), 3 * rows[..., 1:-1]
    np.add(near, rows[..., :-2], out=doubled[..., 0])
    np.add(near, rows[..., 2:], out=doubled[..., 1])
    doubled >>= 4
    return doubled.view(np.int16).reshape(count, 2 * height, 2 * width)


def _totals(costs: Array, colours: Array, classes: Mixtures, limit: int) -> Array:
    totals = classes.least(class_costs(colours, classes.components))
    totals -= totals.min(0)
    totals.clip(0, limit, out=totals)
    totals += costs
    return totals


def _first_least(totals: Array) -> tuple[Array, Array]:
    least = totals.min(0)
    ranks = np.arange(len(totals), 0, -1, dtype=np.uint8).reshape(-1, *(1,) * least.ndim)
    return len(totals) - ((totals == least).view(np.uint8) * ranks).max(0), least


def _best_two(totals: Array) -> tuple[Array, Array]:
    """The first class with the least total, and its lead over the next."""
    best, least = _first_least(totals)
    classes = np.arange(len(totals), dtype=np.uint8).reshape(-1, *(1,) * least.ndim)
    return best, (totals + (classes == best) * np.int16(1 << 14)).min(0) - least


def _padded(planes: Array, width: int) -> Array:
    return np.pad(planes, ((0, 0), (width, width), (width, width)), "edge")


class _Squares:
    """The squares of pixels between the centres of four sites, which interpolate the same four."""

    def __init__(self, scores: Array, shape: tuple[int, ...]) -> None:
        self.padded, self.site = _padded(scores, 1), shape[0] // scores.shape[1]
        self.shape = scores.shape[1] + 1, scores.shape[2] + 1
        far = np.arange(1, 2 * self.site, 2, dtype=np.float32) / (2 * self.site)
        line = np.stack([1 - far, far])
        self.shares = np.einsum("iy,jx->yijx", line, line).reshape(self.site, 4, self.site)

    def interpolated(self, squares: Array) -> Array:
        """The scores (K, site, n, site) in some squares. Float32 holds every sum exactly."""
        pitch = self.shape[1] + 1
        corners = (squares + squares // self.shape[1])[:, None] + [0, 1, pitch, pitch + 1]
        around = self.padded.reshape(len(self.padded), -1).take(corners, 1).astype(np.float32)
        return (around[:, None] @ self.shares).astype(np.int16)

    def fill(
        self, planes: Array, work: Callable[[Array, Array], Array], rest: Array, some: Array | None
    ) -> Array:
        """Pixels that hold `work(squares, their planes)` in `some` squares or all, else `rest`."""
        site, width, half = self.site, self.shape[1], self.site // 2
        some = np.arange(rest.size) if some is None else some
        result = rest.repeat(site, 1).repeat(site, 0)
        if len(some):
            runs = _padded(planes, half).reshape(len(planes), -1, site)
            run = np.dtype((np.void, site * result.itemsize))
            step = max(1, STRIP // (site * site * max(4, len(self.padded))))
            for start in range(0, len(some), step):
                part = some[start : start + step]
                lines = part + part // width * width * (site - 1) + width * np.arange(site)[:, None]
                found = np.ascontiguousarray(work(part, runs.take(lines, 1)))
                result.view(run).put(lines, found.view(run))
        return np.ascontiguousarray(result[half:-half, half:-half])
