"""MRF-EM through the public functions: accuracy, settings, masks, sizes and diagnostics."""

import numpy as np
import pytest
from scipy import ndimage

import gpuseg
from benchmarks import azarian_comparators
from gpuseg import MrfEm, scenes
from gpuseg.metrics import score

GRASS, GRAVEL, NOISE, WAVES, FINE_GRAVEL = 1, 2, 3, 4, 6


def segment(image, count, method="mrf-em", **options):
    return gpuseg.segment(image, count, method=method, backend="numpy", **options)


def diagnose(image, count, method="mrf-em", **options):
    return gpuseg.diagnose(image, count, method=method, backend="numpy", **options)


def accuracy(image, truth, method="mrf-em", **options):
    return score(segment(image, int(truth.max()), method, **options), truth).accuracy


def grey_mosaic(textures, side=256, rng=0):
    return scenes.mosaic((side, side), textures, colour=False, rng=rng)


def test_mosaics_of_two_and_three_textures_have_under_three_percent_error():
    rng = np.random.default_rng(0)
    choices = [rng.choice(scenes.N_TEXTURES, 2 + n % 2, replace=False) for n in range(20)]
    scores = [accuracy(*grey_mosaic(list(chosen), rng=n)) for n, chosen in enumerate(choices)]
    assert np.mean(scores) > 0.97
    assert min(scores) > 0.92


@pytest.mark.parametrize(("name", "baseline"), [("prague", 0.727), ("outex", 0.855)])
def test_it_is_ahead_of_gabor_and_k_means_on_published_mosaics(shared, name, baseline):
    from skimage.io import imread

    scores = []
    for path in sorted((shared / "data" / name).glob("*_gt.png")):
        image = imread(next(path.parent.glob(path.name.removesuffix("_gt.png") + ".*")))
        scores.append(accuracy(image, np.unique_inverse(imread(path)).inverse_indices + 1))
    assert np.mean(scores) > baseline + 0.05


def test_a_sampled_image_is_labelled_throughout():
    image, truth = scenes.mosaic((1000, 1100), [GRASS, NOISE, WAVES, FINE_GRAVEL], 12)
    assert accuracy(image, truth) > 0.98
    found = diagnose(image, 4)
    assert found.filtered.shape == found.smoothed.shape == (28, *found.labels.shape)
    assert found.labels.size < truth.size / 16


@pytest.mark.parametrize("bands", [0, slice(None)])
def test_the_edges_of_flat_shapes_are_no_class(bands):
    truth = scenes.regions((256, 256), 3, 5)
    palette = np.array([[0, 0, 0], [200, 30, 30], [30, 200, 30], [90, 90, 200]], np.uint8)
    assert accuracy(palette[truth][..., bands], truth) > 0.97


def test_the_class_count_is_required():
    for function in (gpuseg.segment, gpuseg.fit, gpuseg.diagnose):
        with pytest.raises(ValueError, match=r"n_classes.*hybrid"):
            function(np.eye(8), method="mrf-em")


@pytest.mark.parametrize(
    "settings",
    [
        MrfEm(features="gabor"),
        MrfEm(features="filter", frequency=1 / 8, orientation=90),
        pytest.param(
            MrfEm(start="random"),
            marks=pytest.mark.xfail(strict=True, reason="a random start reaches 0.82 here"),
        ),
        MrfEm(update="hard"),
        MrfEm(pooling=0),
        MrfEm(optimiser="annealing", temperature=4, sweeps=8),
        MrfEm(optimiser="mpm", temperature=2, sweeps=8),
        MrfEm(first_weight=20),
        MrfEm(rounds=0, sweeps=0),
        MrfEm.paper(90, 1 / 8),
    ],
)
def test_each_setting_separates_two_textures_and_has_an_effect(settings):
    image, truth = grey_mosaic([NOISE, WAVES], 192)
    labels = segment(image, 2, settings)
    assert score(labels, truth).accuracy > 0.93
    image = scenes.texture(GRASS, (128, 128), colour=False)  # where no class is certain
    assert (segment(image, 4, settings) != segment(image, 4)).any()


