"""Class models: estimates from moments, their whole-number costs, and their saved form."""

import numpy as np
import pytest
from scipy import stats

from gpuseg.backends.numpy import gaussians as twin
from gpuseg.base.operands.gaussians import EXACT, MAX_DIMENSIONS, MAX_FEATURE
from gpuseg.methods import class_models

UNIT = 16


def two_classes(d=4, n=600):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(d, d)) @ rng.normal(0, 40, (d, n)) + rng.normal(0, 15, (d, n))
    features[:, n // 3 :] = 1.5 * features[:, n // 3 :] + 60
    weights = np.stack([np.arange(n) < n // 3, np.arange(n) >= n // 3]).astype(np.uint8)
    return features.astype(np.int16), weights


def fitted(tail=None):
    features, weights = two_classes()
    _, mean, covariance = class_models.estimate(twin.class_statistics(features, weights), 0, 0)
    return features, mean, covariance, class_models.gaussians(mean, covariance, UNIT, tail)


def test_estimates_are_the_weighted_mean_and_covariance():
    features, weights = two_classes()
    weights = weights * np.random.default_rng(1).integers(256, size=weights.shape, dtype=np.uint8)
    estimates = class_models.estimate(twin.class_statistics(features, weights), 0, 0)
    for weight, (total, mean, covariance) in zip(
        weights, zip(*estimates, strict=True), strict=True
    ):
        assert total == weight.sum()
        np.testing.assert_allclose(mean, np.average(features, 1, weight))
        np.testing.assert_allclose(covariance, np.cov(features, bias=True, fweights=weight))


def test_shrinking_pulls_towards_the_pooled_covariance_and_the_ridge_is_added():
    moments = twin.class_statistics(*two_classes())
    weight, _, own = class_models.estimate(moments, 0, 0)
    halfway = (own[0] + np.average(own, 0, weight)) / 2
    for ridge in (3.0, 3 * np.eye(4)):
        shrunk = class_models.estimate(moments, weight[0], ridge)[2]
        np.testing.assert_allclose(shrunk[0], halfway + 3 * np.eye(4))


@pytest.mark.parametrize("members", [0, 1, 600])
def test_empty_and_flat_classes_give_usable_models(members):
    features, weights = np.full((3, 600), 2047, np.int16), np.zeros((2, 600), np.uint8)
    weights[0, :members] = 255
    _, mean, covariance = class_models.estimate(twin.class_statistics(features, weights), 10, 0.1)
    np.testing.assert_array_equal(mean, 2047 if members else 0)
    costs = twin.class_costs(features, class_models.gaussians(mean, covariance, UNIT))
    assert costs.min() >= 0
    assert not members or costs.max() <= 1


@pytest.mark.parametrize("tail", [None, 5.0])
def test_costs_are_negative_log_likelihoods_up_to_a_constant(tail):
    features, mean, covariance, classes = fitted(tail)
    laws = [
        stats.multivariate_t(m, c, tail) if tail else stats.multivariate_normal(m, c)
        for m, c in zip(mean, covariance, strict=True)
    ]
    errors = twin.class_costs(features, classes) / UNIT + [law.logpdf(features.T) for law in laws]
    assert np.abs(errors - errors.mean()).max() < 0.4
    assert errors.std() < 0.08


@pytest.mark.parametrize("variance", [1e-2, 1, 1e7])
def test_rounded_classes_keep_every_sum_exact(variance):
    rng, d = np.random.default_rng(2), MAX_DIMENSIONS
    roots = rng.normal(size=(8, d, d + 1))
    mean = rng.choice([-MAX_FEATURE, MAX_FEATURE], (8, d))
    classes = class_models.gaussians(mean, variance * roots @ roots.transpose(0, 2, 1), UNIT)
    greatest = np.abs(classes.whiten).sum(2) * MAX_FEATURE + np.abs(classes.centre)
    assert greatest.max() < EXACT
    assert int(classes.offset.max()) + int(classes.table.max()) < 2**15
    restored = class_models.from_arrays(class_models.to_arrays(classes, "x"), "x", 8, d)
    for part, original in zip(restored, classes, strict=True):
        np.testing.assert_array_equal(part, original, strict=True)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("whiten", lambda a: np.ones_like(a)),
        ("whiten", lambda a: np.tril(np.full_like(a, class_models.ROW_SUM))),
        ("centre", lambda a: np.full_like(a, 2**30)),
        ("shift", lambda a: a + 200),
        ("offset", lambda a: a - 1),
        ("offset", lambda a: a[:1]),
        ("table", lambda a: a.astype(float)),
    ],
)
def test_damaged_classes_are_refused_by_name(name, damage):
    arrays = class_models.to_arrays(fitted()[3], "x")
    arrays[f"x_{name}"] = damage(arrays[f"x_{name}"])
    with pytest.raises(ValueError, match=f"x_{name}"):
        class_models.from_arrays(arrays, "x", 2, 4)
