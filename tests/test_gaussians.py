"""Class statistics and costs: the twins against plain loops, the kernels against the twins."""

import numpy as np
import pytest

from gpuseg.backends.numpy import gaussians as twin
from gpuseg.base.operands.gaussians import MAX_FEATURE
from gpuseg.methods import class_models


def random_features(d, shape, seed=0):
    rng = np.random.default_rng(seed)
    features = rng.normal(0, 300, (d, *shape)).clip(-MAX_FEATURE, MAX_FEATURE)
    features.reshape(d, -1)[:, ::7] = rng.choice([-MAX_FEATURE, MAX_FEATURE], (d, 1))
    return features.astype(np.int16)


def random_weights(count, shape, seed=0):
    """Class 0 holds every site fully, the last none, and the others some."""
    rng = np.random.default_rng(seed)
    weights = rng.integers(256, size=(count, *shape)) * (rng.random((count, *shape)) < 0.2)
    weights[-1], weights[0] = 0, 255
    return weights.astype(np.uint8)


def random_classes(count, d, tail=None, seed=0):
    rng = np.random.default_rng(seed)
    roots = rng.normal(0, 1, (count, d, 2 * d)) * rng.choice([2, 30, 100], (count, 1, 1))
    covariance = roots @ roots.transpose(0, 2, 1) + np.eye(d)
    return class_models.gaussians(rng.normal(0, 200, (count, d)), covariance, 16, tail)


def plain_cost(x, classes, k):
    distance = 0
    for row, centre, shift in zip(*(part[k].tolist() for part in classes[:3]), strict=True):
        product = sum(w * v for w, v in zip(row, x.tolist(), strict=True))
        distance += min(abs(round((product - centre) * 2.0**-shift)), twin.MAX_RESIDUAL) ** 2
    entry = min(distance >> twin.TABLE_SHIFT, len(classes.table) - 1)
    return int(classes.offset[k]) + int(classes.table[entry])


def test_statistics_are_weighted_sums():
    features, weights = random_features(3, (9, 11)), random_weights(4, (9, 11))
    expected = np.zeros((4, 4, 4), np.int64)
    for k, row, column in np.ndindex(weights.shape):
        x = np.array([*features[:, row, column], 1], np.int64)
        expected[k] += int(weights[k, row, column]) * np.outer(x, x)
    np.testing.assert_array_equal(twin.class_statistics(features, weights), expected, strict=True)


def test_statistics_stay_exact_beyond_the_precision_of_float64():
    n = 9_000_001
    moments = twin.class_statistics(np.full((1, n), 2047, np.int16), np.full((1, n), 255, np.uint8))
    assert int(moments[0, 0, 0]) == n * 255 * 2047**2 > 2**53


@pytest.mark.parametrize(("d", "tail"), [(1, None), (5, 4.0), (32, None), (32, 8.0)])
def test_costs_follow_their_definition(d, tail):
    features, classes = random_features(d, (40,)), random_classes(4, d, tail)
    expected = [[plain_cost(x, classes, k) for x in features.T] for k in range(4)]
    np.testing.assert_array_equal(twin.class_costs(features, classes), expected)


def test_costs_do_not_depend_on_the_other_sites_or_classes():
    features, classes = random_features(6, (2 * twin.STRIP + 3,)), random_classes(5, 6)
    part = twin.class_costs(features[:, 5::3], classes.take([3, 1]))
    np.testing.assert_array_equal(part, twin.class_costs(features, classes)[[3, 1], 5::3])


@pytest.mark.parametrize(
    ("d", "count", "shape"), [(1, 1, (1,)), (3, 3, (67, 71)), (20, 4, (300,)), (32, 3, (9, 31))]
)
def test_statistics_kernel_equals_its_twin(cuda, d, count, shape):
    features, weights = random_features(d, shape), random_weights(count, shape)
    found = cuda.gaussians.class_statistics(cuda.upload(features), cuda.upload(weights))
    expected = twin.class_statistics(features, weights)
    np.testing.assert_array_equal(cuda.download(found), expected, strict=True)


@pytest.mark.parametrize(
    ("d", "count", "shape"),
    [(1, 1, (1,)), (8, 3, (35, 37)), (9, 64, (5,)), (22, 3, (300,)), (32, 2, (19, 31))],
)
def test_cost_kernel_equals_its_twin(cuda, d, count, shape):
    features, classes = random_features(d, shape), random_classes(count, d, 6.0)
    found = cuda.gaussians.class_costs(cuda.upload(features), classes)
    expected = twin.class_costs(features, classes)
    np.testing.assert_array_equal(cuda.download(found), expected, strict=True)


def test_kernels_loop_when_there_is_more_work_than_blocks(cuda, monkeypatch):
    monkeypatch.setattr(cuda.gaussians, "BLOCKS", 1)
    features, weights = random_features(2, (4500,)), random_weights(3, (4500,))
    classes, uploaded = random_classes(3, 2), cuda.upload(features)
    moments = cuda.gaussians.class_statistics(uploaded, cuda.upload(weights))
    costs = cuda.gaussians.class_costs(uploaded, classes)
    np.testing.assert_array_equal(cuda.download(moments), twin.class_statistics(features, weights))
    np.testing.assert_array_equal(cuda.download(costs), twin.class_costs(features, classes))


def test_classes_are_uploaded_once_and_again_when_they_change(cuda):
    classes = random_classes(2, 3)
    first = cuda.gaussians.on_device(classes)
    assert cuda.gaussians.on_device(classes)[0] is first[0]
    classes.offset[0] += 1
    changed = cuda.gaussians.on_device(classes)
    assert changed[0] is not first[0]
    assert changed[3] is first[3]
