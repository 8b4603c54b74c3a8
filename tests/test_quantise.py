"""The quantise twin against its definition, and the kernels against the twin."""

import numpy as np
import pytest

from gpuseg.backends.numpy import quantise as twin
from gpuseg.base.operands.levels import TOP_LEVEL

DTYPES = ["bool", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def random_values(shape, dtype):
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind == "f":
        values = rng.normal(0, 100, shape).astype(dtype)
        spoilt = rng.random(shape) < 0.03
        values[spoilt] = rng.choice([np.nan, np.inf, -np.inf], spoilt.sum())
        return values
    if dtype.kind == "b":  # Pillow's true is 255
        return rng.choice(np.array([0, 1, 255], np.uint8), shape).view(bool)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def random_mask(shape):
    return np.random.default_rng(1).random(shape) < 0.8


def clipping_map(values, real):
    """A map, different for each band, that sends some values past each end."""
    finite = values[np.isfinite(values)].astype(float)
    span = np.ptp(finite) or 1
    low = finite.min() + span * np.linspace(0.05, 0.15, values.shape[2])
    return low.astype(real), np.linspace(1.2, 1.4, len(low), dtype=real) * real(TOP_LEVEL / span)


def assert_as_twin(cuda, image, valid, shape, real=np.float32, view=lambda image: image):
    values = view(image)
    low, gain = clipping_map(values, real)
    expected, expected_valid = twin.quantise(values, valid, low, gain, shape)
    mask = None if valid is None else cuda.upload(valid)
    levels, usable = cuda.quantise.quantise(view(cuda.upload(image)), mask, low, gain, shape)
    np.testing.assert_array_equal(cuda.download(levels), expected, strict=True)
    np.testing.assert_array_equal(
        True if usable is None else cuda.download(usable),
        True if expected_valid is None else expected_valid,
    )


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_twin_follows_the_definition(dtype):
    values, valid, shape = random_values((5, 3, 2), dtype), random_mask((5, 3)), (8, 11)
    low, gain = clipping_map(values, np.float32)
    levels, usable = twin.quantise(values, valid, low, gain, shape)
    rows, columns = [0, 1, 2, 3, 4, 4, 3, 2], [0, 1, 2, 2, 1, 0, 0, 1, 2, 2, 1]
    for y, x in np.ndindex(shape):
        pixel = values[rows[y], columns[x]].astype(np.float32)
        assert usable[y, x] == (valid[rows[y], columns[x]] and np.isfinite(pixel).all())
        for band, scaled in enumerate((pixel - low) * gain):
            assert levels[band, y, x] == (
                int(min(max(scaled, 0), TOP_LEVEL)) if usable[y, x] else 0
            )


@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(cuda, dtype, real):
    values = random_values((13, 70, 5), dtype)
    assert_as_twin(cuda, values, None, (16, 72), real)
    assert_as_twin(cuda, values, random_mask((13, 70)), (13, 70), real)


@pytest.mark.parametrize("bands", [1, 2, 3, 4, 8])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_packed_pixels_at_every_alignment(cuda, dtype, bands):
    for width, padded in [(1, 8), (3, 17), (32, 32), (45, 48), (45, 45), (523, 528)]:
        values = random_values((9, width, bands), dtype)
        assert_as_twin(cuda, values, None, (20, padded))
        assert_as_twin(cuda, values, random_mask((9, width)), (9, padded))


@pytest.mark.parametrize(
    "view",
    [
        lambda image: image[3:, 5:-2],
        lambda image: image[::-1, 1:],
        lambda image: image[::2, ::-3],
        lambda image: image[:, :, ::-1],
        lambda image: image[:, :, 1:2],
        lambda image: image.transpose(1, 0, 2),
        lambda image: image.transpose(2, 1, 0),
    ],
)
def test_any_strides(cuda, view):
    assert_as_twin(cuda, random_values((21, 43, 3), "u1"), None, (48, 48), view=view)


def test_every_float16(cuda):
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(256, 256, 1)
    for low, gain in np.float32([[[-6e4], [1e-2]], [[-1e-4], [5e6]]]):
        expected, valid = twin.quantise(values, None, low, gain, (256, 256))
        levels, usable = cuda.quantise.quantise(cuda.upload(values), None, low, gain, (256, 256))
        np.testing.assert_array_equal(cuda.download(levels), expected)
        np.testing.assert_array_equal(cuda.download(usable), valid)


def test_subnormal_floats_keep_their_levels(cuda):
    values = random_values((8, 9, 1), "f4") * np.float32(1e-42)
    assert_as_twin(cuda, values, None, (8, 9), np.float64)


@pytest.mark.unchecked
@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_more_rows_than_a_grid_has(cuda, dtype):
    assert_as_twin(cuda, random_values((270_000, 1, 1), dtype), None, (270_000, 1))


def test_common_images_take_one_packed_launch_and_no_wait(cuda, gpu):
    values = random_values((16, 16, 3), "u1")
    mask = cuda.upload(random_mask((16, 16)))
    cuda.quantise.quantise(cuda.upload(values), mask, *clipping_map(values, np.float32), (16, 16))
    assert (gpu.launches, gpu.syncs) == (["quantise_packed<u8, 3>"], 0)


@pytest.mark.parametrize(
    ("dtype", "bands", "count", "halvings", "planar"),
    [
        ("u1", 1, 1, 3, False),
        ("u1", 3, 3, 3, False),
        ("u1", 3, 2, 0, False),
        ("u1", 4, 4, 1, False),
        ("u2", 2, 2, 2, False),
        ("u2", 8, 8, 3, False),
        ("u2", 11, 8, 3, False),
        ("u2", 7, 5, 1, True),
        ("i4", 3, 3, 2, False),
    ],
)
@pytest.mark.parametrize("size", [(3, 5), (21, 43), (16, 48)])
def test_mixed_is_quantise_then_mix_then_halve(
    backend, monkeypatch, size, dtype, bands, count, halvings, planar
):
    monkeypatch.setattr("gpuseg.backends.numpy.quantise.STRIP", 1000)
    rng, shape = np.random.default_rng(0), tuple(-(-length // 8) * 8 for length in size)
    values = rng.integers(256, size=(*size, bands)).astype(dtype)
    real = np.float64 if dtype == "i4" else np.float32
    low, gain = rng.uniform(0, 30, bands).astype(real), rng.uniform(3, 6, bands).astype(real)
    weights = rng.integers(-2048 // bands, 2048 // bands, (count, bands))
    matrix = np.int32(np.c_[weights, -1023 * np.minimum(weights, 0).sum(1)])
    levels = ((values.astype(real) - low) * gain).clip(0, 1023).astype(int)
    levels = np.pad(levels, [(0, shape[0] - size[0]), (0, shape[1] - size[1]), (0, 0)], "symmetric")
    expected = ((levels @ weights.T + matrix[:, -1]) >> 11).transpose(2, 0, 1)
    given = backend.upload(values.transpose(2, 0, 1).copy() if planar else values)
    given = given.transpose(1, 2, 0) if planar else given
    pyramid = backend.quantise.mixed(given, low, gain, shape, matrix, halvings)
    assert len(pyramid) == 1 + halvings
    for index, found in enumerate(pyramid):
        if index:
            expected = (expected.reshape(count, found.shape[1], 2, -1, 2).sum((2, 4)) + 2) // 4
        np.testing.assert_array_equal(backend.download(found), expected)


def test_valid_flags_are_bytes_of_0_or_1_whatever_the_masks_are(backend):
    mask = np.uint8([[0, 255, 2, 1] * 2] * 8).view(bool)  # as Pillow's 1-bit images give
    values, unit = backend.upload(np.ones((8, 8, 1), np.uint8)), np.ones(1, np.float32)
    _, valid = backend.quantise.quantise(values, backend.upload(mask), unit, unit, (8, 8))
    assert backend.download(valid).view(np.uint8).tolist() == [[0, 1, 1, 1] * 2] * 8
