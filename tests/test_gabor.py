"""Filter magnitudes and weighted means: twins against plain loops, kernels against twins."""

import numpy as np
import pytest

from gpuseg import backends
from gpuseg.backends.numpy import gabor, linear, pyramid
from gpuseg.base.operands.gabor import (
    FILTER_SUM,
    MAGNITUDE_SHIFT,
    MAX_MAGNITUDE,
    MAX_SIZE,
    Filtering,
)
from gpuseg.base.operands.linear import FULL_WEIGHT
from gpuseg.methods.mrf_em import filters


def random_planes(shape, top, seed=0):
    return np.random.default_rng(seed).integers(top + 1, size=shape).astype(np.int16)


def random_filters(count, size):
    weights = np.random.default_rng(1).normal(size=(count, 2, size, size))
    weights[0] = np.abs(weights[0])  # the greatest sums allowed, which pass the ceiling
    return (weights * FILTER_SUM / np.abs(weights).sum((2, 3), keepdims=True)).astype("i2")


def random_weights(shape):
    weights = random_planes(shape, FULL_WEIGHT, 2).astype(np.uint8)
    weights[:, : shape[1] // 2] = 0
    return weights


def magnitudes(plane, weights, stride, backend=None):
    backend = backend or backends.get("numpy")
    out = backend.xp.empty((len(weights), *(n // stride for n in plane.shape)), np.int16)
    backend.gabor.magnitudes([Filtering(backend.upload(plane), weights, stride, out)])
    return backend.download(out)


def random_matrix(count, bands):
    matrix = np.random.default_rng(3).integers(-4096 // bands, 4096 // bands, (count, bands))
    return np.hstack([matrix, -1023 * matrix.clip(None, 0).sum(1)[:, None]]).astype(np.int32)


@pytest.mark.parametrize(("shape", "size", "stride"), [((6, 10), 4, 2), ((2, 5), 7, 1)])
def test_magnitudes_follow_their_definition(shape, size, stride):
    plane, weights = random_planes(shape, 2047), random_filters(3, size)
    found = magnitudes(plane, weights, stride)
    padded = np.pad(plane, (size - stride) // 2, "symmetric").astype(int)
    assert found.shape == (3, shape[0] // stride, shape[1] // stride)
    for f, row, column in np.ndindex(found.shape):
        window = padded[row * stride :, column * stride :][:size, :size]
        real, imaginary = (weights[f] * window).sum((1, 2)).astype(np.float32)
        magnitude = np.sqrt(real * real + imaginary * imaginary) / 2**MAGNITUDE_SHIFT
        assert found[f, row, column] == int(min(magnitude, MAX_MAGNITUDE))


def test_magnitudes_do_not_depend_on_the_strips(monkeypatch):
    plane, weights = random_planes((50, 12), 2047), random_filters(2, 4)
    whole = magnitudes(plane, weights, 2)
    monkeypatch.setattr(gabor, "STRIP", 1)
    np.testing.assert_array_equal(magnitudes(plane, weights, 2), whole)


def test_mix_is_a_matrix_product():
    levels, matrix = random_planes((5, 3, linear.STRIP // 2), 1023), random_matrix(4, 5)
    sums = np.tensordot(matrix[:, :-1], levels.astype(int), 1) + matrix[:, -1, None, None]
    np.testing.assert_array_equal(linear.mix(levels, matrix), sums >> linear.MIX_SHIFT)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (19, 21)])
def test_blur_is_a_weighted_mean(shape, weighted):
    planes, taps = random_planes((2, *shape), 8191), np.array([3, 500, 900, 300, 40], np.int32)
    weights = random_weights(shape) if weighted else np.ones(shape, np.uint8)
    found = linear.blur(planes, taps, weights if weighted else None)
    planes, weights = np.pad(planes, ((0, 0), (2, 2), (2, 2))), np.pad(weights, 2)
    for row, column in np.ndindex(shape):
        shares = np.outer(taps, taps) * weights[row:, column:][:5, :5].astype(int)
        sums = (shares * planes[:, row:, column:][:, :5, :5]).sum((1, 2))
        np.testing.assert_array_equal(found[:, row, column], sums // max(shares.sum(), 1))


@pytest.mark.parametrize(
    ("shape", "count", "size", "stride"),
    [((1, 1), 1, 5, 1), ((70, 68), 7, 4, 2), ((35, 33), 1, 3, 1), ((6, 4), 8, MAX_SIZE, 2)],
)
def test_magnitude_kernel_equals_its_twin(cuda, shape, count, size, stride):
    plane, weights = random_planes(shape, 2047), random_filters(count, size)
    found = magnitudes(plane, weights, stride, cuda)
    np.testing.assert_array_equal(found, magnitudes(plane, weights, stride), strict=True)


def test_planes_are_filtered_together_and_may_come_halved(backend, monkeypatch):
    monkeypatch.setattr(gabor, "STRIP", 170)
    cases = [((2, 2), 1, 1), ((76, 68), 7, 2), ((8, 40), 3, 1)] + [
        ((4, 4 * n), 1, 2) for n in (1, 20, 3, 4)
    ]
    jobs, expected = [], []
    for shape, count, stride in cases:
        plane, weights = random_planes(shape, 2047), random_filters(count, 2 + stride)
        expected.append(pyramid.halve(magnitudes(plane, weights, stride)))
        out = backend.xp.empty(expected[-1].shape, np.int16)
        jobs.append(Filtering(backend.upload(plane), weights, stride, out))
    backend.gabor.magnitudes(jobs)
    np.testing.assert_equal([backend.download(job.out) for job in jobs], expected)


@pytest.mark.parametrize(("count", "bands"), [(1, 1), (3, 3), (8, 13)])
def test_mix_kernel_equals_its_twin(cuda, count, bands):
    levels, matrix = random_planes((bands, 17, 19), 1023), random_matrix(count, bands)
    found = cuda.download(cuda.linear.mix(cuda.upload(levels), matrix))
    np.testing.assert_array_equal(found, linear.mix(levels, matrix), strict=True)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("shape", "sigma"), [((1, 1), 1), ((23, 29), 1), ((3, 40), 9), ((4, 4), 0)]
)
def test_blur_kernels_equal_their_twin(cuda, shape, sigma, weighted):
    planes, taps = random_planes((3, *shape), 8191), filters.gaussian_taps(sigma)
    planes[0] = 8191  # whole quotients, where a float division is most easily wrong
    weights = random_weights(shape) if weighted else None
    found = cuda.linear.blur(cuda.upload(planes), taps, cuda.upload(weights) if weighted else None)
    expected = linear.blur(planes, taps, weights)
    np.testing.assert_array_equal(cuda.download(found), expected, strict=True)


@pytest.mark.parametrize("site", [1, 4, 128])
def test_every_filter_keeps_the_operations_limits_and_ignores_brightness(site):
    for wavelength in (*np.geomspace(2, 256, 43), 5.999):
        octaves = [filters.single(1 / wavelength, angle, site) for angle in (0, 45, 90)]
        if wavelength >= filters.SHORTEST:
            octaves += [filters.bank(wavelength, site), filters.spots(wavelength, site)]
        for _, stride, weights in octaves:
            assert weights.shape[-1] <= MAX_SIZE
            assert (weights.shape[-1] - stride) % 2 == 0
            assert np.abs(weights).sum((2, 3)).max() <= FILTER_SUM
            assert not weights.sum((2, 3)).any()


@pytest.mark.parametrize("degrees", [0, 30, 135])
def test_a_gabor_filter_passes_its_own_wave_and_no_other(degrees):
    def response(frequency, angle):
        rows, columns = np.indices((64, 64))
        across = columns * np.cos(np.radians(angle)) + rows * np.sin(np.radians(angle))
        plane = (1000 + 500 * np.cos(2 * np.pi * frequency * across)).astype(np.int16)
        return magnitudes(plane, filters.single(0.2, degrees, 1).filters, 1)[0, 16:48, 16:48]

    own = response(0.2, degrees)
    assert own.min() > 0.97 * own.max() > 800
    for other in (response(0.2, degrees + 45), response(0.4, degrees), response(0.05, degrees)):
        assert other.max() < 0.1 * own.min()
