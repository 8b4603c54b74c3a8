"""The classes that EM starts from: by k-means, or at random. This runs on the host."""

import numpy as np

from gpuseg.arrays import Array
from gpuseg.backends.base import Backend
from gpuseg.methods.mrf_em.sites import Sites

POINTS, POINTS_PER_CLASS = 2048, 64  # sites that k-means sees: the greater of the two
PAIRS = 4096  # of nearby sites, that the metric is learnt from
ALIKE = 0.7  # the share of those pairs taken to lie within one class
COLOUR_WEIGHT = 2  # of a colour against a magnitude, before the metric is learnt
STIFFNESS = 0.05  # of the mean variance, added in every direction so that none is overrated
RIDGE = 0.01  # of the sites' variance, added to every class's so that none is flat
RUNS, STEPS, TRIALS = 6, 12, 3  # of k-means; and the draws for each k-means++ seed


class Points:
    """Some of the sample's valid sites, in host memory."""

    def __init__(self, sites: Sites, colours: int, seed: int, backend: Backend) -> None:
        self.sites, self.backend, self.rng = sites, backend, np.random.default_rng(seed)
        shape, weights = sites.features.shape[1:], sites.weights
        self.valid = np.ones(shape, bool) if weights is None else backend.download(weights) != 0
        self.places = np.flatnonzero(self.valid)
        # Magnitudes share a unit, so that those which hardly vary count for little.
        self.spread = self._draw(sites.broad, POINTS).var(0)
        self.spread[:colours] /= COLOUR_WEIGHT**2
        self.spread[colours:] = self.spread[colours:].sum() / max(1, len(self.spread) - colours)
        self.spread += 1  # the features are rounded

    @property
    def ridge(self) -> Array:
        return np.diag(RIDGE * self.spread + 1)

    def random_classes(self, count: int) -> tuple[Array, Array]:
        """Means (count, d) at random sites, and the covariance (d, d) of all sites."""
        points = self._draw(self.sites.features, POINTS)
        return points[:count], np.cov(points.T, bias=True) + self.ridge

    def k_means_classes(self, count: int, lag: int) -> tuple[Array, Array]:
        """Means (count, d) of the broad features, and the covariance (d, d) they are nearest in."""
        covariance = self._within_class_covariance(lag)
        root = np.linalg.cholesky(covariance)
        points = self._draw(self.sites.broad, max(POINTS, POINTS_PER_CLASS * count))
        middle = points.mean(0)
        centres = k_means((points - middle) @ np.linalg.inv(root).T, count, self.rng)
        means = centres @ root.T + middle
        # As wide as the points lie, since costs have a ceiling.
        width = 1 + np.square(centres).sum(1).max() / len(middle)
        return means, width * covariance

    def _within_class_covariance(self, lag: int) -> Array:
        """Nearby sites mostly share a class, so their differences show what a class may vary by."""
        first = self.rng.choice(self.places, PAIRS)
        place = np.stack(np.divmod(first, self.valid.shape[1]))
        moved = place + lag * np.eye(2, dtype=int)[:, np.arange(PAIRS) % 2]
        period = self.sites.period or self.valid.size
        inside = ((moved // period == place // period) & (self.valid.shape > moved.T).T).all(0)
        first, second = first[inside], np.ravel_multi_index(moved[:, inside], self.valid.shape)
        first, second = (side[self.valid.flat[second]] for side in (first, second))
        identity, unit = np.eye(len(self.spread)), np.sqrt(self.spread)
        if len(first) <= len(identity):
            return np.diag(self.spread)
        steps = (self._read(self.sites.broad, first) - self._read(self.sites.broad, second)) / unit
        scatter = steps.T @ steps / len(steps)
        for _ in range(2):
            sizes = (steps @ np.linalg.inv(scatter + 1e-5 * identity) * steps).sum(1)
            alike = steps[sizes <= np.quantile(sizes, ALIKE)]
            scatter = alike.T @ alike / len(alike)
        scatter += STIFFNESS * np.trace(scatter) / len(identity) * identity
        return scatter * np.outer(unit, unit) + identity

    def _draw(self, features: Array, count: int) -> Array:
        return self._read(features, self.rng.choice(self.places, count))

    def _read(self, features: Array, places: Array) -> Array:
        chosen = features.reshape(len(features), -1).take(self.backend.upload(places), 1)
        return self.backend.download(chosen).T.astype(float, order="C")


def k_means(points: Array, count: int, rng: np.random.Generator) -> Array:
    """The centres (count, d) of the best of several runs of Lloyd's algorithm."""
    points = points.astype(np.float32)
    runs = [_lloyd(points, _seeds(points, count, rng)) for _ in range(RUNS)]
    return min(runs, key=lambda run: run[0])[1].astype(float)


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
        distances = points @ (-2 * centres.T) + np.square(centres).sum(1)
        nearest = distances.argmin(1)
        if previous is not None and (nearest == previous).all():
            break
        sizes, previous = np.bincount(nearest, minlength=len(centres))[:, None], nearest
        np.divide(identity.take(nearest, 0).T @ points, sizes, out=centres, where=sizes > 0)
    return float(distances[np.arange(len(points)), nearest].sum(dtype=float)), centres
