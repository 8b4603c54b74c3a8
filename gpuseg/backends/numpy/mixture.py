"""The steps of fitting and merging Student-t classes of cells.

Estimates are in float64, so a kernel's differ from these in the last bits. That is lost when the
models are rounded to whole numbers.

`groups` (K, 2) is a host array that makes K classes of earlier ones: each is the union of the two
that its row names, which may be the same.
"""

from functools import cache, lru_cache

import numpy as np

from gpuseg.backends.numpy.gaussians import class_costs
from gpuseg.base.arrays import Array
from gpuseg.base.operands.estimates import estimate, rounded
from gpuseg.base.operands.gaussians import Gaussians
from gpuseg.base.operands.mean_field import CERTAIN
from gpuseg.base.operands.mixture import (
    COST_RANGE,
    PRIOR,
    SHORTLIST,
    SPAN,
    Cells,
    Costing,
    Pairs,
    Totals,
)

NONE = 255  # the label of a site that is not learned from


def renew(
    cells: Cells, costing: Costing, totals: Totals, groups: Array, stale: Array, costs: Array
) -> tuple[Array, Array]:
    """Return the costs (K, h, w) int16 of `groups`, and beliefs that are CERTAIN of their cells.

    A class that is `stale` (K,) gets a new model. Any other keeps the `costs` of its first part.
    """
    first, second = groups.T.astype(np.uint8)[:, :, None, None]
    beliefs = ((totals.labels == first) | (totals.labels == second)) * np.int16(CERTAIN)
    costs = costs.take(groups[:, 0], 0)
    if stale.any():
        moments = _joined(totals.moments[:, 0], groups)
        _, mean, covariance = estimate(moments, costing.shrink, cells.noise)
        *parts, log_volume = rounded(mean[stale], covariance[stale])
        offset = np.rint(costing.unit * (log_volume - costing.floor)).clip(0, COST_RANGE)
        models = Gaussians._make([*parts, offset.astype(np.int16), costing.table])
        costs[stale] = class_costs(cells.features, models)
    return costs, beliefs


def add_up(cells: Cells, labels: Array, groups: Array, earlier: Totals | None) -> Totals:
    """The totals of `labels`, whose classes are `groups` of those `earlier`, if there were any.

    The earlier totals only spare work, where few cells have changed class.
    """
    count, d = len(groups), len(cells.features)
    now = _members(labels, cells.known)
    if earlier is None:
        moments = np.zeros((count, 2, d + 1, d + 1), np.int64)
        then = [np.full_like(part, NONE) for part in now]
    else:
        moments, into = _joined(earlier.moments, groups), np.full(NONE + 1, NONE, np.uint8)
        into[groups.T] = np.arange(count)
        then = [into.take(part) for part in _members(earlier.labels, cells.known)]
    for kind, features in enumerate((cells.features, cells.blocks)):
        _move(moments[:, kind], features.reshape(d, -1), then[kind].ravel(), now[kind].ravel())
    return Totals(labels, moments, _crossings(cells, now[0], count))


def compare(cells: Cells, totals: Totals, shrink: float, weight: float) -> tuple[Array, Pairs]:
    """Return the classes' sizes (K,), and up to SHORTLIST pairs that look alike and are not empty.

    Both are in host memory, so this waits for the device. In a pair's `size` and `border`, a cell
    counts as `weight`.
    """
    count, mean, covariance = estimate(totals.moments[:, 0], shrink, cells.noise)
    i, j = _all_pairs(len(count))
    if not count.all():
        both = count[i] * count[j] > 0
        i, j = i[both], j[both]
    size = weight / (1 / count[i] + 1 / count[j])
    touching = weight * (totals.crossings[i, j, -1] + totals.crossings[j, i, -1])
    border = touching * cells.period / max(1, cells.period - 1) / np.sqrt(size) + 0.5
    gap, variance = mean[i] - mean[j], covariance.diagonal(0, 1, 2)
    distance = np.log1p((gap**2 / (variance[i] + variance[j])).sum(1) / 2)
    short = np.argsort(distance * (np.sqrt(size) / border), kind="stable")[:SHORTLIST]
    i, j, gap = i[short], j[short], gap[short]

    pooled = (covariance[i] + covariance[j]) / 2
    axes = np.linalg.solve(pooled, gap[:, :, None])[:, :, 0]
    squared = np.vecdot(gap, axes) + 1e-6
    axes /= squared[:, None]
    volume = _log_determinants(covariance)
    excess = _log_determinants(pooled) - (volume[i] + volume[j]) / 2
    drift = _block_variances(totals.moments[:, 1], mean, covariance, axes)
    drift = (drift[i, np.arange(len(i))] + drift[j, np.arange(len(i))]) / 2
    forth, back = totals.crossings[i, j], totals.crossings[j, i]
    crossed = np.vecdot((forth - back)[:, :-2], axes)
    measures = squared, excess, drift, crossed, (forth + back)[:, -2], size[short], border[short]
    return count, Pairs(*np.array([i, j, *measures]))


