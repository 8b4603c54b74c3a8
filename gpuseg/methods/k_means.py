"""k-means on a few thousand points in host memory."""

from collections.abc import Iterator

import numpy as np

from gpuseg.base.arrays import Array

STEPS = 12  # of Lloyd's algorithm at most; EM finishes the work
SETTLED = 0.003  # Lloyd's steps end when no more than this share of the least class moves
TRIALS = 3  # points drawn for each seed


def k_means(points: Array, count: int, runs: int, rng: np.random.Generator) -> Array:
    """The centres (count, d) of the best of `runs` runs of Lloyd's algorithm."""
    points = points.astype(np.float32)
    results = [_lloyd(points, _seeds(points, count, rng)) for _ in range(runs)]
    return min(results, key=lambda result: result[0])[1].astype(float)


def relative_distances(points: Array, centres: Array) -> Array:
    """Squared distances (n, count), each less its point's squared length."""
    return points @ (-2 * centres.T) + np.square(centres).sum(1)


def _seeds(points: Array, count: int, rng: np.random.Generator) -> Array:
    """Greedy k-means++: of a few points drawn by squared distance, keep the one that helps most."""
    sizes = np.square(points).sum(1)
    chosen = [rng.integers(len(points))]
    distance = np.square(points - points[chosen[0]]).sum(1)
    for _ in range(1, count):
        shares = np.cumsum(distance, dtype=float)
        trials = np.searchsorted(shares, rng.random(TRIALS) * shares[-1])
        after = (sizes + sizes[trials, None] - 2 * points[trials] @ points.T).clip(0, distance)
        best = after.sum(1).argmin()
        chosen.append(trials[best])
        distance = after[best]
    return points[chosen]


def _lloyd(points: Array, centres: Array) -> tuple[float, Array]:
    """Return the sum of squared distances, less a constant, and the centres."""
    identity, previous = np.eye(len(centres), dtype=np.float32), None
    for _ in range(STEPS):
        distances = relative_distances(points, centres)
        nearest = distances.argmin(1)
        if previous is not None and (nearest == previous).all():
            break
        sizes, previous = np.bincount(nearest, minlength=len(centres))[:, None], nearest
        np.divide(identity.take(nearest, 0).T @ points, sizes, out=centres, where=sizes > 0)
    return float(distances[np.arange(len(points)), nearest].sum(dtype=float)), centres


def growing(points: Array, weights: Array) -> Iterator[Array]:
    """Yield the centres (count, d) of weighted points for a count of 1, 2, 3 and so on.

    Each adds the split that helps most, and runs Lloyd's algorithm. Nothing is random, so the
    result is steady. It ends when every point is a centre.
    """
    middle = np.average(points, 0, weights)
    points, centres = (points - middle).astype(np.float32), np.zeros((1, points.shape[1]))
    nearest = np.zeros(len(points), np.intp)
    while True:
        yield centres + middle
        splits = [split(points[nearest == k], weights[nearest == k]) for k in range(len(centres))]
        best = max(range(len(splits)), key=lambda k: splits[k][0])
        if splits[best][0] <= 0:
            return
        centres = np.vstack([np.delete(centres, best, 0), splits[best][1]])
        for _ in range(2 * STEPS):
            previous, nearest = nearest, nearest_centres(points, centres)
            sizes = np.bincount(nearest, weights, len(centres))[:, None]
            totals = sums(nearest, points, weights, len(centres))
            np.divide(totals, sizes, out=centres, where=sizes > 0)
            if weights @ (previous != nearest) <= SETTLED * sizes[sizes > 0].min():
                break


def pooled(points: Array, weights: Array, step: float) -> tuple[Array, Array]:
    """The mean and the weight of the points (n, d <= 5) in each cube of side `step`."""
    cubes = ((points - points.min(0)) // step).astype(np.int64)
    groups = np.unique(
        cubes @ (cubes.max() + 1) ** np.arange(points.shape[1]), return_inverse=True
    )[1]
    sizes = np.bincount(groups, weights)
    return sums(groups, points, weights, len(sizes)) / sizes[:, None], sizes


def sums(labels: Array, points: Array, weights: Array, count: int) -> Array:
    """The weighted sum (count, d) of the points (n, d) that have each label."""
    return np.stack([np.bincount(labels, weights * axis, count) for axis in points.T], 1)


def nearest_centres(points: Array, centres: Array) -> Array:
    """The index of the centre nearest to each of the points (..., d)."""
    return relative_distances(points, centres.astype(points.dtype)).argmin(-1)


def split(points: Array, weights: Array) -> tuple[float, Array]:
    """The best cut of points across their longest axis: the scatter it removes, and two means."""
    if not len(points) or (points == points[0]).all():
        return 0, points
    middle = weights @ points / weights.sum()
    centred = np.subtract(points.T, middle[:, None], order="C")
    weighed = centred * weights
    order = np.argsort(points @ np.linalg.eigh(weighed @ centred.T)[1][:, -1])[:-1]
    totals, below = weighed.take(order, 1).cumsum(1).T, weights.take(order).cumsum()
    above = weights.sum() - below
    gains = np.square(totals).sum(1) * (1 / below + 1 / above)
    cut = gains.argmax()
    return gains[cut], middle + totals[cut] / np.array([[below[cut]], [-above[cut]]])
