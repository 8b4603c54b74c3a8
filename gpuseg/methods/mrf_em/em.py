"""The paper's algorithm: starting labels, then rounds of EM round the optimiser."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import Gaussians
from gpuseg.methods import class_models
from gpuseg.methods.mrf_em.features import Describer
from gpuseg.methods.mrf_em.optimise import (
    COST_UNIT,
    ENERGY_UNIT,
    WEIGHT_UNIT,
    Optimiser,
    one_hot,
)
from gpuseg.methods.mrf_em.settings import Settings
from gpuseg.methods.mrf_em.sites import Sites
from gpuseg.methods.mrf_em.start import Points

LAG = 3  # scales between two sites that are near, but no longer share most of their pixels
CERTAIN = 255  # the weight of a site that is surely of one class
ODDS_ONE = 1 << 12
SHRINK = 8 * CERTAIN  # a class of few sites keeps close to the pooled covariance


class Round(NamedTuple):
    """The sample's labels after a round, and the classes that were estimated from them."""

    labels: Array
    mean: Array  # (K, d)
    covariance: Array  # (K, d, d)

    @property
    def classes(self) -> Gaussians:
        return class_models.gaussians(self.mean, self.covariance, COST_UNIT)


def rounds(
    sites: Sites, describer: Describer, count: int, seed: int, backend: Backend
) -> Iterator[Round]:
    """Yield the start, and then each round."""
    settings = describer.settings
    optimiser = Optimiser(settings, describer.taps(settings.context), seed)
    points = Points(sites, describer.colours, seed, backend)

    def maximise(labels: Array, weights: Array | None = None) -> Round:
        if weights is None:
            weights = one_hot(labels, count, backend) * np.uint8(CERTAIN)
        moments = backend.download(backend.gaussians.class_statistics(sites.features, weights))
        weight, mean, covariance = class_models.estimate(moments, SHRINK, points.ridge)
        pooled = np.average(covariance, 0, weight)
        return Round(labels, mean, covariance + settings.pooling * (pooled - covariance))

    yield (last := maximise(_starting_labels(points, describer, count, backend)))
    for run in range(1, settings.rounds + 1):
        costs, labels = optimiser.costs(sites.features, last.classes, backend), last.labels
        if settings.context:
            labels = optimiser.first_labels(costs, sites.weights, backend)
        labels, weights = optimiser.improve(costs, labels, (0, 0), run, backend), None
        if settings.update == "posterior":
            energies = backend.icm.energies(costs, labels, optimiser.field)
            weights = posteriors(energies, backend) * (labels != 0)
        yield (last := maximise(labels, weights))


def total_energy(step: Round, features: Array, settings: Settings) -> float:
    """Equation 10's energy in nats, from labels and features in host memory."""
    labels, data = step.labels, 0.0
    for label, whiten in enumerate(class_models.whitener(step.covariance), 1):
        residuals = (features[:, labels == label].T - step.mean[label - 1]) @ whiten.T
        data += np.square(residuals).sum() / 2 - len(residuals) * np.log(whiten.diagonal()).sum()
    pairs = ((labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1]))
    unlike = sum(np.count_nonzero((a != b) & (a != 0) & (b != 0)) for a, b in pairs)
    return float(settings.data_weight * data + settings.potts * unlike)


def posteriors(energies: Array, backend: Backend) -> Array:
    """The E step: each label's probability (K, h, w), as uint8 in 0..CERTAIN."""
    table = _odds()
    gaps = (energies - energies.min(0)) // WEIGHT_UNIT
    odds = backend.upload(table).take(backend.xp.minimum(gaps, len(table) - 1))
    total = odds.sum(0, dtype=np.int32)
    return ((odds * ((CERTAIN << 20) // total) + (1 << 19)) >> 20).astype(np.uint8)


def _starting_labels(points: Points, describer: Describer, count: int, backend: Backend) -> Array:
    """The nearest k-means centre, or the most likely of random classes; darkest class first."""
    sites = points.sites
    if describer.settings.start == "k-means":
        lag = max(1, LAG * describer.scale // describer.site)
        features, start = sites.broad, points.k_means_classes(count, lag)
    else:
        features, start = sites.features, points.random_classes(count)
    means = start.means[np.argsort(start.means[:, 0], kind="stable")]
    classes = class_models.gaussians(means, np.stack([start.covariance] * count), COST_UNIT)
    return backend.icm.most_likely(backend.gaussians.class_costs(features, classes), sites.weights)


@cache
def _odds() -> Array:
    """exp(-gap) for each step of cost, down to where it rounds to 0."""
    nats = np.arange(10 * COST_UNIT) * WEIGHT_UNIT / ENERGY_UNIT
    return np.rint(ODDS_ONE * np.exp(-nats)).astype(np.int32)
