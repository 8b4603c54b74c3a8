"""Fill, hot and saturated values leave the other classes as they were."""

import numpy as np
import pytest

import gpuseg
from gpuseg import scenes
from gpuseg.metrics import score

SIDE = 256


def phases():
    truth = scenes.regions((SIDE, SIDE), 3, 9)
    return np.random.default_rng(0).normal(1000 + 100.0 * truth, 12), truth


def textures():
    image, truth = scenes.mosaic((SIDE, SIDE), [1, 3, 4], colour=False)
    return image + 1000.0, truth


def spoiled(share, scattered):
    if scattered:
        return np.random.default_rng(1).random((SIDE, SIDE)) < share
    return np.broadcast_to(np.arange(SIDE) < max(1, share * SIDE), (SIDE, SIDE))


@pytest.mark.parametrize("value", [-32768, 65535, 3e38])
@pytest.mark.parametrize(
    ("share", "scattered"),
    [(0.004, False), (0.02, False), (0.3, False), (0.001, True), (0.02, True), (0.1, True)],
)
@pytest.mark.parametrize("scene", [phases, textures])
def test_the_other_classes_stay(scene, share, scattered, value):
    (image, truth), bad = scene(), spoiled(share, scattered)
    labels = gpuseg.segment(np.where(bad, value, image).astype(np.float32))
    assert score(labels[~bad][None], truth[~bad][None]).accuracy > 0.95


@pytest.mark.parametrize("method", ["hybrid", "crf", "mrf-em"])
def test_most_of_an_image_may_be_fill(method):
    image, truth = phases()
    wide = np.pad(image, ((0, 0), (0, 3 * SIDE)), constant_values=-9999)
    labels = gpuseg.segment(wide, 4 if method == "mrf-em" else None, method=method)
    assert score(labels[:, :SIDE], truth).accuracy > 0.9


def test_any_tiling_mends_the_same_pixels():
    image = np.where(spoiled(0.02, True), 65535, phases()[0])
    model = gpuseg.fit(image)
    np.testing.assert_array_equal(model.predict(image, tile=56), model.predict(image))


def test_a_bright_line_on_plain_noise_is_a_class():
    image = np.random.default_rng(0).normal(100, 3, (SIDE, SIDE))
    image[:, 100:102] += 5000
    labels = gpuseg.segment(image)
    np.testing.assert_array_equal(labels == labels[0, 100], image > 1000)
