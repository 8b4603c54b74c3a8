"""Windows, the value map, samples, tiles and threads, each alone."""

import json
import subprocess
import sys
import threading
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from gpuseg import backends
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.base.patches import Place, draw_patches, grid_shape
from gpuseg.base.sources import Pixels
from gpuseg.base.threads import ordered_map, serial_blas
from gpuseg.base.windows import Window, cover, probes
from gpuseg.io.inputs import as_source
from gpuseg.pipeline import tiles
from gpuseg.pipeline.sample import ImageSampler
from gpuseg.pipeline.value_map import ValueMap

NUMPY = backends.get("numpy")
SHAPES = [(1, 1), (1, 5000), (777, 33), (2049, 3001)]


def times_covered(shape, windows):
    counts = np.zeros(shape, np.uint8)
    for window in windows:
        assert counts[window.slices].shape == window.shape
        counts[window.slices] += 1
    return counts


def coordinates(shape):
    """An image whose two bands hold each pixel's row and column."""
    return np.indices(shape, np.uint16).transpose(1, 2, 0)


def labeller(label):
    classifier = SimpleNamespace(
        label=label, halo=8, align=16, magnification=1, method="probe", scale=8, n_classes=1
    )
    return tiles.Labeller(classifier, ValueMap(np.zeros(1), np.full(1, float(TOP_LEVEL))))


def test_a_window_grows_to_the_grid_and_stops_at_the_edges():
    window = Window(40, 3, 50, 70)
    outer = window.grown(5, 16, (100, 75))
    assert outer == (32, 0, 64, 75)
    assert window.within(outer) == (8, 3, 18, 70)
    assert list(cover((3, 5), 2, 4)) == [(0, 0, 2, 4), (0, 4, 2, 5), (2, 0, 3, 4), (2, 4, 3, 5)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("tile", "align"), [(None, 16), (None, 20), (333, 16), (1, 48)])
def test_tiles_are_aligned_and_cover_each_pixel_once(shape, tile, align):
    windows = tiles.plan(as_source(np.zeros(shape, bool)), tile, align, NUMPY)
    assert (times_covered(shape, windows) == 1).all()
    assert windows == sorted(windows)
    assert not any(window.top % align or window.left % align for window in windows)


@pytest.mark.parametrize("shape", SHAPES)
def test_probes_lie_inside_the_image(shape):
    assert 0 < times_covered(shape, probes(shape)).sum() <= 9 * 32 * 32


def test_bands_share_a_map_unless_their_ranges_are_unrelated():
    values = np.random.default_rng(0).random((5000, 3))
    colour = ValueMap.fit(values * [200, 100, 0] + 20)
    assert len(set(colour.low)) == len(set(colour.high)) == 1
    np.testing.assert_allclose([colour.low[0], colour.high[0]], [20, 220], atol=0.5)
    mixed = ValueMap.fit(values * [1, 3000, 255])
    np.testing.assert_allclose(mixed.high, [1, 3000, 255], rtol=0.01)


def test_outliers_hardly_stretch_the_map_but_a_rare_value_on_a_flat_ground_counts():
    values = np.random.default_rng(0).random((5000, 1))
    values[:10] = 1e30
    assert ValueMap.fit(values).high < 2.1
    values[10:] = 0
    assert ValueMap.fit(values).high == pytest.approx(1e30)


def test_depth_and_gain_do_not_change_the_levels():
    def levels(values):
        return ValueMap.fit(values[0]).apply(Pixels(values, None), 1, NUMPY).levels

    ramp = np.arange(256, dtype=np.uint8).reshape(1, -1, 1)
    assert levels(ramp).ravel().tolist() == list(range(0, TOP_LEVEL, 4))
    assert_array_equal(levels((ramp * (4095 / 255)).round()), levels(ramp))
    for copy in (ramp * np.uint16(257), ramp / np.float32(255), ramp * 1e-200, ramp - 1e6):
        assert_array_equal(levels(copy), levels(ramp))


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((9000, 9000), (16, 16)),
        ((1, 10**6), (1, 256)),
        ((10**6, 200), (256, 1)),
        ((90, 250), (1, 3)),
    ],
)
def test_strata_are_near_square_and_hold_a_patch(shape, expected):
    assert grid_shape(shape, 80, 256) == expected


