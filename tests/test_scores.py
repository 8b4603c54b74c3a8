"""The operations that interpolate the scores of sites, against plain definitions."""

import numpy as np
import pytest
from scipy import ndimage

from gpuseg import backends
from gpuseg.base.operands.gaussians import MAX_FEATURE
from gpuseg.base.operands.mean_field import CERTAIN
from gpuseg.base.operands.scores import MAX_SCORE, Mixtures
from gpuseg.base.operands.texture import Projection
from gpuseg.methods import class_models


def interpolated(scores, site):
    zoom = (1, site, site)
    fine = ndimage.zoom(scores.astype(float), zoom, order=1, mode="nearest", grid_mode=True)
    return np.floor(fine + 1e-7).astype(int)


def halved(planes):
    count, height, width = planes.shape
    return (planes.reshape(count, height // 2, 2, width // 2, 2).sum((2, 4)) + 2) // 4


def blurred(planes, taps):
    window = np.outer(taps, taps)
    return (
        ndimage.correlate(planes, window[None], mode="nearest") + window.sum() // 2
    ) // window.sum()


GRIDS = [(1, 1, 1), (3, 1, 7), (2, 9, 1), (3, 17, 35)]


@pytest.mark.parametrize("shape", GRIDS)
def test_smoothed_planes_are_blurred_twice(backend, shape):
    rng = np.random.default_rng(0)
    fine = rng.integers(MAX_FEATURE, size=(2, 2 * shape[1], 2 * shape[2]), dtype=np.int16)
    coarse = rng.choice([-MAX_FEATURE, -7, MAX_FEATURE], shape).astype(np.int16)
    expected = blurred(blurred(np.vstack([halved(fine), coarse]), [1, 2, 1]), [1, 2, 1])
    found = backend.scores.smoothed(backend.upload(fine), backend.upload(coarse))
    assert np.array_equal(backend.download(found), expected)


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("shape", GRIDS)
def test_surprises_add_up_from_the_coarser_sites(backend, shape, first):
    rng, classes = np.random.default_rng(0), np.arange(shape[0])[:, None, None]
    beliefs = rng.choice([0, 9, CERTAIN], np.multiply(shape, (1, 2, 2))).astype(np.int16)
    tables = rng.integers(600, size=(shape[0], 2, CERTAIN + 1), dtype=np.int16)
    coarser = rng.choice([0, 1, 500, MAX_SCORE], shape).astype(np.int16) * (not first)
    around = tables[classes, 1, blurred(halved(beliefs), [1, 4, 6, 4, 1])]
    expected = interpolated((coarser + around).clip(0, MAX_SCORE), 2) + tables[classes, 0, beliefs]
    given = None if first else backend.upload(coarser)
    found = backend.download(backend.scores.surprised(backend.upload(beliefs), tables, given))
    assert found.dtype == np.int16
    assert np.array_equal(found, expected.clip(0, MAX_SCORE))


@pytest.mark.parametrize("d", [1, 12, 24, 32])
def test_beliefs_are_the_softmax_of_each_class_s_cheapest_component(backend, d):
    rng, twins = np.random.default_rng(d), backends.get("numpy")
    features = rng.integers(-900, 900, (d + 3, 7, 9), dtype=np.int16)
    matrix = rng.integers(-20, 20, (d, d + 3), dtype=np.int16)
    projection = Projection(matrix, rng.integers(99, size=d, dtype=np.int32), np.full(d, 5, "i4"))
    projected, starts = twins.texture.project(features, projection), np.array([0, 1, 4, 6], "i4")
    spreads = np.tile(np.eye(d) * 1e6, (6, 1, 1))
    components = class_models.gaussians(rng.normal(0, 500, (6, d)), spreads, 16, 8)
    costs = np.minimum.reduceat(twins.gaussians.class_costs(projected, components), starts[:-1])
    odds = np.maximum(1 - (costs - costs.min(0)) / CERTAIN, 0) ** 4
    classes, trust = Mixtures(components, starts), rng.integers(17, size=(7, 9), dtype=np.uint8)
    plain = backend.download(backend.scores.beliefs(backend.upload(projected), None, classes, None))
    assert np.abs(plain - CERTAIN * odds / odds.sum(0)).max() < 3
    assert np.array_equal(plain, twins.scores.beliefs(projected, None, classes, None))
    found = backend.scores.beliefs(
        backend.upload(features), projection, classes, backend.upload(trust)
    )
    assert np.array_equal(backend.download(found), plain * trust // 16)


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
    labels = backend.download(backend.scores.cheapest(*arguments))
    assert np.array_equal(labels, 1 + totals.argmin(0))
    least, second = np.sort(totals, 0)[:2]
    assert np.array_equal(backend.download(backend.scores.leads(*arguments)), second - least)


def test_the_short_blur_takes_signed_features(backend):
    shape = (3, 9, 14)
    features = np.random.default_rng(0).choice([-MAX_FEATURE, -7, MAX_FEATURE], shape)
    features[0], features[1, :5] = -MAX_FEATURE, MAX_FEATURE
    sums = ndimage.correlate(features, np.outer([1, 2, 1], [1, 2, 1])[None], mode="nearest")
    blurred = backend.mean_field.blur(backend.upload(features.astype(np.int16)), 1)
    assert np.array_equal(backend.download(blurred), (sums + 8) >> 4)
