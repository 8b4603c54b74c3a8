"""The classes that strokes give, what a hinted fit reads, and its model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from strategies import cases
from test_properties import seeded

import gpuseg
from benchmarks import hints as benchmark
from gpuseg import backends, scenes
from gpuseg.base.sources import ArraySource, MaskedSource, Pixels, Source
from gpuseg.base.strokes import InvalidClassError, Strokes
from gpuseg.base.windows import Window
from gpuseg.methods.base import Request
from gpuseg.methods.hints import HintsClassifier
from gpuseg.pipeline import examples, hinted, hinted_sample

REQUEST = Request(None, None, 0, backends.get("numpy"))


def dashes(truth, step=48):
    """Short strokes on a grid, wherever the truth is the same all round them."""
    hints = np.zeros_like(truth)
    for y in range(step // 2, truth.shape[0], step):
        for x in range(step // 2, truth.shape[1], step):
            if (truth[y - 6 : y + 6, x - 12 : x + 12] == truth[y, x]).all():
                hints[y : y + 2, x - 8 : x + 8] = truth[y, x]
    return hints


def strokes_of(hints):
    rows, columns = np.nonzero(hints)
    return Strokes(rows, columns, hints[rows, columns])


def noisy(means, sigma=8):
    return np.random.default_rng(0).normal(means, sigma).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def mosaic():
    image, truth = scenes.mosaic((300, 340), [0, 3, 5, 8], 5, rng=2)
    return image, truth, dashes(truth)


@pytest.fixture(params=["whole", "patches"])
def sampling(request, monkeypatch):
    """Small images are read as large ones are too, in several parts."""
    if request.param == "patches":
        monkeypatch.setattr(hinted_sample, "WHOLE_CELLS", 0)
        monkeypatch.setattr(hinted_sample, "PART_PIXELS", 9 * 128**2)


def test_textures_of_one_brightness_are_told_apart(sampling):
    truth = scenes.regions((256, 300), 3, 5, rng=1)
    y, x = np.indices(truth.shape)
    waves = np.choose(truth - 1, [np.sin(x), np.sin(y), np.sin((x + y) / 3)])
    labels = gpuseg.segment(noisy(128 + 30 * waves), hints=dashes(truth))
    assert np.mean(labels == truth) > 0.96


def test_fine_detail_far_from_the_strokes_is_kept(sampling):
    truth = np.ones((200, 260), np.uint8)
    truth[:, 60:120] = truth[100:103] = truth[150:154, 200:204] = 2
    hints = dashes(truth) * (np.arange(200) < 90)[:, None]
    labels = gpuseg.segment(noisy(60 + 60 * truth), hints=hints)
    assert np.mean(labels[100:103, 150:] == 2) > 0.95
    assert np.mean(labels[150:154, 200:204] == 2) > 0.7
    assert np.mean(labels == truth) > 0.995


@pytest.mark.parametrize("scale", [None, 1])
def test_specks_of_a_rare_class_are_found(scale):
    truth = np.ones((400, 400), np.uint8)
    for corner in range(30, 400, 60):
        truth[corner : corner + 5, corner : corner + 5] = 2
    hints = dashes(truth * (truth == 1), 100)
    hints[31:34, 31:34] = 2
    labels = gpuseg.segment(noisy(60 + 40 * truth), hints=hints, scale=scale)
    assert (labels[np.diag_indices(400)][32::60] == 2).all()
    assert np.mean(labels == truth) > 0.999


@pytest.mark.parametrize("scale", [None, 1])
def test_a_class_may_look_like_two_things_with_another_between_them(scale):
    looks = np.repeat([0, 1, 2, 3], 96)[None].repeat(96, 0)
    truth = np.uint8([1, 2, 1, 2])[looks]
    labels = gpuseg.segment(noisy(50 + 50 * looks, 5), hints=dashes(truth), scale=scale)
    assert np.mean(labels == truth) > 0.98


def test_a_dab_corrects_a_huge_polygon(sampling):
    looks = np.zeros((400, 600), int)
    looks[:, 400:], looks[300:, 500:] = 1, 2
    hints = np.zeros(looks.shape, np.uint8)
    hints[:, :390], hints[:280, 410:], hints[350:356, 550:556] = 1, 2, 1
    labels = gpuseg.segment(noisy(60 + 60 * looks), hints=hints)
    assert np.mean(labels[looks == 2] == 1) > 0.9
    assert np.mean(labels[looks == 1] == 2) > 0.97


def test_one_pixel_a_class_is_enough():
    truth = scenes.regions((120, 150), 3, 3)
    hints = np.zeros_like(truth)
    for k in (1, 2, 3):
        hints[tuple(np.argwhere(truth == k).mean(0).astype(int))] = k
    assert np.mean(gpuseg.segment(noisy(60 * truth), hints=hints) == truth) > 0.97


def test_a_rare_class_is_found_in_one_band_of_many():
    image = noisy(np.full((160, 160, 40), 100), 4)
    image[:, :, :12] += np.random.default_rng(1).integers(40, size=(160, 160, 12), dtype=np.uint8)
    hints = np.zeros((160, 160), np.uint8)
    for corner in (20, 120):
        image[corner : corner + 10, corner : corner + 10, 30] += 50
    hints[22:28, 22:28], hints[60:90, 40:100] = 2, 1
    labels = gpuseg.segment(image, hints=hints, channel_axis=-1)
    assert np.mean(labels[120:130, 120:130] == 2) > 0.8
    assert np.mean(labels == 2) < 0.012


@pytest.mark.parametrize(("scale", "used"), [(1, 1), (2, 2), (5, 4), (16, 16), (256, 64)])
def test_any_scale_gives_the_same_labels_in_tiles_and_from_a_file(mosaic, tmp_path, scale, used):
    image, truth, hints = mosaic
    mask = scenes.regions(truth.shape, 6, 40) > 1
    model = gpuseg.fit(image, hints=hints, scale=scale, mask=mask)
    model.save(tmp_path / "model")
    loaded, labels = gpuseg.Model.load(tmp_path / "model"), model.predict(image, mask=mask)
    assert loaded.scale == used
    assert np.mean(labels[mask] == truth[mask]) > (0.85 if scale > 1 else 0.75)  # by colour alone
    assert_array_equal(loaded.predict(image, mask=mask, tile=48), labels)
    assert_array_equal(
        loaded.confidence(image, mask=mask, tile=112), model.confidence(image, mask=mask)
    )


@pytest.mark.unchecked
@pytest.mark.parametrize("bands", [3, 6])
def test_both_backends_fit_and_label_alike(cuda, mosaic, monkeypatch, bands):
    image, _, hints = (part[::2, ::2] for part in mosaic)
    image, mask = np.dstack([image, image[::-1]])[:, :, :bands], None
    if bands > 3:
        mask = scenes.regions(hints.shape, 6, 40) > 1
        monkeypatch.setattr(hinted_sample, "WHOLE_CELLS", 0)
    results = []
    for name in ("numpy", "cuda"):
        options = {"mask": mask, "backend": name}
        model = gpuseg.fit(image, hints=hints, **options)
        results.append([model.predict(image, **options), model.confidence(image, **options)])
    assert_array_equal(*results)


def test_values_under_the_mask_change_nothing(mosaic, sampling):
    image, truth, hints = mosaic
    mask = scenes.regions(truth.shape, 4, 30) > 1
    labels = gpuseg.segment(image, hints=hints, mask=mask)
    assert_array_equal(gpuseg.segment(image * mask[:, :, None], hints=hints, mask=mask), labels)
    assert np.mean(labels[mask] == truth[mask]) > 0.93


def test_each_image_may_show_only_some_classes():
    images = [noisy(np.full((90, 70 + 9 * k), 50 * k)) for k in (1, 2, 3)]
    hints = [np.zeros(image.shape, np.uint8) for image in images]
    hints[0][80:, 60:], hints[2][:3, :20] = 1, 2
    model = gpuseg.fit(images, hints=[hints[0], None, hints[2]])
    assert [np.unique(model.predict(images[k], force=True)).tolist() for k in (0, 2)] == [[1], [2]]


class Stripes(Source):
    """275 gigapixels of dark and bright stripes, which counts the pixels that are read."""

    shape, dtype, WIDTH = (1 << 19, 1 << 19, 1), np.dtype(np.uint8), 1 << 12

    def __init__(self):
        self.pixels = 0

    def read(self, window):
        self.pixels += np.prod(window.shape)
        bright = np.arange(window.left, window.right) // self.WIDTH % 2
        return Pixels(noisy(np.broadcast_to(80 + 60 * bright, window.shape))[:, :, None], None)


def test_strokes_all_over_a_huge_image_are_read_in_part():
    source = Stripes()
    rows, columns = np.sort(np.random.default_rng(0).integers(1 << 19, size=(2, 50_000)))
    columns = np.random.default_rng(1).permutation(columns)
    classes = np.uint8(1 + columns // source.WIDTH % 2)
    labeller = hinted.fit([source], [Strokes(rows, columns, classes)], REQUEST)
    assert source.pixels < 8e6
    window = Window(500, source.WIDTH - 50, 600, source.WIDTH + 50)
    labels = labeller.label(source, window, REQUEST.backend)
    assert np.mean(labels == 1 + (np.arange(100) >= 50)) > 0.99


def test_a_class_needs_one_valid_pixel(monkeypatch):
    monkeypatch.setattr(examples, "BLOCK", 4)
    hints = np.repeat(np.uint8([1, 2, 3, 4]), 64)[None].repeat(256, 0)
    image, mask = noisy(50 * hints), hints % 2 == 1

    def fit():
        source = MaskedSource(ArraySource(image), ArraySource(mask))
        return hinted.fit([source], [strokes_of(hints)], REQUEST)

    with pytest.raises(InvalidClassError, match="class 2, 4 ") as refusal:
        fit()
    assert refusal.value.classes == (2, 4)
    mask[201, 77] = mask[133, 250] = True
    assert fit().classifier.n_classes == 4


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("scale", 3),
        ("limit", 5000),
        ("noise", -1),
        ("priors", -1),
        ("mixing", 4000),
        ("colours_starts", 0),
        ("cells_weights", 1 << 20),
        ("halves_projection_matrix", 4000),
        ("cells_whiten", 7),
    ],
)
def test_unsafe_arrays_are_refused(mosaic, name, value):
    image, _, hints = mosaic
    arrays = hinted.fit([ArraySource(image)], [strokes_of(hints)], REQUEST).classifier.to_arrays()
    with pytest.raises(ValueError, match=name):
        HintsClassifier.from_arrays(arrays | {name: np.full_like(arrays[name], value)}, 3)
    with pytest.raises(ValueError, match=f"{name} is missing"):
        HintsClassifier.from_arrays({key: arrays[key] for key in arrays.keys() - {name}}, 3)


@seeded
@given(st.data())
def test_any_image_and_hints_give_labels_that_tiles_do_not_change(data):
    case = data.draw(cases("hybrid"))
    places, (image, reading) = np.flatnonzero(case.valid()), case.arguments()
    count = data.draw(st.sampled_from([2, 3, 7, 64]))
    places = np.random.default_rng(count).permutation(places)[: data.draw(st.integers(2, 300))]
    hints = np.zeros(case.shape, np.uint8)
    hints.flat[places] = 1 + np.arange(len(places)) % count
    options = {"hints": hints, "scale": data.draw(st.sampled_from([None, 1, 2, 16])), **reading}
    if len(places) < 2:
        with pytest.raises(ValueError, match="class"):
            gpuseg.segment(image, **options)
        return
    labels = gpuseg.segment(image, **options)
    assert_array_equal(labels > 0, case.valid())
    assert labels.max() <= hints.max()
    tile = data.draw(st.integers(max(case.shape) // 4 + 1, max(case.shape)))
    assert_array_equal(gpuseg.segment(image, tile=tile, **options), labels)


def test_hints_beat_the_forest_on_a_benchmark_mosaic():
    image, truth = scenes.mosaic((160, 160), 3, rng=1)
    case = [(image, truth - 1, benchmark.drawn_on(truth - 1, 0))]
    assert benchmark.mean_iou(benchmark.ours, case) > max(
        90, benchmark.mean_iou(benchmark.forest, case)
    )


@pytest.mark.parametrize(("name", "floor"), [("brain", 68), ("sandstone", 76), ("land-cover", 60)])
def test_public_sets_keep_their_scores(shared, name, floor):
    cases = benchmark.hinted_cases(shared / "data", name, 0)
    assert benchmark.mean_iou(benchmark.ours, cases) > floor
