"""The voting sweep against the paper's energy, and the random numbers that it draws."""

import numpy as np
import pytest

from gpuseg import backends
from gpuseg.base.operands.pool import HEAT_ONE, Pool, Sweep
from gpuseg.base.operands.random import gumbel_table, random_below, random_bits, random_key
from gpuseg.methods.voting import over_segment

D = 6


def sweep_by_definition(pool, labels, step):
    """Greedy, by the potentials of equation 7. Returns how many sites changed."""
    (height, width), start = labels.shape, labels.copy()
    for colour in (0, 1):
        before = labels.copy()
        for y, x in np.argwhere(before):
            near = [(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)]
            near = [p for p in near if 0 <= p[0] < height and 0 <= p[1] < width and before[p]]
            inside = all(before[p] == before[y, x] for p in near)
            if (y + x) % 2 != colour or (step.boundary_only and inside):
                continue

            def apart(features, place, ours=pool.features[:, y, x]):
                return int(np.linalg.norm(features[:, *place] - ours))

            key, distant = random_bits(step.key, y * width + x), []
            if pool.random_voters:
                draws = random_bits(key, np.arange(pool.random_voters))
                sites = [pool.farthest[y, x] - 1, *random_below(draws, labels.size)]
                distant = [divmod(site, width) for site in sites if site >= 0]
                distant = [p for p in distant if before[p] and p != (y, x)]
                row, column = max(distant, key=lambda p: apart(pool.features, p), default=(y, x))
                pool.farthest[y, x] = row * width + column + 1
            voters = [(before[p], apart(pool.features, p)) for p in near + distant]
            if pool.parent:
                place = (y // 2, x // 2)
                voters.append((pool.parent[1][place], apart(pool.parent[0], place)))
            candidates = {label for label, _ in voters}
            if pool.unused_from:
                draw = random_bits(key, pool.random_voters)
                candidates.add(pool.unused_from + random_below(draw, 256 - pool.unused_from))
            energies = {
                k: sum(d - D if label == k else D - d for label, d in voters) for k in candidates
            }
            alone = sum(D - d for _, d in voters)  # the energy of a label that no voter has
            if energies and not (pool.abstain and min(energies.values()) > alone):
                labels[y, x] = min(sorted(energies), key=energies.get)
    return np.count_nonzero(labels != start)


def random_case(shape, dtype, voters, parent, unused_from, abstain=False):
    rng = np.random.default_rng(0)
    features = rng.integers(0, 10, (3, *shape), np.int16)
    labels = rng.choice(np.array([0, 1, 2, 3, 200], dtype), shape, p=[0.1, 0.6, 0.1, 0.1, 0.1])
    above = (features[:, ::2, ::2] + 1, labels[::2, ::2] + 1) if parent else None
    farthest = np.zeros(shape, np.int32) if voters else None
    return Pool(features, np.int32([D]), voters, farthest, above, unused_from, abstain), labels


def run(backend, pool, labels, steps):
    def upload(field):
        if isinstance(field, tuple):
            return tuple(map(upload, field))
        return backend.upload(field.copy()) if isinstance(field, np.ndarray) else field

    pool, labels = Pool(*upload(pool)), upload(labels)
    changes = backend.xp.zeros(len(steps), np.int32)
    for step in steps:
        backend.vote.sweep(pool, labels, step, changes)
    return backend.download(labels), backend.download(changes).tolist()


@pytest.mark.parametrize("boundary_only", [False, True])
@pytest.mark.parametrize(
    "case",
    [
        ((1, 1), np.int32, 2, False, 0),
        ((1, 9), np.int32, 1, False, 0),
        ((7, 11), np.int32, 8, False, 0),
        ((9, 5), np.uint8, 0, False, 0),
        ((8, 10), np.uint8, 2, True, 0),
        ((8, 10), np.uint8, 2, True, 0, True),
        ((8, 10), np.uint8, 3, True, 250),
    ],
)
def test_greedy_sweeps_minimise_the_papers_energy(backend, case, boundary_only):
    pool, labels = random_case(*case)
    steps = [Sweep(number, random_key(5, number), 0, boundary_only) for number in range(3)]
    found, changes = run(backend, pool, labels, steps)
    assert changes == [sweep_by_definition(pool, labels, step) for step in steps]
    np.testing.assert_array_equal(found, labels)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32])
def test_annealed_kernel_equals_its_twin_across_blocks(cuda, dtype):
    pool, labels = random_case((36, 134), dtype, 2, True, 240)
    steps = [Sweep(number, random_key(5, number), HEAT_ONE, number == 1) for number in range(2)]
    expected = run(backends.get("numpy"), pool, labels, steps)
    np.testing.assert_equal(run(cuda, pool, labels, steps), expected)


def test_annealing_follows_the_gibbs_distribution():
    # Each middle site has a voter of label 1 at disparity 0 and one of label 2 at disparity 400.
    labels = np.tile(np.uint8([0, 1, 3, 2]), (1, 20_000))
    features = np.tile(np.int16([0, 0, 0, 400]), (1, 1, 20_000))
    step = Sweep(0, random_key(1), heat=2 * HEAT_ONE)
    found, _ = run(backends.get("numpy"), Pool(features, np.int32([600])), labels, [step])
    energies = np.array([-600 + 200, 600 - 200])
    weights = np.exp(-energies / 1200)
    assert np.mean(found[0, 2::4] == 1) == pytest.approx(weights[0] / weights.sum(), abs=0.01)


def test_sweeps_after_a_settled_one_do_nothing(backend):
    pool, labels = random_case((8, 8), np.uint8, 2, False, 0)
    steps = [Sweep(number, random_key(5, number), settled=64) for number in range(3)]
    once, [changed] = run(backend, pool, labels, steps[:1])
    np.testing.assert_equal(run(backend, pool, labels, steps), (once, [changed, 0, 0]))


def test_over_segmentation_gathers_like_sites_only(backend):
    features = np.random.default_rng(0).normal(0, 10, (4, 20, 30)).astype(np.int16)
    features[0, :, 12:] += 500
    valid = np.ones((20, 30), bool)
    valid[5:8] = False
    labels = over_segment(backend.upload(features), backend.upload(valid), 60, 1, 4, backend)
    labels = backend.download(labels)
    np.testing.assert_array_equal(labels > 0, valid)
    assert np.intersect1d(labels[:, :12], labels[:, 12:]).tolist() == [0]
    assert len(np.unique(labels)) < valid.sum() / 3


def test_random_numbers_are_uniform_and_unrelated():
    first, second = (random_bits(random_key(0, use), np.arange(1 << 16)) for use in (0, 1))
    for other in (second, np.roll(first, 1), random_bits(first, 0)):
        cells = np.bincount(random_below(first, 8) * 8 + random_below(other, 8), minlength=64)
        assert np.square(cells - 1024).sum() / 1024 < 110  # chi-squared, 63 degrees of freedom
    assert gumbel_table().mean() / 256 == pytest.approx(np.euler_gamma, abs=0.01)
