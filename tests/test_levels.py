"""The hybrid's three questions: what is only surround, at which level the classes are, how many."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import gpuseg
from benchmarks.calibrate import generated, variants
from benchmarks.labelled import UNLABELLED, Case
from gpuseg import scenes
from gpuseg.metrics import score

SEEDS = range(1000, 1008)  # the weights were fitted on lower ones


def ari(labels, truth):
    return score(labels, truth, UNLABELLED, unlabelled=None).ari


def grains(seed=0, sigma=8, blur=0):
    """Dark pores and a rare bright mineral among grey grains."""
    rng = np.random.default_rng(seed)
    pores, mineral = ndimage.gaussian_filter(rng.normal(size=(2, 320, 320)), 5, axes=(1, 2))
    truth = np.where(mineral > 2.2 * mineral.std(), 2, pores > -0.6 * pores.std())
    image = ndimage.gaussian_filter(np.take([40.0, 120, 230], truth), blur)
    return Case(image + rng.normal(0, sigma, truth.shape), truth)


@pytest.mark.parametrize("make", [generated.phases, generated.farmland, generated.core])
def test_fields_and_phases_get_pixel_classes(make):
    scores = [ari(gpuseg.segment(image), truth) for image, truth in map(make, SEEDS)]
    assert np.mean(scores) > 0.85


def test_wide_fields_among_woods_get_pixel_classes():
    assert all(gpuseg.fit(generated.countryside(seed).image).scale == 1 for seed in SEEDS)


def village(seed=0):
    """Two covers in six bands, and a disc of one of them with roofs that show in the first band."""
    rng = np.random.default_rng(seed)
    cover = scenes.regions((400, 400), 2, 30, seed) - 1
    inside = np.hypot(*(np.indices(cover.shape) - 150)) < 45
    cover[inside] = 0
    image = rng.uniform(500, 2500, (2, 6))[cover] + rng.normal(0, 12, (*cover.shape, 6))
    image[:, :, 0] += inside * (rng.random(cover.shape) < 0.25) * rng.normal(0, 250, cover.shape)
    return Case(image.astype(np.float32), np.where(inside, 2, cover))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("wanted", [None, 3])
def test_a_village_with_the_colour_of_its_ground_is_a_class(seed, wanted):
    image, truth = village(seed)
    labels = gpuseg.segment(image, wanted, scale=1)
    own = labels == labels[150, 150]
    assert (own & (truth == 2)).sum() > 0.8 * (own | (truth == 2)).sum()
    assert score(labels, truth + 1).accuracy > 0.99


def test_the_edges_of_fields_are_no_clutter():
    image, truth = village()
    assert score(gpuseg.segment(image[200:], scale=1), truth[200:] + 1).accuracy > 0.999


@pytest.mark.unchecked
def test_clutter_is_the_same_for_any_tiling_and_backend_and_is_saved(backend, tmp_path):
    image = village().image[3:, :331]
    valid = np.hypot(*(np.indices(image.shape[:2]) - 70)) > 15
    model = gpuseg.fit(image, scale=1, mask=valid, backend=backend.name)
    assert model.labeller.classifier.classes.clutter
    model.save(tmp_path / "model")
    labels = gpuseg.segment(image, scale=1, mask=valid, backend="numpy")
    for tile in (56, 1024):
        found = gpuseg.Model.load(tmp_path / "model").predict(
            image, mask=valid, tile=tile, backend=backend.name
        )
        np.testing.assert_array_equal(found, labels)


def test_denoising_reaches_further_as_the_noise_grows():
    models = (gpuseg.fit(grains(sigma=sigma).image, scale=1) for sigma in (2, 10, 40))
    assert [len(model.labeller.classifier.classes.passes) for model in models] == [2, 3, 4]


def test_pixel_classes_are_exact_at_boundaries():
    image, truth = grains()
    labels = gpuseg.segment(image)
    assert labels.max() == 3
    assert score(labels, truth + 1).accuracy > 0.995


@pytest.mark.parametrize("seed", range(6))
def test_blurred_edges_and_uneven_light_add_no_pixel_class(seed):
    image, truth = grains(seed, blur=1.2)
    labels = gpuseg.segment(image * np.linspace(0.8, 1, 320))
    assert labels.max() == 3
    assert score(labels, truth + 1).accuracy > 0.97


def test_noise_as_large_as_half_the_contrast_is_smoothed():
    truth = scenes.regions((256, 256), 2, 12)
    image = np.random.default_rng(0).normal(truth, 0.5)
    assert score(gpuseg.segment(image, scale=1), truth).accuracy > 0.98


def test_a_line_one_pixel_wide_is_kept():
    rows, columns = np.indices((200, 200))
    line = (columns == 60) | (rows == 131) | (rows == columns)
    labels = gpuseg.segment(np.random.default_rng(0).normal(100 * line, 4), scale=1)
    assert np.mean((labels == labels[10, 60]) == line) > 0.999


def test_the_level_is_reported():
    image = grains().image
    found, model = gpuseg.diagnose(image), gpuseg.fit(image)
    assert (found.level, found.scale, model.level, model.scale) == ("pixels", 1, "pixels", 1)
    np.testing.assert_array_equal(found.labels[found.cut][:320, :320], model.predict(image))
    assert gpuseg.diagnose(scenes.mosaic((384, 384), 4)[0]).level == "large cells"
    assert gpuseg.diagnose(image, scale=4).level == "small cells"


def margin(kind, width, rng):
    if kind == "caption":
        return np.where(
            np.arange(40)[:, None] // 8 % 4 == 1, 255 * (rng.random((40, width)) < 0.2), 0
        )
    level, noise, height = {"white": (255, 0, 96), "glass": (243, 0.7, 480), "sea": (9, 1, 320)}[
        kind
    ]
    return rng.normal(level, noise, (height, width))


@pytest.mark.parametrize("kind", ["caption", "white", "glass", "sea"])
@pytest.mark.parametrize("scene", ["grains", "textures"])
def test_a_surround_leaves_the_specimens_classes(request, scene, kind):
    if (scene, kind) == ("textures", "glass"):
        reason = "two of the textures are on the threshold, and beside glass they are merged"
        request.applymarker(pytest.mark.xfail(strict=True, reason=reason))
    image = grains().image if scene == "grains" else scenes.mosaic((320, 320), 3, colour=False)[0]
    strip = margin(kind, 320, np.random.default_rng(0))
    labels = gpuseg.segment(np.vstack([image, strip]))
    assert score(labels[:320], gpuseg.segment(image)).accuracy > 0.96
    assert np.mean(labels[320:] == labels[-1, -1]) > 0.9
    assert np.mean(labels[:320] == labels[-1, -1]) < 0.01


@pytest.mark.parametrize("wanted", [1, 2, 4, 7])
def test_a_surround_counts_among_the_classes_asked_for(wanted):
    image = np.pad(grains().image, 40, constant_values=255)
    assert len(np.unique(gpuseg.segment(image, wanted))) == wanted


def test_the_ground_of_a_texture_is_no_surround():
    rng = np.random.default_rng(0)
    dots = ndimage.gaussian_filter(rng.normal(size=(384, 384)), 1.2) > 0.15
    dots[:, :80] = False
    assert not gpuseg.diagnose(rng.normal(90 + 120 * dots, 6)).surrounds


@pytest.mark.parametrize("scale", [1, 4])
def test_a_specimen_keeps_its_labels_when_it_is_turned(scale):
    image = data.immunohistochemistry()
    model = gpuseg.fit(image, scale=scale)
    assert model.n_classes > 1
    assert np.mean(np.rot90(model.predict(np.rot90(image)), -1) == model.predict(image)) > 0.95


def test_a_mosaic_that_is_fitted_on_patches_scores_as_it_does_whole():
    cases = [Case(*scenes.mosaic((512, 512), 4 + seed, rng=seed)) for seed in range(4)]
    whole, tiled = (
        np.mean([score(gpuseg.segment(image), truth).accuracy for image, truth in some])
        for some in (cases, [variants.tiled(case, True) for case in cases])
    )
    assert tiled > whole - 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_texture_on_one_percent_of_a_large_scene_is_a_class(seed):
    image, truth = scenes.mosaic((2048, 2048), [1, 3], 12, rng=seed)
    top, left = np.random.default_rng(seed).integers(1800, size=2)
    patch = np.s_[top : top + 205, left : left + 205]
    image[patch], truth[patch] = scenes.texture(8, (205, 205)), 9
    labels = gpuseg.segment(image, rng=seed)
    own = labels == labels[top + 100, left + 100]
    assert (own & (truth == 9)).sum() > 0.9 * (own | (truth == 9)).sum()
