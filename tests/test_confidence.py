"""Each method is least sure on borders and on what it has never seen, in any tiling."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from test_hints import dashes, noisy

import gpuseg
from gpuseg import scenes

SAVED = Path(__file__).parent / "saved"
TRUTH = scenes.regions((208, 240), 3, 3, rng=1)
COLOURS = np.array([(0, 0, 0), (100, 90, 80), (120, 130, 100), (160, 140, 150)])
IMAGE = noisy(ndimage.gaussian_filter(COLOURS[TRUTH], (2, 2, 0)), 6)
OPTIONS = {
    "textures": {"n_classes": 3, "scale": 8},
    "small cells": {"n_classes": 3, "scale": 2},
    "pixels": {"n_classes": 3, "scale": 1},
    "mrf-em": {"n_classes": 3, "method": "mrf-em"},
    "mrf-em on pixels": {"n_classes": 3, "method": "mrf-em", "scale": 2},
    "hints": {"hints": dashes(TRUTH)},
}
every_kind = pytest.mark.parametrize("kind", OPTIONS)


@cache
def fitted(kind):
    return gpuseg.fit(IMAGE, **OPTIONS[kind])


def near_border(labels, distance):
    size = 2 * distance + 1
    return ndimage.maximum_filter(labels, size) != ndimage.minimum_filter(labels, size)


@every_kind
def test_borders_are_less_sure_than_the_insides(kind):
    labels, sure = fitted(kind).predict(IMAGE), fitted(kind).confidence(IMAGE)
    assert (sure.dtype, sure.shape) == (np.uint8, TRUTH.shape)
    assert sure.max() <= 100
    inside = sure[~near_border(TRUTH, 24)].mean()
    assert inside > 85
    assert sure[near_border(labels, 1)].mean() < inside - 15


@every_kind
def test_a_colour_unlike_every_class_is_doubted(kind):
    image = IMAGE.copy()
    image[8:72, 8:72] = noisy(np.broadcast_to((200, 60, 200), (64, 64, 3)), 6)
    assert fitted(kind).confidence(image, force=True)[24:56, 24:56].mean() < 20


@every_kind
def test_tiles_change_nothing(kind):
    mask, model = scenes.regions(TRUTH.shape, 5, 30) > 1, fitted(kind)
    sure = model.confidence(IMAGE, mask=mask)
    assert_array_equal(model.confidence(IMAGE, mask=mask, tile=64), sure)
    assert not sure[~mask].any()


@pytest.mark.parametrize("kind", ["textures", "small cells", "mrf-em"])
def test_tiles_change_nothing_where_the_image_is_longer_than_the_cues_reach(kind):
    truth = scenes.regions((64, 1400), 3, 14, rng=2)
    image, mask = noisy(COLOURS[truth], 12), scenes.regions(truth.shape, 5, 40) > 1
    whole, tiled = (
        fitted(kind).confidence(image, mask=mask, tile=tile, force=True) for tile in (2048, 200)
    )
    assert_array_equal(tiled, whole)


@pytest.mark.parametrize("method", ["hybrid", "mrf-em"])
def test_a_region_that_was_joined_to_a_larger_class_is_doubted(method):
    truth = np.ones((256, 512), int)
    truth[:, 384:], truth[80:176, :96] = 3, 2
    colours = np.array([(0, 0, 0), (100, 90, 80), (104, 94, 84), (190, 160, 150)])
    image = noisy(colours[truth], 10)
    model = gpuseg.fit(image, 2, method=method, scale=8)
    labels, sure = model.predict(image), model.confidence(image)
    assert len(np.unique(labels[:, :360])) == 1
    assert np.median(sure[104:152, :72]) < sure[104:152, 200:272].min()


@pytest.mark.unchecked
@every_kind
def test_both_backends_agree(cuda, kind):
    image, mask = IMAGE[60:150, 70:170], scenes.regions((90, 100), 5, 12) > 1
    both = [
        fitted(kind).confidence(image, mask=mask, backend=name, force=True)
        for name in ("numpy", "cuda")
    ]
    assert_array_equal(*both)


@pytest.mark.parametrize("scale", [1, 8])
def test_a_lone_class_is_sure_of_what_it_was_fitted_on(scale):
    image = noisy(np.broadcast_to(COLOURS[1], (128, 128, 3)), 6)
    assert np.median(gpuseg.fit(image, 1, scale=scale).confidence(image)) > 80


def test_a_surround_is_sure(backend):
    image = np.pad(IMAGE, ((0, 64), (0, 0), (0, 0)))
    model = gpuseg.fit(image, scale=8, backend="numpy")
    assert len(model.labeller.classifier.surrounds) == 1
    sure = model.confidence(image[160:, :96], backend=backend.name, force=True)
    assert (sure[-60:] == 100).all()
    assert sure[:48].min() < 100


@pytest.mark.parametrize("method", ["hybrid", "mrf-em"])
def test_models_of_the_first_format_have_a_confidence(method):
    model, image = (
        gpuseg.Model.load(SAVED / f"{method}-v1.model"),
        np.load(SAVED / "scene-v1.npz")["image"],
    )
    labels, sure = model.predict(image), model.confidence(image)
    assert sure[near_border(labels, 1)].mean() < sure[~near_border(labels, 12)].mean() - 10
    assert_array_equal(model.confidence(image, tile=48), sure)
