"""k-means on a few thousand points in host memory."""

import numpy as np

from gpuseg.base.arrays import Array

STEPS = 12  # of Lloyd's algorithm at most; EM finishes the work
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