def test_a_random_start_separates_two_textures_with_most_seeds():
    image, truth = grey_mosaic([NOISE, WAVES], 192)
    found = (segment(image, 2, MrfEm(start="random"), rng=seed) for seed in range(10))
    assert np.mean([score(labels, truth).accuracy > 0.93 for labels in found]) >= 0.8


def test_the_single_filter_is_blind_to_other_orientations():
    rows, columns = np.indices((128, 128))
    truth = 1 + (columns >= 64)
    noise = np.random.default_rng(0).normal(0, 1, truth.shape)
    image = np.cos(np.pi * rows / 4) * (truth - 1) + noise
    assert accuracy(image, truth, MrfEm.paper(90, 1 / 8)) > 0.93
    assert accuracy(image, truth, MrfEm.paper(0, 1 / 8)) < 0.8


def test_colour_tells_apart_what_intensity_cannot():
    truth = scenes.regions((128, 128), 2, 2)
    image = np.random.default_rng(0).normal(np.array([[0] * 3, [9, 5, 1], [1, 5, 9]])[truth], 4)
    assert accuracy(image, truth, MrfEm(features="colour")) > 0.98
    assert accuracy(image, truth, MrfEm(features="intensity")) < 0.8


def test_annealing_and_mpm_clean_up_noise_that_traps_icm():
    image, truth = scenes.stripes((24, 48), 72)
    common = {"features": "intensity", "smoothing": 0, "context": 0, "potts": 1.5, "sweeps": 30}
    icm, annealing, mpm = (
        accuracy(image, truth, MrfEm(optimiser=name, **common), scale=1)
        for name in ("icm", "annealing", "mpm")
    )
    assert min(annealing, mpm) > max(icm, 0.98)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"features": "sobel"}, "features"),
        ({"optimiser": None}, "optimiser"),
        ({"rounds": 2.5}, "rounds"),
        ({"sweeps": True}, "sweeps"),
        ({"sweeps": 10**6}, "sweeps"),
        ({"potts": float("nan")}, "potts"),
        ({"smoothing": None}, "smoothing"),
        ({"data_weight": 0}, "data_weight"),
        ({"frequency": 0.1, "orientation": 0}, 'features="filter"'),
        ({"features": "filter", "frequency": 0.1}, "orientation"),
        ({"features": "filter", "frequency": 3.3, "orientation": 0}, "frequency"),
    ],
)
def test_bad_settings_are_refused_by_name(changes, named):
    with pytest.raises(ValueError, match=named):
        MrfEm(**changes)


@pytest.mark.parametrize("settings", [MrfEm(), MrfEm.paper(0, 0.01, start="random")])
@pytest.mark.parametrize("kind", ["constant", "two values", "one bright pixel"])
def test_empty_and_flat_classes_give_no_nan(kind, settings):
    image = np.zeros((64, 64, 3))
    image[{"constant": np.s_[:0], "two values": np.s_[:32], "one bright pixel": (9, 9)}[kind]] = 1
    labels = segment(image, 64, settings)
    assert 1 <= labels.min() <= labels.max() <= (1 if kind == "constant" else 64)
    assert np.isfinite(diagnose(image, 64, settings).energies).all()


@pytest.mark.parametrize("scale", [None, 3, 256])
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1, 3), (2, 3, 2), (37, 41, 40)])
def test_any_shape_is_labelled(shape, scale):
    labels = segment(np.random.default_rng(0).random(shape), 3, scale=scale)
    assert labels.shape == shape[:2]
    assert 1 <= labels.min() <= labels.max() <= 3


