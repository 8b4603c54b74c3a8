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


@pytest.mark.parametrize("share", [0.01, 0.5, 1])
def test_a_hole_takes_the_mean_of_the_smallest_square_with_a_valid_pixel(backend, share):
    rng = np.random.default_rng(0)
    levels, valid = rng.integers(1024, size=(2, 16, 24)), rng.random((16, 24)) < share
    found = fill(levels, valid, 8, backend)
    assert found.dtype == np.int16
    for band, y, x in np.ndindex(found.shape):
        squares = [
            np.s_[y - y % n : y - y % n + n, x - x % n : x - x % n + n] for n in (1, 2, 4, 8)
        ]
        means = (plain_mean(levels[band][at], valid[at]) for at in squares if valid[at].any())
        assert found[band, y, x] == next(means, 0)


def test_a_flat_image_stays_flat_at_the_top_level(backend):
    valid = np.zeros((32, 32), bool)
    valid[5, 30] = valid[20:23, 1:9] = True
    np.testing.assert_array_equal(fill(np.full((1, 32, 32), 1023), valid, 32, backend), 1023)


def test_a_tile_with_no_mask_is_not_copied(backend):
    tile = Tile(backend.upload(np.ones((1, 4, 4), np.int16)), None)
    assert filled(tile, 4, backend) is tile.levels
