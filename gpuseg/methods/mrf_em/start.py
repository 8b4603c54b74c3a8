"""The classes that EM starts from: by k-means, or at random. This runs on the host."""

from typing import NamedTuple

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.limits import MAX_CLASSES
from gpuseg.methods.k_means import k_means, relative_distances
from gpuseg.methods.metric import within_covariance
from gpuseg.methods.mrf_em.sites import Sites

POINTS, POINTS_PER_CLASS = 2048, 64  # sites that k-means sees: the greater of the two
PAIRS = 4096  # of nearby sites, that the metric is learnt from
COLOUR_WEIGHT = 2  # of a colour against a magnitude, before the metric is learnt
STIFFNESS = 0.05  # of the mean variance, added in every direction so that none is overrated
RIDGE = 0.01  # of the sites' variance, added to every class's so that none is flat
RUNS, COLOUR_RUNS = 6, 2  # of k-means on all features, and on colour alone
IGNORED = 1e4  # times its variance, which takes a feature out of the metric
CLEARLY = 1.3  # times as coherent as the clusters of all features, for colour's to be taken


class Clusters(NamedTuple):
    means: Array  # (K, d)
    covariance: Array  # (d, d), in whose metric a site belongs to the nearest mean
    coherence: float = 0  # the nats that a site's cluster tells of a nearby site's


class Points:
    """Reads some of the sample's valid sites into host memory, and finds classes in them."""

    def __init__(self, sites: Sites, colours: int, seed: int, backend: Backend) -> None:
        self.sites, self.backend, self.rng = sites, backend, np.random.default_rng(seed)
        shape, weights = sites.features.shape[1:], sites.weights
        self.valid = np.ones(shape, bool) if weights is None else backend.download(weights) != 0
        self.places = np.flatnonzero(self.valid)
        variance = self._draw(sites.broad, POINTS).var(0)
        self.is_colour = np.arange(len(variance)) < colours
        # Magnitudes share a unit, so that those which hardly vary count for little.
        shared = variance[colours:].sum() / max(1, len(variance) - colours)
        self.spread = np.where(self.is_colour, variance / COLOUR_WEIGHT**2, shared) + 1

    @property
    def ridge(self) -> Array:
        return np.diag(RIDGE * self.spread + 1)

    def random_classes(self, count: int) -> Clusters:
        """Means at random sites, and the covariance of all sites."""
        points = self._draw(self.sites.features, POINTS)
        return Clusters(points[:count], np.cov(points.T, bias=True) + self.ridge)

    def k_means_classes(self, count: int, lag: int) -> Clusters:
        """Cluster the broad features. Sites `lag` apart are taken to mostly share a class."""
        pairs = self._pairs(lag)
        points = self._draw(self.sites.broad, max(POINTS, POINTS_PER_CLASS * count))
        found = self._cluster(points, pairs, self._within_class(pairs), count, RUNS)
        if self.is_colour.all() or not self.is_colour.any():
            return found
        # Between flat regions the filters see only the edges, which would become the classes.
        metric = np.diag(self.spread * np.where(self.is_colour, 1, IGNORED))
        by_colour = self._cluster(points, pairs, metric, count, COLOUR_RUNS)
        return by_colour if by_colour.coherence > CLEARLY * found.coherence else found

    def _cluster(
        self, points: Array, pairs: Array, metric: Array, count: int, runs: int
    ) -> Clusters:
        root, middle = np.linalg.cholesky(metric), points.mean(0)
        whiten = np.linalg.inv(root).T
        centres = k_means((points - middle) @ whiten, count, runs, self.rng)
        first, second = relative_distances((pairs - middle) @ whiten, centres).argmin(-1)
        # As wide as the clusters lie, since costs have a ceiling.
        width = 1 + np.square(centres).sum(1).max() / len(middle)
        return Clusters(centres @ root.T + middle, width * metric, _information(first, second))

    def _within_class(self, pairs: Array) -> Array:
        """What a class may vary by: the covariance of the smaller steps between nearby sites."""
        identity, unit = np.eye(len(self.spread)), np.sqrt(self.spread)
        steps = (pairs[0] - pairs[1]) / unit
        if len(steps) <= len(identity):
            return np.diag(self.spread)
        scatter = within_covariance(steps, 1e-5)
        scatter += STIFFNESS * np.trace(scatter) / len(identity) * identity
        return scatter * np.outer(unit, unit) + identity

    def _pairs(self, lag: int) -> Array:
        """The broad features (2, n, d) of valid sites `lag` apart, down or across, in one patch."""
        shape, period = self.valid.shape, self.sites.period or self.valid.size
        first = self.rng.choice(self.places, PAIRS)
        place = np.stack(np.unravel_index(first, shape), 1)
        moved = place + lag * np.eye(2, dtype=int)[np.arange(PAIRS) % 2]
        inside = ((moved // period == place // period) & (moved < shape)).all(1)
        pairs = np.stack([first[inside], np.ravel_multi_index(tuple(moved[inside].T), shape)])
        pairs = pairs[:, self.valid.flat[pairs[1]]]
        return self._read(self.sites.broad, pairs.ravel()).reshape(*pairs.shape, len(self.spread))

    def _draw(self, features: Array, count: int) -> Array:
        return self._read(features, self.rng.choice(self.places, count))

    def _read(self, features: Array, places: Array) -> Array:
        chosen = features.reshape(len(features), -1).take(self.backend.upload(places), 1)
        return self.backend.download(chosen).T.astype(float, order="C")


def _information(first: Array, second: Array) -> float:
    """The mutual information of two labellings, in nats."""

    def entropy(labels: Array) -> float:
        shares = np.unique_counts(labels).counts / max(1, len(labels))
        return -(shares * np.log(shares)).sum()

    return entropy(first) + entropy(second) - entropy(first * MAX_CLASSES + second)
