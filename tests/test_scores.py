"""The operations that interpolate the scores of sites, against plain definitions."""

import numpy as np
import pytest
from scipy import ndimage

from gpuseg import backends
from gpuseg.base.operands.gaussians import MAX_FEATURE
from gpuseg.base.operands.scores import MAX_SCORE, Mixtures
from gpuseg.methods import class_models


def interpolated(scores, site):
    zoom = (1, site, site)
    fine = ndimage.zoom(scores.astype(float), zoom, order=1, mode="nearest", grid_mode=True)
    return np.floor(fine + 1e-7).astype(int)


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 1, 7), (2, 9, 1), (5, 11, 13)])
def test_double_interpolates(backend, shape):
    scores = np.random.default_rng(0).choice([0, 1, 500, MAX_SCORE], shape).astype(np.int16)
    doubled = backend.download(backend.scores.double(backend.upload(scores)))
    assert doubled.dtype == np.int16
    assert np.array_equal(doubled, interpolated(scores, 2))


@pytest.mark.parametrize(("site", "shape"), [(2, (1, 1, 1)), (8, (4, 5, 3)), (64, (3, 2, 2))])
def test_a_pixel_gets_the_score_of_its_label(backend, site, shape):
    rng = np.random.default_rng(site)
    scores = rng.choice([0, 333, MAX_SCORE - 1, MAX_SCORE], shape).astype(np.int16)
    fine = interpolated(scores, site)
    labels = rng.integers(len(scores), size=fine.shape[1:], dtype=np.uint8)
    own = backend.scores.of_labels(backend.upload(scores), backend.upload(labels))
    assert np.array_equal(backend.download(own), np.take_along_axis(fine, labels[None], 0)[0])


@pytest.mark.parametrize(
    ("site", "count", "n_planes", "limit"),
    [(2, 2, 1, 0), (4, 5, 3, 20), (4, 3, 4, MAX_SCORE), (8, 64, 8, 40), (32, 2, 5, 9)],
)
def test_colours_and_sites_decide_together(backend, monkeypatch, site, count, n_planes, limit):
    monkeypatch.setattr("gpuseg.backends.numpy.scores.STRIP", 1000)
    rng, side = np.random.default_rng(count), 2 + 16 // site
    regions = rng.integers(count, size=(2, 2)).repeat(side // 2, 0).repeat(side, 1)
    costs = 30 * (regions != np.arange(count)[:, None, None])
    costs = (costs + rng.integers(2, size=costs.shape) * 12).astype(np.int16)
    fine = interpolated(costs, site)
    colours = rng.integers(1024, size=(n_planes, *fine.shape[1:]), dtype=np.int16)
    starts = np.cumsum([0, *rng.integers(1, 4, count)], dtype=np.int32)
    spreads = np.eye(n_planes) * rng.uniform(50, 200, (starts[-1], 1, 1)) ** 2
    means = rng.uniform(0, 1023, (starts[-1], n_planes))
    classes = Mixtures(class_models.gaussians(means, spreads, 8, 8), starts)
    each = backends.get("numpy").gaussians.class_costs(colours, classes.components)
    own = np.minimum.reduceat(each, starts[:-1])
    totals = fine + np.minimum(own - own.min(0), limit)

    arguments = backend.upload(costs), backend.upload(colours), classes, limit
    assert np.array_equal(backend.download(backend.scores.cheapest(*arguments)), totals.argmin(0))
    least, second = np.sort(totals, 0)[:2]
    assert np.array_equal(backend.download(backend.scores.leads(*arguments)), second - least)


def test_the_short_blur_takes_signed_features(backend):
    shape = (3, 9, 14)
    features = np.random.default_rng(0).choice([-MAX_FEATURE, -7, MAX_FEATURE], shape)
    features[0], features[1, :5] = -MAX_FEATURE, MAX_FEATURE
    sums = ndimage.correlate(features, np.outer([1, 2, 1], [1, 2, 1])[None], mode="nearest")
    blurred = backend.mean_field.blur(backend.upload(features.astype(np.int16)), 1)
    assert np.array_equal(backend.download(blurred), (sums + 8) >> 4)
