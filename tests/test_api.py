"""What `segment`, `fit` and `diagnose` take, give and refuse."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpuseg
from gpuseg import scenes
from gpuseg.base import limits
from gpuseg.metrics import score

IMAGE, TRUTH = scenes.mosaic((200, 264), 3)
METHODS = {"hybrid": {}, "crf": {"method": "crf"}, "mrf-em": {"method": "mrf-em", "n_classes": 3}}
every_method = pytest.mark.parametrize("options", METHODS.values(), ids=METHODS)


class Sliceable:
    """The least that a store such as Zarr or HDF5 offers. It counts the pixels that are read."""

    def __init__(self, array):
        self._array, self.shape, self.dtype, self.read = array, array.shape, array.dtype, 0

    def __getitem__(self, index):
        assert all(isinstance(part, slice) for part in index)
        part = self._array[index].copy()
        self.read += part.size
        return part


@pytest.mark.parametrize("function", [gpuseg.segment, gpuseg.fit, gpuseg.diagnose])
@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.zeros(9), {}, r"2 dimensions, or 3 with channels, not shape \(9,\)"),
        (np.zeros((2, 8, 8, 3)), {}, r"not shape \(2, 8, 8, 3\)"),
        (np.float32(1), {}, r"not shape \(\)"),
        (None, {}, "real numbers, not object"),
        (np.zeros((8, 8), complex), {}, r"pass its magnitude, abs\(image\)"),
        (np.full((8, 8), "a"), {}, "real numbers, not <U1"),
        (np.zeros((0, 8)), {}, "empty: 0 x 8 pixels"),
        (np.zeros((8, 8, 0)), {}, "empty: 8 x 8 pixels, 0 bands"),
        (IMAGE, {"mask": TRUTH.T}, r"mask has shape \(264, 200\).*\(200, 264\)"),
        (IMAGE, {"mask": IMAGE}, r"mask has shape \(200, 264, 3\)"),
        (IMAGE, {"mask": True}, r"mask has shape \(\)"),
        (IMAGE, {"channel_axis": 3}, "channel_axis must be"),
        (IMAGE, {"channel_axis": "last"}, "channel_axis must be"),
        (np.zeros((3, 256, 256)), {}, "bands first or a volume.*channel_axis"),
        (np.zeros((20, 200, 128)), {}, "channel_axis"),
        (np.zeros((90, 64, 64)), {}, "channel_axis"),
        (IMAGE, {"channel_axis": 1.0}, "channel_axis must be"),
        (IMAGE, {"n_classes": 0}, "n_classes must be a whole number from 1 to 64, not 0"),
        (IMAGE, {"n_classes": 65}, "n_classes must be"),
        (IMAGE, {"n_classes": 2.5}, "n_classes must be"),
        (IMAGE, {"n_classes": True}, "n_classes must be"),
        (IMAGE, {"scale": 257}, "scale must be a whole number from 1 to 256"),
        (IMAGE, {"tile": 0}, "tile must be"),
        (IMAGE, {"rng": -1}, "rng must be a seed of 0 or more, a numpy.random.Generator or None"),
        (IMAGE, {"rng": "seed"}, "rng must be"),
        (IMAGE, {"method": "slic"}, "one of hybrid, crf, mrf-em.*'slic'"),
        (IMAGE, {"method": gpuseg.Hybrid}, "method must be"),
        (IMAGE, {"method": "mrf-em"}, "needs the number of classes.*hybrid"),
        (IMAGE, {"backend": "opencl"}, "backend must be"),
    ],
)
def test_bad_input_is_named(function, image, options, message):
    with pytest.raises(ValueError, match=message):
        function(image, **options)


@every_method
@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((1, limits.MAX_SIDE + 1), "limits are 2,097,152 a side"),
        ((limits.MAX_SIDE, limits.MAX_PIXELS // limits.MAX_SIDE + 1), "a coarser level"),
        ((3, 300, 400), "400 bands and the limit is 256.*channel_axis"),
    ],
)
def test_input_past_a_limit_is_refused_unread(options, shape, message):
    image = Sliceable(np.broadcast_to(np.uint8(0), shape))
    with pytest.raises(ValueError, match=message):
        gpuseg.segment(image, **options)
    assert image.read == 0


@every_method
@pytest.mark.parametrize("shape", [(1, 1), (40, 50), (1300, 1400)])
def test_an_image_with_no_valid_pixel_is_refused(options, shape):
    zeros = np.zeros(shape, np.float32)
    for image, mask in ((zeros, zeros), (zeros + np.nan, None), (np.ma.masked_all(shape), None)):
        with pytest.raises(ValueError, match="no valid pixel"):
            gpuseg.segment(image, mask=mask, **options)


def test_what_the_crf_cannot_do_points_to_the_hybrid():
    lazy = pytest.importorskip("dask.array").from_array(IMAGE)
    for function in (gpuseg.segment, gpuseg.diagnose):
        with pytest.raises(ValueError, match="its own class count: use the hybrid"):
            function(IMAGE, 3, method="crf")
        with pytest.raises(ValueError, match="use the hybrid for a Dask array"):
            function(lazy, method=gpuseg.Crf())
    with pytest.raises(ValueError, match="no model: use the hybrid"):
        gpuseg.fit(IMAGE, method="crf")


@every_method
def test_anything_sliceable_gives_the_same_labels(options, tmp_path):
    mask, path = TRUTH != 2, tmp_path / "image.npy"
    expected = gpuseg.segment(IMAGE, mask=mask, **options)
    np.save(path, IMAGE)
    for image in (np.load(path, mmap_mode="r"), path, str(path), Sliceable(IMAGE), IMAGE.tolist()):
        labels = gpuseg.segment(image, mask=Sliceable(mask), **options)
        assert type(labels) is np.ndarray
        assert_array_equal(labels, expected)


@every_method
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (70, 90, 3)])
def test_a_constant_image_has_one_class(options, shape):
    for value in (0, -7.5, 1e30):
        assert (gpuseg.segment(np.full(shape, value), **options) == 1).all()


@pytest.mark.parametrize("options", [METHODS["hybrid"], METHODS["mrf-em"]])
@pytest.mark.parametrize(
    ("gain", "offset", "dtype"),
    [
        (1e-35, 0, np.float32),
        (1e36, 0, np.float32),
        (1, 30000, np.int16),
        (1, -(2**31), np.int32),
        (2**55, 0, np.uint64),
        (1e-300, 0, float),
        (1e300, -1e302, float),
        (1e-3, 1e9, np.longdouble),
    ],
)
def test_extreme_ranges_keep_the_classes(options, gain, offset, dtype):
    image = (IMAGE * float(gain) + offset).astype(dtype)
    assert score(gpuseg.segment(image, **options), TRUTH).accuracy > 0.95


@every_method
def test_a_ramp_and_a_blank_tile_get_the_same_labels_for_any_tiling(options):
    image = scenes.mosaic((700, 900), 3, 7)[0] * np.linspace(0.8, 1, 900)[:, None]
    image[256:512, 256:512] = 0
    image[:333, 666:] = np.nan
    whole = gpuseg.segment(image, **options)
    assert whole.max() >= 3
    for tile in (256, 333):
        assert_array_equal(gpuseg.segment(image, tile=tile, **options), whole)


@every_method
def test_a_tiny_valid_area_of_a_large_image_is_found_and_split(options):
    image = np.full((2500, 3000, 3), np.nan, np.float16)
    place = np.s_[2001:2201, 1503:1767]
    image[place] = IMAGE
    labels = gpuseg.segment(image, **options)
    assert np.count_nonzero(labels) == TRUTH.size
    assert score(labels[place], TRUTH).accuracy > 0.9


def test_a_fit_reads_a_bounded_sample():
    image = Sliceable(np.broadcast_to(IMAGE[0, :, 0].repeat(400), (100_000, 105_600)))
    gpuseg.fit(image, scale=8)
    assert image.read < 4e6


def test_a_seed_is_a_number_or_a_generator():
    noise = np.random.default_rng(0).random((96, 96))

    def segment(rng):
        return gpuseg.segment(noise, 4, method=gpuseg.MrfEm(start="random"), rng=rng).tobytes()

    assert segment(5) == segment(np.int8(5)) == segment(np.random.default_rng(5)) != segment(6)
    assert len({segment(None) for _ in range(3)}) > 1


@every_method
@pytest.mark.unchecked
def test_a_cupy_image_gives_cupy_labels(cuda, options):
    image, mask = IMAGE[::2, ::2], TRUTH[::2, ::2] != 2
    expected = gpuseg.segment(image, mask=mask, backend="numpy", **options)
    for backend, on_device in (("cuda", True), ("cuda", False), ("numpy", True)):
        given = cuda.upload(mask) if on_device else mask
        labels = gpuseg.segment(cuda.upload(image), mask=given, backend=backend, **options)
        assert isinstance(labels, cuda.xp.ndarray)
        assert_array_equal(labels.get(), expected)
    labels = gpuseg.segment(image, mask=cuda.upload(mask), backend="cuda", **options)
    assert type(labels) is np.ndarray
    assert_array_equal(labels, expected)


def test_every_public_name_loads():
    assert all(getattr(gpuseg, name) for name in dir(gpuseg) if not name.startswith(("_", "TYPE")))
    assert {*gpuseg.__all__, "open", "metrics", "scenes"} <= set(dir(gpuseg))
    with pytest.raises(AttributeError, match="no attribute 'segmnet'"):
        _ = gpuseg.segmnet
