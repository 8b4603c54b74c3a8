"""The Potts field's operations: twins against plain loops, kernels against twins."""

import numpy as np
import pytest

from gpuseg.backends.numpy import icm
from gpuseg.base.operands.icm import Field
from gpuseg.base.operands.random import GUMBEL_BITS, GUMBEL_ONE, gumbel_table, random_bits

FIELDS = [Field(3, 10), Field(1, 0), Field(1, 50), Field(2, 8, heat=30, key=2**32 - 5)]
EXTREME = Field(6400, 102_400, heat=102_400, key=1)
SHAPES = [(1, 1), (1, 9), (8, 1), (19, 23)]


def random_field(count, shape, seed=0, top=40):
    """Few costs, so that there are ties, and labels with holes and with one uniform corner."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(labels_from(shape), count + 1, shape).astype(np.uint8)
    labels[: shape[0] // 2, : shape[1] // 2] = count
    return rng.integers(top, size=(count, *shape)).astype(np.int16), labels


def labels_from(shape):
    return 1 if shape == (1, 1) else 0


def plain_energies(costs, labels, field, row, column):
    height, width = labels.shape
    places = ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1))
    around = [labels[y, x] for y, x in places if 0 <= y < height and 0 <= x < width]
    return [
        field.weight * int(cost) - field.potts * around.count(label)
        for label, cost in enumerate(costs[:, row, column], 1)
    ]


def plain_sweep(costs, labels, field, origin):
    for colour in (0, 1):
        for row, column in np.ndindex(labels.shape):
            y, x = origin[0] + row, origin[1] + column
            if (y + x) % 2 == colour and labels[row, column]:
                bits = random_bits(random_bits(random_bits(field.key, y), x), range(len(costs)))
                noise = field.heat * gumbel_table()[bits >> (32 - GUMBEL_BITS)] // GUMBEL_ONE
                energies = plain_energies(costs, labels, field, row, column) - noise
                labels[row, column] = 1 + energies.argmin()


def total_energy(costs, labels, field):
    own = np.take_along_axis(costs, labels[None].clip(1) - 1, 0)[0][labels > 0].sum()
    pairs = ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1]))
    unlike = sum(((a != b) & (a > 0) & (b > 0)).sum() for a, b in pairs)
    return field.weight * own + field.potts * unlike


@pytest.mark.parametrize("shape", SHAPES)
def test_energies_follow_their_definition(shape):
    costs, labels = random_field(3, shape)
    found = icm.energies(costs, labels, FIELDS[0])
    for row, column in np.ndindex(shape):
        assert list(found[:, row, column]) == plain_energies(costs, labels, FIELDS[0], row, column)


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("shape", SHAPES)
def test_sweep_follows_its_definition(shape, field, monkeypatch):
    monkeypatch.setattr(icm, "STRIP", 200)
    costs, labels = random_field(4, shape)
    expected = labels.copy()
    for origin in ((0, 0), (7, 100_000)):
        labels = icm.sweeps(costs, labels, [field], origin)
        plain_sweep(costs, expected, field, origin)
        np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize("seed", range(5))
def test_icm_never_raises_the_energy(seed):
    (costs, labels), field = random_field(5, (30, 31), seed), Field(1, 3 + 4 * seed)
    curve = [total_energy(costs, labels, field)]
    for _ in range(12):
        labels = icm.sweeps(costs, labels, [field], (0, 0))
        curve.append(total_energy(costs, labels, field))
    assert (np.diff(curve) <= 0).all()
    assert curve[-1] == curve[-2] < curve[0]


def test_a_heated_sweep_samples_the_gibbs_distribution():
    costs = np.array([0, 100, 200], np.int16)[:, None, None] + np.zeros((200, 200), np.int16)
    labels = np.ones((200, 200), np.uint8)
    labels = icm.sweeps(costs, labels, [Field(10, 0, heat=1000, key=3)], (0, 0))
    odds = np.exp(-np.arange(3))
    shares = np.bincount(labels.ravel())[1:] / labels.size
    np.testing.assert_allclose(shares, odds / odds.sum(), atol=0.01)


@pytest.mark.parametrize(("shape", "site"), [((1, 1), 2), ((1, 5), 8), ((6, 7), 4)])
def test_enlarge_follows_its_definition(shape, site, monkeypatch):
    monkeypatch.setattr(icm, "STRIP", 200)
    costs, labels = random_field(3, shape)
    energies = icm.energies(costs, labels, FIELDS[0])
    found = icm.enlarge(energies, labels, site)
    assert found.shape == (shape[0] * site, shape[1] * site)
    for pixel in np.ndindex(found.shape):
        place = (np.array(pixel) + 0.5) / site - 0.5
        corners = [np.floor(place) + step for step in np.ndindex(2, 2)]
        shares = [np.prod(1 - np.abs(corner - place)) for corner in corners]
        sites = [tuple(corner.clip(0, np.array(shape) - 1).astype(int)) for corner in corners]
        voters = [(at, share) for at, share in zip(sites, shares, strict=True) if labels[at]]
        means = [
            (sum(share * energies[labels[own] - 1][at] for at, share in voters), labels[own])
            for own, _ in voters
        ]
        assert found[pixel] == min(means, default=(0, 0))[1]


@pytest.mark.parametrize("field", [*FIELDS, EXTREME])
@pytest.mark.parametrize(("shape", "site"), list(zip(SHAPES, (2, 16, 2, 4), strict=True)))
def test_kernels_equal_their_twins(cuda, shape, site, field):
    costs, labels = random_field(5, shape, top=2**15 if field is EXTREME else 40)
    there = [cuda.upload(costs), cuda.upload(labels)]
    labels, there[1] = (
        icm.sweeps(costs, labels, [field], (3, 8)),
        cuda.icm.sweeps(*there, [field], (3, 8)),
    )
    np.testing.assert_array_equal(cuda.download(there[1]), labels)
    energies, found = icm.energies(costs, labels, field), cuda.icm.energies(*there, field)
    np.testing.assert_array_equal(cuda.download(found), energies, strict=True)
    pixels = cuda.download(cuda.icm.enlarge(found, there[1], site))
    np.testing.assert_array_equal(pixels, icm.enlarge(energies, labels, site), strict=True)


@pytest.mark.parametrize("count", [0, 3, 4, 6])
def test_several_sweeps_of_a_kernel_cross_its_patches(cuda, count):
    costs, labels = random_field(3, (70, 135))
    fields = [FIELDS[n % 4]._replace(key=n) for n in range(3, 3 + count)]
    found = cuda.icm.sweeps(cuda.upload(costs), cuda.upload(labels), fields, (5, 2))
    np.testing.assert_array_equal(cuda.download(found), icm.sweeps(costs, labels, fields, (5, 2)))


def test_the_most_likely_label_is_the_first_of_least_cost(backend):
    costs, weights = random_field(6, (19, 23), top=4)
    costs = (costs - 2) * 16383
    for given, kept in ((None, 1), (backend.upload(weights), weights != 0)):
        found = backend.download(backend.icm.most_likely(backend.upload(costs), given))
        np.testing.assert_array_equal(found, (costs.argmin(0) + 1) * kept)