def _joined(moments: Array, groups: Array) -> Array:
    joined, two = moments[groups[:, 0]], groups[:, 0] != groups[:, 1]
    joined[two] += moments[groups[two, 1]]
    return joined


def _members(labels: Array, known: Array) -> list[Array]:
    """The class that each cell counts for, and each block, or NONE."""
    owners = labels | (known.view(np.uint8) - 1)
    twos = owners.view(np.uint16)
    pure = (twos[::2] == twos[1::2]) & (owners[::2, ::2] == owners[::2, 1::2])
    return [owners, owners[::2, ::2] | (pure.view(np.uint8) - 1)]


def _move(moments: Array, features: Array, then: Array, now: Array) -> None:
    """Take the sites (d, n) that have changed class out of one's moments and into another's."""
    moved = np.flatnonzero(then != now)
    owners = np.concatenate([now.take(moved), then.take(moved)])
    ends = np.bincount(owners, minlength=len(moments))[: len(moments)].cumsum().tolist()
    order = np.argsort(owners, kind="stable")[: ends[-1]]
    x = np.ones((len(features) + 1, len(order)))
    x[:-1] = features.take(moved.take(order, mode="wrap"), 1)
    signed, changes = x * np.where(order < len(moved), 1.0, -1.0), np.empty(moments.shape)
    for change, start, end in zip(changes, [0, *ends], ends, strict=False):
        np.matmul(signed[:, start:end], x[:, start:end].T, out=change)
    moments += changes.astype(np.int64)


def _crossings(cells: Cells, labels: Array, count: int) -> Array:
    planes = cells.features.reshape(len(cells.features), -1)
    totals = np.zeros((count * count, len(planes) + 2), np.int64)
    for column, lag in ((-1, 1), (-2, SPAN)):
        first, second = _across(labels, lag, cells.period)
        pairs = labels.take(first).astype(np.uint16) * count + labels.take(second)
        totals[:, column] = sizes = np.bincount(pairs, minlength=len(totals))
    if len(pairs):
        order, used = np.argsort(pairs, kind="stable"), sizes > 0
        steps = planes.take(first.take(order), 1) - planes.take(second.take(order), 1)
        totals[used, :-2] = np.add.reduceat(steps, (sizes.cumsum() - sizes)[used], 1, np.int64).T
    return totals.reshape(count, count, -1)


def _across(labels: Array, lag: int, period: int) -> tuple[Array, Array]:
    """The flat places of pairs of cells that are `lag` apart, and in two classes."""
    flat, steps, starts = labels.ravel(), (lag * labels.shape[1], lag), []
    for step, within in zip(steps, _within(labels.shape, lag, period), strict=True):
        near, far = flat[:-step], flat[step:]
        crossed = (near != far) & (np.maximum(near, far) != NONE) & within[:-step]
        starts.append(np.flatnonzero(crossed))
    return np.concatenate(starts), np.concatenate([starts[0] + steps[0], starts[1] + steps[1]])


@lru_cache(4)
def _within(shape: tuple[int, ...], lag: int, period: int) -> Array:
    """Whether the cell `lag` below each cell, and the one to its right, is in its square (2, n)."""
    at = np.indices(shape).reshape(2, -1)
    return (at % period + lag < period) & (at + lag < np.array(shape)[:, None])


@cache
def _all_pairs(count: int) -> tuple[Array, Array]:
    return np.triu_indices(count, 1)


def _log_determinants(covariances: Array) -> Array:
    return 2 * np.log(np.linalg.cholesky(covariances).diagonal(0, 1, 2)).sum(1)


def _block_variances(moments: Array, mean: Array, covariance: Array, axes: Array) -> Array:
    """Of each class's blocks about its mean, along each of the axes (n, d)."""
    count, centre, total = moments[:, -1:, -1], mean @ axes.T, moments[:, -1, :-1] @ axes.T
    squares = np.vecdot(axes @ (moments[:, :-1, :-1] + PRIOR / 2 * covariance), axes)
    return (squares - centre * (2 * total - count * centre)) / (count + PRIOR)
