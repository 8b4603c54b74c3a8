"""The hybrid's operations against plain loops, on both backends."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest

from gpuseg.backends.numpy import gaussians, mean_field, refine, texture
from gpuseg.base.operands.claims import Claims
from gpuseg.methods import class_models


def random_planes(shape, seed=0, top=1023):
    return np.random.default_rng(seed).integers(0, top + 1, shape).astype(np.int16)


def patchy_labels(shape, count, seed=0):
    coarse = np.random.default_rng(seed).integers(count, size=[-(-side // 3) for side in shape])
    return coarse.repeat(3, 0).repeat(3, 1)[: shape[0], : shape[1]].astype(np.uint8)


def plain_energies(planes, step):
    count, height, width = planes.shape
    padded = np.pad(planes.astype(int), ((0, 0), (1, 1), (1, 1)), "edge")
    sums = np.zeros((10 + count, height // step, width // step))
    for y, x in product(range(height), range(width)):
        (nw, n, ne), (w, c, e), (sw, s, se) = padded[0, y : y + 3, x : x + 3]
        pairs = (e, w), (s, n), (se, nw), (sw, ne)
        found = [abs(a - b) for a, b in pairs] + [abs(a + b - 2 * c) for a, b in pairs]
        found += [abs(se + nw - sw - ne), max(c, n, s, e, w) - c, c - min(c, n, s, e, w)]
        for hue in padded[1:, y : y + 3, x : x + 3]:
            found.append(abs(hue[1, 2] - hue[1, 0]) + abs(hue[2, 1] - hue[0, 1]))
        sums[:, y // step, x // step] += found
    mean = sums / step**2 + texture.NOISE_FLOOR
    power = np.floor(np.log2(mean))
    return np.floor(64 * (power + mean / 2**power - 1))


@pytest.mark.parametrize("shape", [(1, 2, 2), (3, 6, 10), (2, 4, 24)])
def test_halve_rounds_the_mean_of_four(backend, shape):
    planes = random_planes(shape, top=8191)
    sums = planes.reshape(shape[0], -1, 2, shape[2] // 2, 2).sum((2, 4))
    found = backend.download(backend.pyramid.halve(backend.upload(planes)))
    np.testing.assert_array_equal(found, (sums + 2) // 4)


@pytest.mark.parametrize(
    ("shape", "count"), [((2, 8, 16), 2), ((3, 32, 64), 5), ((1, 4, 12), 2), ((1, 1, 1), 0)]
)
def test_halvings_halve_in_turn(backend, shape, count):
    pyramid = backend.pyramid.halvings(backend.upload(random_planes(shape, top=8191)), count)
    assert len(pyramid) == 1 + count and pyramid[0].shape == shape
    for finer, coarser in pairwise(pyramid):
        expected = backend.download(backend.pyramid.halve(finer))
        np.testing.assert_array_equal(backend.download(coarser), expected)


@pytest.mark.parametrize("step", [2, 4, 8])
@pytest.mark.parametrize("kind", ["random", "extreme", "one cell"])
def test_energies(backend, step, kind, monkeypatch):
    monkeypatch.setattr(texture, "STRIP", 64)
    planes = random_planes((1, step, step) if kind == "one cell" else (3, 3 * step, 5 * step))
    if kind == "extreme":
        planes[:] = np.indices(planes.shape[1:]).sum(0) % 2 * 1023
    expected = plain_energies(planes, step)
    out = backend.xp.empty(expected.shape, np.int16)
    backend.texture.energies(backend.upload(planes), step, out)
    np.testing.assert_array_equal(backend.download(out), expected)


@pytest.mark.parametrize("dimensions", [1, 24, 32])
def test_project(backend, dimensions):
    rng = np.random.default_rng(0)
    features = random_planes((45, 5, 7), top=4094) - 2047
    matrix = rng.integers(-90, 91, (dimensions, 45)).astype(np.int16)
    centre, shift = rng.integers([[-(10**5)], [6]], [[10**5], [12]], (2, dimensions), np.int32)
    exact = np.einsum("ij,jyx->yxi", matrix.astype(int), features) - centre
    expected = np.rint(exact / 2.0**shift).clip(-2047, 2047).transpose(2, 0, 1)
    projection = texture.Projection(matrix, centre, shift)
    found = backend.texture.project(backend.upload(features), projection)
    np.testing.assert_array_equal(backend.download(found), expected)


@pytest.mark.parametrize(("count", "octaves"), [(1, 1), (3, 3), (8, 2)])
def test_cells_are_energies_and_tones_and_may_be_projected(backend, count, octaves):
    steps, means = (8, 4, 2)[-octaves:], random_planes((count, 3, 5))
    means[0, 0], means[1:, 0, :2] = 0, (0, 1023)
    planes = [random_planes((count, 3 * step, 5 * step), step) for step in steps]
    lit, hues = means[:1] + 64, means[1:].astype(int) - 511
    power = np.floor(np.log2(lit, dtype=float))
    tones = means[:1], 2 * np.floor(64 * (power + lit / 2**power - 1)), 3 * hues
    ratios = (1400 * hues // lit).clip(-2047, 2047)
    expected = np.vstack([*map(plain_energies, planes, steps), *tones, ratios]).astype(np.int16)
    given = list(map(backend.upload, planes)), backend.upload(means)
    np.testing.assert_array_equal(backend.download(backend.texture.cells(*given, None)), expected)
    matrix = random_planes((9, len(expected)), top=180) - 90
    projection = texture.Projection(matrix, *np.full((2, 9), [[777], [7]], np.int32))
    found = backend.download(backend.texture.cells(*given, projection))
    np.testing.assert_array_equal(found, texture.project(expected, projection))


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 2, 9), (4, 23, 7)])
def test_a_radius_takes_the_place_of_a_blur(backend, shape, monkeypatch):
    support, against = random_planes((2, *shape), top=127)
    trust = random_planes(shape[1:], 1, 16).astype(np.uint8)
    excess, blurred = mean_field.evidence(support, 60, trust), mean_field.blur(support, 2)
    beliefs, winners = (f(blurred, 48, against) for f in (mean_field.beliefs, mean_field.winners))
    monkeypatch.setattr(mean_field, "STRIP", 1)
    monkeypatch.setattr(mean_field, "LEAST_ROWS", 5)
    steps, (given, opposed, trusted) = (
        backend.mean_field,
        map(backend.upload, (support, against, trust)),
    )
    for found, expected in (
        (steps.evidence(given, 60, trusted, 1), excess + mean_field.blur(excess, 1)),
        (steps.beliefs(given, 48, opposed, 2), beliefs),
        (steps.winners(given, 48, opposed, 2), winners),
    ):
        np.testing.assert_array_equal(backend.download(found), expected)


@pytest.mark.parametrize(("step", "sweeps"), [(0, 1), (0, 8), (2, 3)])
def test_split_has_no_seams_between_the_kernels_blocks(cuda, step, sweeps):
    shape = 37, 71
    means = random_planes((2, 2 * shape[0], 2 * shape[1]))
    planes = random_planes((1, 2 * step * shape[0], 2 * step * shape[1]), 1) if step else None
    flat = refine.describe(refine.Children(means, planes, step), np.arange(99))[:, 0].astype(float)
    classes = class_models.gaussians(flat.T[:3], np.array([np.diag(flat.var(1))] * 3), 20, 10)
    stage, labels = refine.Stage(classes, 400, 150, sweeps), patchy_labels(shape, 3)
    given = refine.Children(cuda.upload(means), cuda.upload(planes) if step else None, step)
    found = cuda.download(cuda.refine.split(cuda.upload(labels), given, stage))
    np.testing.assert_array_equal(
        found, refine.split(labels, refine.Children(means, planes, step), stage)
    )


def test_evidence_is_relative_limited_and_weighed_by_trust(backend):
    costs, trust = random_planes((4, 5, 9), top=300), random_planes((5, 9), 1, 16).astype(np.uint8)
    excess = np.minimum(costs - costs.min(0), 100)
    for given, expected in ((None, excess), (backend.upload(trust), excess * trust // 16)):
        found = backend.mean_field.evidence(backend.upload(costs), 100, given)
        np.testing.assert_array_equal(backend.download(found), expected)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 1, 7), (3, 35, 6)])
@pytest.mark.parametrize("taps", [(1, 2, 1), (1, 4, 6, 4, 1)])
def test_blur_is_binomial(backend, shape, taps):
    radius, planes = len(taps) // 2, random_planes(shape, top=200).clip(0, 127)
    padded = np.pad(planes.astype(int), ((0, 0), (radius, radius), (radius, radius)), "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (len(taps),) * 2, (1, 2))
    expected = np.floor(windows @ taps @ taps / sum(taps) ** 2 + 0.5)
    found = backend.mean_field.blur(backend.upload(planes), radius)
    np.testing.assert_array_equal(backend.download(found), expected)


@pytest.mark.parametrize(("weight", "opposed"), [(56, True), (-192, False), (255, True)])
def test_beliefs_and_winners_follow_the_scores(backend, weight, opposed):
    support, against = random_planes((2, 5, 6, 7), top=127)
    support[:, 0, 0] = against[:, 0, 0] = 9
    scores = support.astype(int) * weight // 64 - opposed * against
    arguments = backend.upload(support), weight, backend.upload(against) if opposed else None
    winners = backend.download(backend.mean_field.winners(*arguments))
    np.testing.assert_array_equal(winners, scores.argmax(0))
    beliefs = backend.download(backend.mean_field.beliefs(*arguments))
    shares = np.maximum(1 - (scores.max(0) - scores) / 127, 0) ** 4
    np.testing.assert_allclose(beliefs, 127 * shares / shares.sum(0), atol=4)
    twin = mean_field.beliefs(support, weight, against if opposed else None)
    np.testing.assert_array_equal(beliefs, twin)


def plain_split(labels, costs, stage):
    height, width = labels.shape

    def clamp(y, x):
        return min(max(y, 0), height - 1), min(max(x, 0), width - 1)

    rivals = {}
    for y, x in np.ndindex(labels.shape):
        votes = Counter(labels[clamp(y + dy, x + dx)] for dy, dx in product((-1, 0, 1), repeat=2))
        del votes[labels[y, x]]
        if votes:
            rivals[y, x] = min(votes, key=lambda label: (-votes[label], label))
    beliefs = np.zeros((height, width, 2, 2), int)
    for _ in range(stage.sweeps):
        before = beliefs.copy()
        for ((y, x), rival), (i, j) in product(rivals.items(), np.ndindex(2, 2)):
            own, field = labels[y, x], 0
            for dy, dx in product(range(-2, 3), repeat=2):
                parent = clamp(y + (i + dy) // 2, x + (j + dx) // 2)
                belief = before[(*parent, (i + dy) % 2, (j + dx) % 2)]
                held = Counter({labels[parent]: 255 - belief, rivals.get(parent): belief})
                field += refine.TAPS[dy + 2] * refine.TAPS[dx + 2] * (held[rival] - held[own])
            gain = costs[own, 2 * y + i, 2 * x + j] - costs[rival, 2 * y + i, 2 * x + j]
            belief = 128 + stage.weight * field // 65536 + np.clip(gain, -stage.limit, stage.limit)
            beliefs[y, x, i, j] = np.clip(belief, 0, 255)
    finer = labels.repeat(2, 0).repeat(2, 1)
    for (y, x), rival in rivals.items():
        finer[2 * y : 2 * y + 2, 2 * x : 2 * x + 2][beliefs[y, x] > 128] = rival
    return finer


@pytest.mark.parametrize(
    ("step", "count", "shape", "sweeps"),
    [
        (0, 3, (7, 11), 1),
        (0, 8, (1, 8), 2),
        (2, 1, (8, 7), 3),
        (4, 3, (5, 8), 2),
        (4, 8, (2, 2), 2),
    ],
)
def test_describe_and_split(backend, step, count, shape, sweeps, monkeypatch):
    monkeypatch.setattr(refine, "BATCH", 4)
    monkeypatch.setattr(refine, "FILTERED", 256)
    means = random_planes((count, 2 * shape[0], 2 * shape[1]))
    planes = random_planes((1, 2 * step * shape[0], 2 * step * shape[1]), 1) if step else None
    features = np.vstack([plain_energies(planes, step), means]).astype(np.int16) if step else means
    sites = refine.Children(backend.upload(means), backend.upload(planes) if step else None, step)
    described = backend.refine.describe(sites, backend.upload(np.arange(shape[0] * shape[1])))
    children = features.reshape(-1, shape[0], 2, shape[1], 2).transpose(0, 2, 4, 1, 3)
    np.testing.assert_array_equal(backend.download(described), children.reshape(described.shape))

    flat = features.reshape(len(features), -1).astype(float)
    spread = np.array([np.diag(flat.var(1) * share) for share in (0.5, 1, 1, 2)])
    stage = refine.Stage(class_models.gaussians(flat.T[:4], spread, 20, 10), 200, 150, sweeps)
    labels = patchy_labels(shape, 4)
    expected = plain_split(
        labels, gaussians.class_costs(features, stage.classes).astype(int), stage
    )
    for raised in (0, 1):
        found = backend.refine.split(backend.upload(labels), sites, stage, raised)
        np.testing.assert_array_equal(backend.download(found), expected + raised)


@pytest.mark.parametrize("whole", [True, False])
def test_a_site_goes_to_its_only_claimant(backend, whole, monkeypatch):
    monkeypatch.setattr("gpuseg.backends.numpy.claims.STRIP", 30)
    pixels = random_planes((2, 18, 26), top=9) + 10 * patchy_labels((18, 26), 3, 1)
    labels = patchy_labels((9, 13), 4)
    low = np.array([[0, 0], [10, 10], [11, 10], [20, 21]], np.int16)
    claims = Claims(low, low + 9, ~np.eye(4, dtype=bool))
    claims.allowed[0, 3] = False
    expected = labels.copy()
    for y, x in np.ndindex(labels.shape):
        four = pixels[:, 2 * y : 2 * y + 2, 2 * x : 2 * x + 2].reshape(2, 4).T
        four = four if whole else (four.sum(0) + 2) // 4
        inside = [((four >= low[k]) & (four <= low[k] + 9)).all() for k in range(4)]
        if len(claimants := np.flatnonzero(claims.allowed[labels[y, x]] & inside)) == 1:
            expected[y, x] = claimants[0]
    assert (expected != labels).any()
    found, planes = backend.upload(labels), backend.upload(pixels)
    backend.claims.claim(found, backend.pyramid.halve(planes), planes if whole else None, claims)
    np.testing.assert_array_equal(backend.download(found), expected)
