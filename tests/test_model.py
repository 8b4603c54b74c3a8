"""Fitting on several images, and applying a model to others."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuseg
from gpuseg import scenes
from gpuseg.metrics import score

IMAGE, TRUTH = scenes.mosaic((256, 256), 3)
fittable = pytest.mark.parametrize("method", ["hybrid", "mrf-em"])


@pytest.fixture(scope="module")
def model():
    return gpuseg.fit(IMAGE, 3, scale=8)


def test_a_model_describes_itself(model):
    assert (model.method, model.n_classes, model.n_bands, model.scale) == ("hybrid", 3, 3, 8)
    assert model.level == "textures at scale 8"
    assert repr(model) == "<gpuseg.Model: hybrid, 3 classes, 3 bands, scale 8>"


@fittable
def test_images_of_different_sizes_share_their_classes(method):
    recipes = [((300, 700), [0, 1]), ((411, 257), [1, 2]), ((900, 1000), [2, 3])]
    pairs = [scenes.mosaic(*recipe) for recipe in recipes]
    fitted = gpuseg.fit([image for image, _ in pairs] + [IMAGE[:9, :1]], 4, method=method)
    labels = np.concatenate([fitted.predict(image).ravel() for image, _ in pairs])
    truth = np.concatenate([truth.ravel() + shift for shift, (_, truth) in enumerate(pairs)])
    assert score(labels[None], truth[None]).accuracy > 0.95


@fittable
def test_each_image_has_its_own_mask_or_all_share_one(method):
    keep, spoilt = TRUTH != 3, np.where(TRUTH[..., None] == 3, 255, IMAGE).astype(np.uint8)
    shared = gpuseg.fit([IMAGE, IMAGE], 2, mask=keep, method=method)
    own = gpuseg.fit(
        (spoilt, np.ma.masked_array(IMAGE, np.dstack([~keep] * 3))),
        2,
        mask=[keep, None],
        method=method,
    )
    assert_array_equal(own.predict(IMAGE), shared.predict(IMAGE))
    assert score(own.predict(IMAGE, mask=keep), TRUTH).accuracy > 0.95


def test_a_blank_image_in_a_list_is_passed_over():
    fitted = gpuseg.fit([np.full(IMAGE.shape, np.nan), IMAGE], 3)
    assert score(fitted.predict(IMAGE), TRUTH).accuracy > 0.95


def test_a_long_list_of_small_images():
    chips = [scenes.texture(n % 3, (96, 96)) for n in range(3)] * 400
    fitted = gpuseg.fit(chips, 3)
    assert sorted(int(np.median(fitted.predict(chip))) for chip in chips[:3]) == [1, 2, 3]


@pytest.mark.parametrize(
    ("images", "mask", "message"),
    [
        ([], None, "list of images is empty"),
        ([IMAGE, IMAGE], [TRUTH], "2 images but 1 masks"),
        ([IMAGE, TRUTH], None, r"same number of bands, but have \[1, 3\]"),
        ([IMAGE, IMAGE], 0 * TRUTH, "no valid pixel"),
        ([IMAGE, IMAGE / 255], None, "uint8 values up to.*another float64 values.*same units"),
        ([IMAGE * np.uint16(257), IMAGE], None, "same units"),
        ([IMAGE * np.uint16(255), IMAGE * np.uint16(16)], None, "same units"),
        ([10 * np.log10((IMAGE + 1.0) / 256), IMAGE / 256], None, "down to about -.*same units"),
    ],
)
def test_bad_lists_are_refused(images, mask, message):
    with pytest.raises(ValueError, match=message):
        gpuseg.fit(images, mask=mask)


def test_a_list_may_mix_types_that_hold_the_same_units():
    images = [IMAGE, IMAGE.astype(np.float32) * 0.7]
    assert gpuseg.fit(images, 3).dtype == np.float32


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (IMAGE[..., 0], "fitted on 3 bands and the image has 1"),
        (IMAGE * np.uint16(16), "fitted on uint8 values from.*has uint16 values.*rescale"),
        (IMAGE / 255, "has float64 values from about 0"),
        (np.zeros((0, 5, 3)), "empty"),
    ],
)
def test_an_image_that_does_not_suit_is_refused(model, image, message):
    for apply in (model.predict, model.stream):
        with pytest.raises(ValueError, match=message):
            apply(image)


def test_other_units_are_noticed_wherever_the_valid_pixels_are(model):
    mask = np.zeros(TRUTH.shape, bool)
    mask[:20, :20] = True
    with pytest.raises(ValueError, match="rescale"):
        model.predict(IMAGE * np.uint16(257), mask=mask)


def test_dimmer_images_outliers_and_other_types_suit(model):
    spiked = IMAGE.astype(np.float32)
    spiked[::9, ::9] = 1e9
    for image in (IMAGE * 0.7, IMAGE * 1.3, spiked):
        assert model.predict(image).all()
    for image in (IMAGE // 40, 0 * IMAGE):
        with pytest.raises(ValueError, match=r"unlike every class.*force=True"):
            model.predict(image)
        assert model.predict(image, force=True).all()
    assert_array_equal(model.predict(IMAGE.astype(">f8")), model.predict(IMAGE))


def test_predicting_no_valid_pixel_is_refused(model):
    with pytest.raises(ValueError, match="no valid pixel"):
        model.predict(IMAGE, mask=0 * TRUTH, tile=128)


def test_a_stream_gives_the_labels_in_row_order_each_time(model):
    stream, expected = model.stream(IMAGE, tile=128), model.predict(IMAGE)
    assert (stream.shape, stream.n_classes) == (TRUTH.shape, 3)
    for _ in range(2):
        tiles = list(stream)
        assert [window[:2] for window, _ in tiles] == [(0, 0), (0, 128), (128, 0), (128, 128)]
        assert all((labels == expected[window.slices]).all() for window, labels in tiles)


def test_a_model_can_be_sent_to_another_process(model):
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(IMAGE), model.predict(IMAGE))


@pytest.mark.unchecked
@pytest.mark.parametrize("resident", [False, True], ids=["host", "device"])
def test_a_gpu_that_runs_out_of_memory_takes_smaller_tiles(cuda, gpu, resident):
    image, _ = scenes.mosaic((64, 2048), 2, colour=False)
    fitted = gpuseg.fit(image, 2, scale=8, backend="numpy")
    given = cuda.upload(image) if resident else image
    gpu.reset()
    before = gpu.used
    fitted.predict(given, tile=2048, backend="cuda")
    gpu.memory = before + int(0.9 * (gpu.peak - before))
    labels = fitted.predict(given, tile=2048, backend="cuda")
    assert gpu.refused
    assert_array_equal(labels.get() if resident else labels, fitted.predict(image, backend="numpy"))
    gpu.memory = gpu.used
    with pytest.raises(MemoryError):
        fitted.predict(given, backend="cuda")