def test_a_strip_too_thin_for_the_patches_is_fitted_on_their_margins():
    truth = 1 + (np.arange(400_000) // 50_000 % 2)[None].repeat(3, 0)
    assert accuracy(np.random.default_rng(0).normal(0, truth**3), truth) > 0.99


def test_classes_that_differ_in_two_of_many_bands_are_found():
    truth = scenes.regions((128, 128), 3, 3)
    image = np.random.default_rng(0).normal(size=(128, 128, 12))
    image[..., 4] += truth == 2
    image[..., 9] += truth == 3
    assert accuracy(image, truth) > 0.97


@pytest.mark.parametrize(
    ("side", "zoom", "scale"), [(128, 1, 8), (256, 1, 8), (256, 2, 16), (256, 4, 32)]
)
def test_the_scale_follows_the_image(side, zoom, scale):
    image, truth = grey_mosaic([GRASS, WAVES, FINE_GRAVEL], side)
    image, truth = ndimage.zoom(image.astype(float), zoom), ndimage.zoom(truth, zoom, order=0)
    model = gpuseg.fit(image, 3, method="mrf-em", backend="numpy")
    assert model.scale == scale
    assert score(model.predict(image, backend="numpy"), truth).accuracy > 0.93


def test_a_larger_scale_groups_a_coarser_pattern():
    rows, columns = np.indices((768, 768))
    truth = 1 + (columns >= 384)
    image = np.random.default_rng(0).normal(np.where(truth == 1, rows, columns) // 21 % 2, 0.5)
    assert accuracy(image, truth, scale=32) > 0.97
    assert (
        accuracy(image, 1 + (image > 0.5), scale=32)
        < 0.6
        < accuracy(image, 1 + (image > 0.5), scale=2)
    )


def masks(side=256):
    rows, columns = np.indices((side, side))
    return {
        "disc": np.hypot(rows - side / 2, columns - side / 2) > side / 5,
        "aligned blocks": (rows // 64 % 2 == 0) | (columns // 64 % 2 == 0),
        "lines": rows % 16 > 2,
        "scattered": np.random.default_rng(0).random((side, side)) > 0.3,
    }


@pytest.mark.parametrize("kind", masks())
def test_a_mask_makes_no_class_and_hides_its_pixels(kind):
    (image, truth), mask = grey_mosaic([GRASS, NOISE, FINE_GRAVEL]), masks()[kind]
    labels = segment(image, 3, mask=mask)
    np.testing.assert_array_equal(labels == 0, ~mask)
    rim = mask & (ndimage.distance_transform_edt(mask) < 6)
    assert score(labels * rim, truth).accuracy > 0.93
    assert score(labels, truth).accuracy > 0.96
    np.testing.assert_array_equal(segment(np.where(mask, image, 255), 3, mask=mask), labels)


@pytest.mark.parametrize("kind", masks())
def test_the_filters_see_no_edge_at_a_mask(kind):
    image = np.full((256, 256), 200)
    image[:16, :16] = 0  # gives the image a range
    found = diagnose(image, 2, MrfEm(features="gabor", rounds=0), mask=masks()[kind])
    assert not (found.filtered * (found.labels != 0))[:, 12:].any()


def test_one_valid_pixel_is_enough():
    mask = np.zeros((99, 99), bool)
    mask[70, 3] = True
    np.testing.assert_array_equal(segment(np.eye(99), 2, mask=mask) > 0, mask)


def test_diagnostics_show_the_steps():
    image, truth = scenes.mosaic((250, 254), [GRASS, NOISE, WAVES], colour=False)
    found = diagnose(image, 3)
    assert (found.scale, found.site) == (8, 4)
    assert found.filtered.shape == found.smoothed.shape == (22, 63, 64)
    start, last = (score(x, truth[1::4, 1::4]).accuracy for x in (found.start_labels, found.labels))
    assert min(start, last) > 0.97
    assert found.energies.shape == (MrfEm().rounds + 1,)
    assert found.energies[-1] < found.energies[0]


def test_hard_em_round_icm_lowers_the_energy_every_round():
    image, _ = grey_mosaic([GRASS, GRAVEL, FINE_GRAVEL])
    settings = MrfEm(context=0, start="random", update="hard", pooling=0, potts=1, rounds=5)
    assert (np.diff(diagnose(image, 3, settings).energies) < 0).all()


def test_the_comparison_has_a_row_for_each_method_and_ours_is_ahead(capsys):
    azarian_comparators.report(1, "numpy")
    output = capsys.readouterr().out
    errors = [float(row.split("|")[2].strip(" %")) for row in output.splitlines() if "%" in row]
    assert "our reading" in output
    assert len(errors) == len(azarian_comparators.METHODS)
    assert errors[0] < min(3, *errors[2:])
