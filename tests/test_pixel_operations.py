"""The operations of pixel classes and surrounds against plain loops, on both backends."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from gpuseg.backends.numpy import pixels
from gpuseg.base.operands.pixels import MAX_STEP, TOP_COLOUR, Centres, Pass

AROUND = [step for step in product((-1, 0, 1), repeat=2) if any(step)]


def colours(shape, top, seed=0):
    return np.random.default_rng(seed).integers(0, top + 1, shape).astype(np.int16)


def clamped(array, y, x):
    height, width = array.shape[-2:]
    return array[..., min(max(y, 0), height - 1), min(max(x, 0), width - 1)].astype(int)


def plain_denoise(planes, rule):
    result = np.empty_like(planes)
    for y, x in np.ndindex(planes.shape[1:]):
        own = clamped(planes, y, x)
        tenths = 2 * own
        for down, across in rule.step * np.array(AROUND[:4]):
            a, b = clamped(planes, y + down, x + across), clamped(planes, y - down, x - across)
            to_a, to_b, apart = (np.abs(step).sum() for step in (a - own, b - own, a - b))
            between = rule.sharpen and apart > max(to_a, to_b)
            if min(to_a, to_b) > rule.contrast and not between:
                tenths += 2 * own
            elif to_a == to_b or max(to_a, to_b) <= rule.noise:
                tenths += a + b
            else:
                tenths += 2 * (a if to_a < to_b else b)
        result[:, y, x] = (tenths + 5) // 10
    return result


@pytest.mark.parametrize("sharpen", [False, True])
@pytest.mark.parametrize(
    ("shape", "step", "top"),
    [
        ((1, 1, 1), 1, 9),
        ((1, 13, 16), 1, 9),  # few values, so that there are ties
        ((2, 3, 5), MAX_STEP, 9),
        ((3, 19, 7), 2, 40),
        ((3, 9, 24), 1, TOP_COLOUR),
        ((4, 18, 16), 4, TOP_COLOUR),
        ((2, 9, 32), 3, 200),
    ],
)
def test_denoise(backend, monkeypatch, shape, step, top, sharpen):
    monkeypatch.setattr(pixels, "STRIP", 64)
    planes, typical = colours(shape, top), shape[0] * top // 3
    for noise, contrast in ((typical // 2, typical), (typical, typical // 2), (0, 0)):
        rule = Pass(step, noise, contrast, sharpen)
        found = backend.pixels.denoise(backend.upload(planes), rule)
        np.testing.assert_array_equal(backend.download(found), plain_denoise(planes, rule))


@pytest.mark.parametrize("reach", [0, 4 * TOP_COLOUR])
def test_denoise_has_room_for_the_extreme_colours(backend, reach):
    planes = np.repeat(colours((1, 12, 16), 1) * TOP_COLOUR, 4, 0)
    planes[:, :5, :10], planes[:, 2, 2], planes[:, :5, 5:10], planes[:, 2, 7] = 0, 4095, 4095, 0
    rule = Pass(1, reach, reach, True)
    found = backend.pixels.denoise(backend.upload(planes), rule)
    np.testing.assert_array_equal(backend.download(found), plain_denoise(planes, rule))


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
@pytest.mark.parametrize(("count", "top"), [(1, 9), (2, 3), (7, 3), (12, TOP_COLOUR), (255, 99)])
@pytest.mark.parametrize("shape", [(9, 13), (8, 16)])
def test_nearest_takes_the_first_of_the_closest_centres(
    backend, monkeypatch, shape, depth, count, top
):
    monkeypatch.setattr(pixels, "STRIP", 1 << 10)
    planes, centres = colours((depth, *shape), top), colours((count, depth), top, 1)
    planes[:, 0, :2], centres[0] = (0, top), top
    squares = np.square(planes.T[:, :, None] - centres.astype(int)).sum(3)
    for classes in (np.arange(count), np.arange(count)[::-1] // 2):
        found = backend.pixels.nearest(backend.upload(planes), Centres(centres, np.uint8(classes)))
        np.testing.assert_array_equal(backend.download(found), classes[squares.argmin(2).T])


def test_nearest_tells_apart_large_distances_that_differ_by_one(backend):
    centres = np.array([[4094, 4095, 4095, 4094], [4095, 4095, 4095, 4093]], np.int16)
    planes = np.zeros((4, 1, 8), np.int16)
    planes[0, 0] = range(8)  # from 2 on, the second is nearer
    found = backend.pixels.nearest(backend.upload(planes), Centres(centres, np.uint8([0, 1])))
    assert backend.download(found).tolist() == [[0, 0, 1, 1, 1, 1, 1, 1]]


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 1), (17, 70), (16, 24)])
@pytest.mark.parametrize("values", [(3,), (0, 255), (0, 1, 7, 254, 255)])
def test_despeckle(backend, monkeypatch, shape, values):
    monkeypatch.setattr(pixels, "STRIP", 64)
    labels = np.random.default_rng(0).choice(np.uint8(values), shape)
    expected = labels.copy()
    for y, x in np.ndindex(shape):
        votes = Counter(int(clamped(labels, y + down, x + across)) for down, across in AROUND)
        if votes[labels[y, x]] <= 1:
            expected[y, x] = min(votes, key=lambda label: (-votes[label], label))
    found = backend.pixels.despeckle(backend.upload(labels))
    np.testing.assert_array_equal(backend.download(found), expected)


@pytest.mark.parametrize("radius", [0, 1, 3])
@pytest.mark.parametrize("masked", [False, True])
def test_a_surround_is_a_colour_near_where_it_is_widespread(backend, radius, masked):
    planes, box = colours((2, 28, 60), 20), np.int16([[4, 0], [9, 11]])
    planes[:, :18, :21] = 5
    valid = colours((28, 60), 9, 1) > 0 if masked else None
    expected = ((box[0] <= planes.T) & (box[1] >= planes.T)).all(2).T & (valid if masked else True)
    shares = expected.reshape(7, 4, 15, 4).sum((1, 3))

    def around(grid, y, x, reach):
        return grid[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]

    wide = [around(shares, *at, radius).mean() >= 11 for at in np.ndindex(shares.shape)]
    for y, x in np.ndindex(shares.shape) if radius else ():
        if not around(np.reshape(wide, shares.shape), y, x, radius + 1).any():
            expected[4 * y : 4 * y + 4, 4 * x : 4 * x + 4] = False
    assert expected.any() and (expected.sum() < shares.sum()) == bool(radius)
    given = backend.upload(planes), backend.upload(valid) if masked else None
    found = backend.surround.pixels(*given, box, radius, 11)
    np.testing.assert_array_equal(backend.download(found), expected)
