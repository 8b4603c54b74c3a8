"""Invalid pixels are filled from the valid ones nearest to them."""

import numpy as np
import pytest

from gpuseg.methods.base import Tile
from gpuseg.methods.holes import filled


def fill(levels, valid, block, backend):
    tile = Tile(backend.upload((levels * valid).astype(np.int16)), backend.upload(valid))
    return backend.download(filled(tile, block, backend))


def plain_mean(levels, valid):
    """The rounded-down mean of the quarters that hold a valid pixel."""
    if len(valid) == 1:
        return int(levels[0, 0])
    halves = (slice(len(valid) // 2), slice(len(valid) // 2, None))
    means = [
        plain_mean(levels[y, x], valid[y, x]) for y in halves for x in halves if valid[y, x].any()
    ]
    return sum(means) // len(means)


@pytest.mark.parametrize("side", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("share", [0.01, 0.5, 1])
def test_a_hole_takes_the_mean_of_the_smallest_square_with_a_valid_pixel(
    backend, monkeypatch, share, side
):
    monkeypatch.setattr("gpuseg.backends.numpy.holes.BATCH", 256)
    rng = np.random.default_rng(0)
    levels, valid = rng.integers(8192, size=(2, 16, 32)), rng.random((16, 32)) < share
    found, sizes = fill(levels, valid, side, backend), 1 << np.arange(side.bit_length())
    assert found.dtype == np.int16
    for band, y, x in np.ndindex(found.shape):
        squares = [np.s_[y - y % n : y - y % n + n, x - x % n : x - x % n + n] for n in sizes]
        means = (plain_mean(levels[band][at], valid[at]) for at in squares if valid[at].any())
        assert found[band, y, x] == next(means, 0)


@pytest.mark.parametrize("side", [1, 2, 4, 8, 16, 128])
def test_shares_round_up_at_each_halving(backend, side):
    valid = np.random.default_rng(0).random((2 * side, 3 * side)) < np.linspace(-0.5, 1, 3 * side)
    expected = 16 * valid
    while len(expected) > 2:
        expected = np.ceil(expected.reshape(len(expected) // 2, 2, -1, 2).mean((1, 3)))
    found = backend.holes.shares(backend.upload(valid), side)
    np.testing.assert_array_equal(backend.download(found), expected)


@pytest.mark.parametrize("side", [1, 2, 4, 8, 16])
def test_an_empty_block_takes_the_weighted_mean_of_those_round_it(backend, side):
    rng = np.random.default_rng(0)
    weights, means = rng.choice(np.uint8([0, 0, 3, 16]), (4, 5)), rng.integers(1024, size=(2, 4, 5))
    expected = means.copy()
    for y, x in np.argwhere(weights == 0):
        near = np.s_[..., max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
        expected[:, y, x] = (means * weights)[near].sum((1, 2)) // max(1, weights[near].sum())
    planes = backend.upload(means.repeat(side, 1).repeat(side, 2).astype(np.int16))
    backend.holes.flood(planes, backend.upload(weights), np.ones(3, np.int32))
    np.testing.assert_array_equal(
        backend.download(planes), expected.repeat(side, 1).repeat(side, 2)
    )


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 9, 14)])
def test_blur_at_blurs_only_the_wanted_sites(backend, shape):
    rng, taps = np.random.default_rng(0), np.array([1, 16, 64, 16, 1], np.int32)
    planes = rng.integers(8192, size=shape).astype(np.int16)
    weights, wanted = rng.choice(np.uint8([0, 0, 5, 16]), shape[1:]), rng.random(shape[1:]) < 0.7
    given, counted, chosen = map(backend.upload, (planes, weights, wanted))
    blurred = backend.download(backend.linear.blur(given, taps, counted))
    found = backend.download(backend.linear.blur_at(given, taps, counted, chosen))
    np.testing.assert_array_equal(found, np.where(wanted, blurred, planes))


@pytest.mark.parametrize("width", [3, 6, 16])
def test_hidden_pixels_become_invalid_and_zero(backend, width):
    rng = np.random.default_rng(0)
    planes, (valid, hidden) = (
        rng.integers(1, 99, (2, 5, width), np.int16),
        rng.random((2, 5, width)) < 0.5,
    )
    for before, kept in ((None, ~hidden), (backend.upload(valid), valid & ~hidden)):
        found = backend.holes.hide(backend.upload(planes), before, backend.upload(hidden))
        np.testing.assert_array_equal(backend.download(found[0]), planes * kept)
        np.testing.assert_array_equal(backend.download(found[1]), kept)


def test_a_flat_image_stays_flat_at_the_top_level(backend):
    valid = np.zeros((32, 32), bool)
    valid[5, 30] = valid[20:23, 1:9] = True
    np.testing.assert_array_equal(fill(np.full((1, 32, 32), 1023), valid, 32, backend), 1023)


def test_a_tile_with_no_mask_is_not_copied(backend):
    tile = Tile(backend.upload(np.ones((1, 4, 4), np.int16)), None)
    assert filled(tile, 4, backend) is tile.levels
