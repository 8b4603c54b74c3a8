"""The steps of the mixture's fit against plain loops, on both backends."""

from itertools import combinations, product

import numpy as np
import pytest

import gpuseg
from gpuseg.backends.numpy.gaussians import class_costs
from gpuseg.base.operands.gaussians import Gaussians
from gpuseg.base.operands.mean_field import CERTAIN
from gpuseg.base.operands.mixture import COST_RANGE, PRIOR, SHORTLIST, SPAN, Cells, Costing
from gpuseg.methods import class_models

SHRINK = 20
# Features, shape, classes and period. The last class is always empty.
GRIDS = [
    (28, (12, 18), 4, 6),
    (1, (2, 8), 3, 8),
    (8, (10, 8), 9, 99),
    (32, (8, 8), 2, 8),
    (13, (46, 50), 3, 16),
]


class Grid:
    def __init__(self, backend, d, shape, count, period, seed=0):
        rng, self.backend, self.count = np.random.default_rng(seed), backend, count
        coarse = rng.integers(count - 1, size=np.floor_divide(shape, 2)).repeat(2, 0).repeat(2, 1)
        speckle = rng.integers(count - 1, size=shape)
        self.labels = np.where(rng.random(shape) < 0.1, speckle, coarse).astype(np.uint8)
        spread = np.tensordot(rng.normal(0, 40, (d, d)), rng.normal(size=(d, *shape)), 1)
        features = (rng.normal(0, 300, (d, count))[:, self.labels] + spread).clip(-2047, 2047)
        features, root = features.astype(np.int16), rng.normal(size=(d, d))
        known, noise = rng.random(shape) < 0.9, root @ root.T + np.eye(d)
        self.host = Cells(features, features[:, 1::2, ::2].copy(), known, period, noise)
        self.cells = Cells(*(x if x is period else backend.upload(x) for x in self.host))
        alone = np.arange(count).repeat(2).reshape(-1, 2)
        self.totals = backend.mixture.add_up(self.cells, backend.upload(self.labels), alone, None)

    def add_up(self, labels, count):
        """The moments and crossings of some labels."""
        features, blocks, known, period, _ = self.host
        moments = np.zeros((count, 2, *[len(features) + 1] * 2), np.int64)
        crossings = np.zeros((count, count, len(features) + 2), np.int64)
        for y, x in np.argwhere(known):
            own, square = labels[y, x], np.s_[y : y + 2, x : x + 2]
            moments[own, 0] += np.outer(*[np.r_[features[:, y, x].astype(int), 1]] * 2)
            if y % 2 == x % 2 == 0 and (known[square] & (labels[square] == own)).all():
                moments[own, 1] += np.outer(*[np.r_[blocks[:, y // 2, x // 2].astype(int), 1]] * 2)
            for lag, (down, across) in product((1, SPAN), ((1, 0), (0, 1))):
                v, u = y + lag * down, x + lag * across
                near = (v // period, u // period) == (y // period, x // period)
                if near and v < len(known) and u < known.shape[1] and known[v, u]:
                    step = [*(features[:, y, x] - features[:, v, u]), 1, 0]
                    if labels[v, u] != own:
                        crossings[own, labels[v, u]] += (
                            step if lag == SPAN else np.eye(len(step), dtype=int)[-1]
                        )
        return moments, crossings

    @property
    def groups(self):
        """The first class is joined to the last but one, and the empty one is dropped."""
        return np.array([[0, self.count - 2], *([k, k] for k in range(1, self.count - 2))])


@pytest.fixture(params=GRIDS, ids=str)
def grid(request, backend):
    return Grid(backend, *request.param)


def test_totals_are_the_same_afresh_and_from_earlier_ones(grid):
    backend, groups, rng = grid.backend, grid.groups, np.random.default_rng(1)
    moved = rng.integers(len(groups), size=grid.labels.shape, dtype=np.uint8)
    labels = np.where(rng.random(moved.shape) < 0.2, moved, grid.labels % len(groups))
    later = backend.mixture.add_up(grid.cells, backend.upload(labels), groups, grid.totals)
    for totals, case in ((grid.totals, (grid.labels, grid.count)), (later, (labels, len(groups)))):
        for found, expected in zip(totals[1:], grid.add_up(*case), strict=True):
            np.testing.assert_array_equal(backend.download(found), expected)


def test_stale_classes_get_new_costs_and_the_others_keep_theirs(grid):
    backend, groups, (features, *_, noise) = grid.backend, grid.groups, grid.host
    earlier = np.random.default_rng(1).integers(999, size=(grid.count, *features.shape[1:]))
    stale, table = np.arange(len(groups)) % 3 != 1, class_models.cost_table(len(noise), 2.1, 10)
    costing = Costing(SHRINK, 2.1, 3.0, backend.upload(table))
    costs, beliefs = backend.mixture.renew(
        grid.cells, costing, grid.totals, groups, stale, backend.upload(earlier.astype(np.int16))
    )
    members = np.array([np.isin(grid.labels, group) for group in groups])
    moments = grid.add_up(members.argmax(0), len(groups))[0][:, 0]
    *parts, volume = class_models.rounded(*class_models.estimate(moments, SHRINK, noise)[1:])
    offset = np.rint(2.1 * (volume - 3)).clip(0, COST_RANGE).astype(np.int16)
    fresh = class_costs(features, Gaussians(*parts, offset, table))
    expected = np.where(stale[:, None, None], fresh, earlier[groups[:, 0]])
    np.testing.assert_array_equal(backend.download(costs), expected)
    np.testing.assert_array_equal(backend.download(beliefs), members * CERTAIN)


def test_the_pairs_most_alike_are_measured(grid):
    (moments, crossings), period = grid.add_up(grid.labels, grid.count), grid.host.period
    sizes, mean, covariance = class_models.estimate(moments[:, 0], SHRINK, grid.host.noise)
    expected = []
    for a, b in combinations(np.flatnonzero(sizes), 2):
        gap, pooled = mean[a] - mean[b], (covariance[a] + covariance[b]) / 2
        squared = gap @ np.linalg.inv(pooled) @ gap + 1e-6
        axis, drift = np.linalg.inv(pooled) @ gap / squared, 0
        for k in (a, b):
            centred = np.r_[axis, -axis @ mean[k]]
            scatter = centred @ moments[k, 1] @ centred + PRIOR / 2 * axis @ covariance[k] @ axis
            drift += scatter / (moments[k, 1, -1, -1] + PRIOR) / 2
        volumes = np.linalg.slogdet([pooled, covariance[a], covariance[b]])[1]
        size, (steps, touching) = (
            0.7 / (1 / sizes[a] + 1 / sizes[b]),
            (crossings[a, b] + crossings[b, a])[-2:],
        )
        border = 0.7 * touching * period / (period - 1) / size**0.5 + 0.5
        score = np.log1p((gap**2 / pooled.diagonal()).sum() / 4) * size**0.5 / border
        crossed, excess = (crossings[a, b] - crossings[b, a])[:-2] @ axis, volumes @ [1, -0.5, -0.5]
        expected.append([score, a, b, squared, excess, drift, crossed, steps, size, border])
    found, pairs = grid.backend.mixture.compare(grid.cells, grid.totals, SHRINK, 0.7)
    np.testing.assert_array_equal(found, sizes)
    expected = np.reshape(sorted(expected)[:SHORTLIST], (-1, 10))[:, 1:]
    np.testing.assert_allclose(np.transpose(pairs), expected, 1e-8, 1e-10)


@pytest.mark.unchecked
@pytest.mark.parametrize("scale", [4, 8])
def test_both_backends_make_the_same_merges(cuda, scale):
    image = gpuseg.scenes.mosaic((128, 160), 4)[0]
    ours, theirs = (gpuseg.diagnose(image, scale=scale, backend=name) for name in ("numpy", "cuda"))
    assert len(ours.labels) > 4
    np.testing.assert_array_equal(ours.labels, theirs.labels)
    np.testing.assert_allclose(ours.evidence, theirs.evidence, atol=1e-8)


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize(("shape", "count", "period"), [((10, 10), 255, 4), ((6, 6), 1, 6)])
def test_totals_of_the_most_classes_and_of_one(backend, depth, shape, count, period):
    grid, rng = Grid(backend, depth, shape, 2, period), np.random.default_rng(1)
    labels = rng.integers(max(0, count - 4), count, shape, np.uint8)
    alone = np.arange(count).repeat(2).reshape(-1, 2)
    totals = backend.mixture.add_up(grid.cells, backend.upload(labels), alone, None)
    for found, expected in zip(totals[1:], grid.add_up(labels, count), strict=True):
        np.testing.assert_array_equal(backend.download(found), expected)
