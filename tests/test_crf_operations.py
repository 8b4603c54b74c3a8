"""The crf's operations against plain-loop definitions, on each backend."""

from itertools import product

import numpy as np
import pytest

from gpuseg.base.operands.grids import FEATURE_LIMIT, PROJECT_SHIFT, Grid, Linear, Moments
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.base.windows import Window


def random_features(shape, seed=0):
    return np.random.default_rng(seed).integers(-4095, 4096, shape, np.int16)


def random_linear(count, depth, size=50):
    rng = np.random.default_rng(1)
    weights = rng.integers(-size, size, (depth, count), np.int32).T
    return Linear(weights, rng.integers(-1000 * size, 1000 * size, count))


def score(functions, k, vector):
    return int(functions.weights[k].astype(np.int64) @ vector + functions.offsets[k])


def window_features(levels, valid, y, x, site):
    rows, columns = (
        slice(max(0, i * site - site // 2), (i + 1) * site + site // 2) for i in (y, x)
    )
    values = levels[:, rows, columns][:, valid[rows, columns]].astype(np.int64)
    if not valid[y * site : (y + 1) * site, x * site : (x + 1) * site].any():
        return np.zeros(2 * len(levels))
    n, sums = values.shape[1], values.sum(1)
    spread = n * np.square(values).sum(1) - np.square(sums)
    both = np.concatenate([sums.astype(np.float32), np.sqrt(spread.astype(np.float32))])
    return (both / np.float32(n)).astype(np.int16)


@pytest.mark.parametrize(("masked", "depth"), [(False, 4), (True, 4), (True, 2)])
def test_block_features_at_every_level(backend, masked, depth):
    rng = np.random.default_rng(0)
    valid = rng.random((128, 256)) < (0.6 if masked else 1)
    valid[:20, :40] = not masked
    # The second band has the greatest deviation there can be.
    levels = np.stack(
        [rng.integers(0, 1024, valid.shape), TOP_LEVEL * rng.integers(0, 2, valid.shape)]
    )
    levels = (levels * valid).astype(np.int16)
    cells = Moments(backend.upload(levels), None, backend.upload(valid) if masked else None, 1)
    for site in (2, 4, 8, 16, 32, 64, 128):
        shape = (128 // site, 256 // site)
        grid = Grid(
            backend.xp.empty((depth, *shape), np.int16), backend.xp.empty(shape, bool), site
        )
        cells = backend.blocks.describe(cells, grid, (0, 0), Window(0, 0, *shape))
        features = backend.download(grid.features)
        for y, x in product(*({*range(0, length, 5), length - 1} for length in shape)):
            expected = window_features(levels, valid, y, x, site)[:depth]
            np.testing.assert_array_equal(features[:, y, x], expected)
        any_valid = valid.reshape(shape[0], site, shape[1], site).any((1, 3))
        np.testing.assert_array_equal(backend.download(grid.valid), any_valid)


def test_a_tile_fills_only_its_core(backend):
    levels = np.random.default_rng(0).integers(1, 1024, (1, 12, 10), np.int16)
    grid = Grid(backend.xp.zeros((2, 9, 9), np.int16), backend.xp.zeros((9, 9), bool), 2)
    core = Window(3, 4, 7, 8)
    backend.blocks.describe(Moments(backend.upload(levels), None, None, 1), grid, (2, 3), core)
    expected = np.zeros((2, 9, 9), np.int16)
    for y, x in product(range(3, 7), range(4, 8)):
        expected[:, y, x] = window_features(levels, np.ones((12, 10), bool), y - 2, x - 3, 2)
    np.testing.assert_array_equal(backend.download(grid.features), expected)
    np.testing.assert_array_equal(backend.download(grid.valid), expected[0] > 0)


def test_disparities_are_euclidean(backend):
    features = random_features((16, 5, 7))
    features[:, 0, :2] = [-4095, 4095]
    pairs = np.random.default_rng(0).integers(35, size=(2, 300), dtype=np.int32)
    pairs[:, 0] = 0, 1
    found = backend.disparity.disparities(backend.upload(features), *backend.upload(pairs))
    flat = features.reshape(16, -1).astype(float)
    exact = [np.linalg.norm(flat[:, a] - flat[:, b]) for a, b in pairs.T]
    np.testing.assert_allclose(backend.download(found) + 0.5, exact, atol=0.502)


def test_projection_rounds_down_and_clips(backend):
    features, axes = random_features((5, 9, 31)), random_linear(3, 5, 3000)
    found = backend.download(backend.disparity.project(backend.upload(features), axes))
    for k, y, x in np.ndindex(3, 9, 31):
        value = score(axes, k, features[:, y, x]) >> PROJECT_SHIFT
        assert found[k, y, x] == min(max(value, -FEATURE_LIMIT), FEATURE_LIMIT)
    assert (found.min(), found.max()) == (-FEATURE_LIMIT, FEATURE_LIMIT)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([7], 7),
        ([0, 0, 0], 0),
        ([4, 5], 4),
        ([1, 2, 3, 10, 12], 6),
        ([0, 45, 45, 45, 45, 55, 100, 100], 77),  # the first cut, 50, has to move
        ([0, 2**31 - 3, 2**31 - 1], 2**30 - 2),
    ],
)
def test_two_means_by_hand(backend, values, expected):
    values = np.array(values, np.int32)
    assert backend.download(backend.two_means.threshold(backend.upload(values))) == [expected]


@pytest.mark.parametrize("seed", range(4))
def test_two_means_ends_with_each_value_nearest_its_own_centroid(backend, seed):
    values = np.random.default_rng(seed).gamma(2, 500, 300).astype(np.int32)
    [cut] = backend.download(backend.two_means.threshold(backend.upload(values)))
    small, large = values[values <= cut], values[values > cut]
    assert small.max() <= (small.mean() + large.mean()) / 2 < large.min() + 1
    assert cut == (small.max() + large.min()) // 2


def test_label_sums(backend):
    features = random_features((3, 17, 19))
    labels = np.random.default_rng(0).choice(np.int32([0, 1, 50, 17 * 19]), (17, 19))
    expected = np.zeros((4, 17 * 19 + 1), np.int64)
    for y, x in np.argwhere(labels):
        expected[:, labels[y, x]] += [*features[:, y, x], 1]
    found = backend.relabel.label_sums(backend.upload(features), backend.upload(labels))
    np.testing.assert_array_equal(backend.download(found), expected, strict=True)


@pytest.mark.parametrize(("dtype", "reach"), [(np.int32, 0), (np.uint8, 1), (np.uint8, 2)])
def test_sites_without_a_class_take_the_best_nearby(backend, dtype, reach):
    features, scores = random_features((3, 17, 19)), random_linear(4, 3)
    scores.weights[3], scores.offsets[3] = scores.weights[1], scores.offsets[1]  # a tie
    labels = np.random.default_rng(0).integers(30, size=(17, 19), dtype=dtype)
    table = np.pad(np.uint8([0, 3, 4, 1, 2]), (0, 25))
    found = backend.relabel.reassign(*map(backend.upload, (features, labels, table)), scores, reach)
    for (y, x), label in np.ndenumerate(backend.download(found)):
        block = labels[max(0, y - reach) : y + reach + 1, max(0, x - reach) : x + reach + 1]
        classes = sorted(set(table[block].ravel()) - {0}) or [1, 2, 3, 4]
        best = classes[np.argmax([score(scores, k - 1, features[:, y, x]) for k in classes])]
        assert label == (table[labels[y, x]] or (best if labels[y, x] else 0))


@pytest.mark.parametrize("guided", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (13, 22)])
def test_labels_pass_down(backend, shape, guided):
    rng, pull = np.random.default_rng(0), 3
    parents = rng.choice(np.uint8([0, 1, 2, 3]), shape, p=[0.1, 0.6, 0.2, 0.1])
    valid = (parents.repeat(2, 0).repeat(2, 1) > 0) & (rng.random(2 * np.array(shape)) < 0.9)
    features = rng.integers(0, 9, (2, *valid.shape), np.int16)
    scores = Linear(rng.integers(-3, 4, (4, 2), np.int32), np.zeros(4, np.int64))
    grid = Grid(backend.upload(features), backend.upload(valid), 2)
    found = backend.relabel.inherit(grid, backend.upload(parents), scores if guided else None, pull)
    for (y, x), label in np.ndenumerate(backend.download(found)):
        totals = {}
        for (down, tall), (across, wide) in product([(0, 3), (1, 1)], repeat=2):
            row = np.clip(y // 2 + down * (1 if y % 2 else -1), 0, shape[0] - 1)
            column = np.clip(x // 2 + across * (1 if x % 2 else -1), 0, shape[1] - 1)
            if k := parents[row, column]:
                totals[k] = totals.get(k, score(scores, k, features[:, y, x])) + pull * tall * wide
        if not valid[y, x]:
            assert label == 0
        else:
            assert label == (
                max(sorted(totals), key=totals.get) if guided else parents[y // 2, x // 2]
            )


def test_present_labels(backend):
    labels = np.full((90, 101), 7, np.uint8)
    labels[0, 0], labels[-1, -1], labels[40, 3] = 2, 255, 0
    flags = backend.download(backend.relabel.present(backend.upload(labels)))
    assert np.flatnonzero(flags).tolist() == [0, 2, 7, 255]


@pytest.mark.parametrize(("site", "shape"), [(2, (9, 24)), (2, (1, 13)), (16, (33, 40))])
def test_paint_keeps_invalid_pixels(backend, site, shape):
    rng = np.random.default_rng(0)
    labels, table = rng.integers(256, size=(8, 16), dtype=np.uint8), rng.permutation(256)
    valid = rng.integers(2, size=shape, dtype=np.uint8)
    pixels = backend.upload(valid.copy())
    backend.relabel.paint(backend.upload(labels), site, backend.upload(np.uint8(table)), pixels)
    rows, columns = np.indices(shape) // site
    np.testing.assert_array_equal(backend.download(pixels), table[labels[rows, columns]] * valid)