def test_patches_are_aligned_and_one_to_a_stratum():
    source = as_source(coordinates((800, 1600)))
    patches = draw_patches(source, 80, 8, (4, 8), np.random.default_rng(0))
    corners = np.array([patch.values[0, 0] for patch in patches])
    assert {patch.values.shape for patch in patches} == {(80, 80, 2)}
    assert not (corners % 8).any()
    assert_array_equal((corners + 40) // 200, list(np.ndindex(4, 8)))


def test_patches_move_to_the_valid_pixels():
    image, rng = coordinates((2400, 2400)), np.random.default_rng(0)
    strip = draw_patches(as_source(image, image[..., 1] < 600), 80, 8, (8, 8), rng)
    assert len(strip) == 64
    assert all(patch.usable().mean() > 0.25 for patch in strip)
    (only,) = draw_patches(as_source(image, (image == (2399, 1234)).all(2)), 80, 8, (8, 8), rng)
    assert only.values[only.usable()].tolist() == [[2399, 1234]]


def test_a_small_image_is_sampled_whole_and_a_large_one_by_patches():
    def draw(shape, seed=0):
        return ImageSampler([as_source(coordinates(shape))], seed, NUMPY).draw(
            32, 8, 4, 16, np.eye(2, dtype=np.int32) << 11
        )

    small, large = draw((100, 130)), draw((1500, 1500))
    assert (small.tile.levels.shape, small.side) == ((2, 112, 144), 0)
    assert large.tile.levels.shape == (2, 4 * 48, 4 * 48)
    assert large.inner(large.tile.levels, 1).shape == (2, 4 * 32, 4 * 32)
    assert_array_equal(draw((1500, 1500)).tile.levels, large.tile.levels)
    assert (draw((1500, 1500), 1).tile.levels != large.tile.levels).any()


def test_wide_patches_lie_round_the_first_places_that_are_apart():
    sampler = ImageSampler([as_source(coordinates((1500, 1500)))] * 2, 0, NUMPY)
    corners = [(1, 600, 600), (1, 608, 600), (0, 0, 1420), (0, 900, 300)]
    places = [Place(image, Window(y, x, y + 80, x + 80)) for image, y, x in corners]
    sample = sampler.draw(128, 8, 2, 16, np.eye(2, dtype=np.int32) << 11, around=iter(places))
    starts = [(image, *window[:2]) for image, window in sample.places]
    assert starts == [(0, 0, 1356), (0, 864, 264), (1, 568, 568)]
    assert sample.tile.levels.shape == (2, 3 * 144, 144)


def test_a_tile_that_runs_out_of_memory_is_split_until_it_fits():
    def label(tile, backend):
        if tile.levels.size > 30_000:
            raise MemoryError
        return tile.levels[0].astype(np.uint8)

    image = np.random.default_rng(0).integers(1, 256, (501, 703))
    assert_array_equal(tiles.label_image(labeller(label), as_source(image), 400, NUMPY), image)


@pytest.mark.parametrize("workers", [1, 3])
def test_results_come_in_order_and_little_is_worked_ahead(workers):
    taken = []
    items = (taken.append(item) or item for item in range(40))
    for item, result in enumerate(ordered_map(lambda n: -n, items, workers)):
        assert result == -item
        assert len(taken) <= item + 2 * workers
    assert item == 39


def test_an_error_or_an_abandoned_stream_leaves_no_thread():
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        list(ordered_map(lambda n: 1 / (n - 5), range(99), 3))
    results = ordered_map(abs, range(99), 3)
    next(results)
    results.close()
    assert set(threading.enumerate()) <= before


@cache
def numpy_libraries():
    """Those that NumPy alone loads. SciPy may bring a BLAS of its own, which gpuseg never calls."""
    command = [sys.executable, "-m", "threadpoolctl", "-i", "numpy"]
    return {pool["filepath"] for pool in json.loads(subprocess.check_output(command))}


def blas_threads():
    pools = (pool for pool in threadpool_info() if pool["filepath"] in numpy_libraries())
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    if not blas_threads():
        pytest.skip("threadpoolctl cannot control this BLAS")
    with threadpool_limits(2, "blas"):
        yield


def test_blas_is_serial_in_the_workers_and_restored_afterwards(two_blas_threads, monkeypatch):
    def label(tile, backend):
        seen.append((threading.current_thread().name[:6], *blas_threads()))
        return np.ones(tile.levels.shape[1:], np.uint8)

    monkeypatch.setattr(NUMPY, "workers", 3)
    seen = []
    with pytest.raises(KeyError), serial_blas():  # as a fit does, on the caller's thread
        assert blas_threads() == {1}
        raise KeyError
    assert blas_threads() == {2}
    tiles.label_image(labeller(label), as_source(np.zeros((256, 256))), 64, NUMPY)
    assert seen == [("gpuseg", 1)] * 16
    assert blas_threads() == {2}
