"""What holds for every image and every method. GPUSEG_EXAMPLES=1000 searches harder."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from strategies import cases

import gpuseg

seeded = settings(
    max_examples=int(os.environ.get("GPUSEG_EXAMPLES", 30)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
every_method = pytest.mark.parametrize("method", ["hybrid", "crf", "mrf-em"])


def segment(case, **options):
    image, reading = case.arguments()
    return gpuseg.segment(image, **reading, **case.options, **options)


def contents(*arrays):
    parts = [part(a) for a in arrays if a is not None for part in (np.asarray, np.ma.getmaskarray)]
    return [part.tobytes() for part in parts]


@every_method
@seeded
@given(st.data())
def test_labels_are_bytes_that_are_zero_just_on_invalid_pixels(method, data):
    case = data.draw(cases(method))
    image, reading = case.arguments()
    image.flags.writeable = data.draw(st.booleans())
    before = contents(image, reading["mask"])
    labels = gpuseg.segment(image, **reading, **case.options)
    assert (type(labels), labels.dtype) == (np.ndarray, np.uint8)
    assert_array_equal(labels > 0, case.valid())
    assert labels.max() <= (case.options["n_classes"] or 255)
    assert contents(image, reading["mask"]) == before


@every_method
@seeded
@given(st.data())
def test_layout_fill_and_tiling_do_not_change_the_labels(method, data):
    case = data.draw(cases(method))
    tile = data.draw(st.integers(max(case.shape) // 4 + 1, max(case.shape)))
    assert_array_equal(segment(case, tile=tile), segment(case.plain()))


@every_method
@settings(seeded, max_examples=seeded.max_examples // 6)
@given(st.data())
def test_threads_get_the_labels_that_a_lone_run_gets(method, data):
    jobs = [data.draw(cases(method)) for _ in range(2)]
    alone = list(map(segment, jobs))
    with ThreadPoolExecutor(4) as pool:
        for labels, expected in zip(pool.map(segment, 2 * jobs), 2 * alone, strict=True):
            assert_array_equal(labels, expected)


@pytest.mark.parametrize("method", ["hybrid", "mrf-em"])
@seeded
@given(st.data())
def test_a_fitted_saved_and_loaded_model_gives_the_labels_of_segment(tmp_path, method, data):
    case = data.draw(cases(method))
    (image, reading), expected = case.arguments(), segment(case)
    model = gpuseg.fit(image, **reading, **case.options)
    model.save(tmp_path / "model")
    assert expected.max() <= model.n_classes
    for each in (model, gpuseg.Model.load(tmp_path / "model")):
        assert_array_equal(each.predict(image, **reading), expected)
