"""The paper's algorithm: starting labels, then rounds of EM round the optimiser."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from gpuseg.arrays import Array
from gpuseg.backends.base import Backend
from gpuseg.backends.numpy.gaussians import Gaussians
from gpuseg.methods import class_models
from gpuseg.methods.mrf_em.features import Describer
from gpuseg.methods.mrf_em.optimise import (
    COST_UNIT,
    ENERGY_UNIT,
    WEIGHT_UNIT,
    Optimiser,
    most_likely,
    one_hot,
)
from gpuseg.methods.mrf_em.sites import Sites
from gpuseg.methods.mrf_em.start import Points

LAG = 3  # scales between two sites that are near, but no longer share most of their pixels
CERTAIN = 255  # the weight of a site that is surely of one class
ODDS_ONE = 1 << 12
SHRINK = 8 * CERTAIN  # a class of few sites keeps close to the pooled covariance


class Round(NamedTuple):
    """Classes, and the sample's labels. The first has the starting labels, and no costs."""

    classes: Gaussians
    labels: Array
    costs: Array | None
    baseline: float  # the nats that each site's cost leaves out


def rounds(
    sites: Sites, describer: Describer, count: int, seed: int, backend: Backend
) -> Iterator[Round]:
    """Yield the start and then each round. The classes are those estimated from its labels."""
    settings = describer.settings
    optimiser = Optimiser(settings, describer.taps(settings.context), seed)
    points = Points(sites, describer.colours, seed, backend)

    def maximise(weights: Array) -> tuple[Gaussians, float]:
        moments = backend.download(backend.gaussians.class_statistics(sites.features, weights))
        return _classes(moments, settings.pooling, points.ridge)

    labels = _starting_labels(points, describer, count, backend)
    classes, baseline = maximise(one_hot(labels, count, backend) * np.uint8(CERTAIN))
    yield Round(classes, labels, None, 0)
    for run in range(1, settings.rounds + 1):
        costs = backend.gaussians.class_costs(sites.features, classes)
        if settings.context:
            labels = optimiser.first_labels(costs, sites.weights, backend)
        labels = optimiser.improve(costs, labels, (0, 0), run, backend)
        if settings.update == "posterior":
            weights = posteriors(backend.icm.energies(costs, labels, optimiser.field), backend)
            weights *= labels != 0
        else:
            weights = one_hot(labels, count, backend) * np.uint8(CERTAIN)
        left_out, (classes, baseline) = baseline, maximise(weights)
        yield Round(classes, labels, costs, left_out)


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
        features, (means, covariance) = sites.broad, points.k_means_classes(count, lag)
    else:
        features, (means, covariance) = sites.features, points.random_classes(count)
    means = means[np.argsort(means[:, 0], kind="stable")]
    classes = class_models.gaussians(means, np.stack([covariance] * count), COST_UNIT)
    return most_likely(backend.gaussians.class_costs(features, classes), sites.weights)


def _classes(moments: Array, pooling: float, ridge: Array) -> tuple[Gaussians, float]:
    """The M step. Also return the least log volume, which the costs leave out."""
    weight, mean, covariance = class_models.estimate(moments, SHRINK, ridge)
    pooled = np.average(covariance, 0, weight)
    covariance += pooling * (pooled - covariance)
    baseline = np.linalg.slogdet(covariance)[1].min() / 2
    return class_models.gaussians(mean, covariance, COST_UNIT), float(baseline)


@cache
def _odds() -> Array:
    """exp(-gap) for each step of cost, down to where it rounds to 0."""
    nats = np.arange(10 * COST_UNIT) * WEIGHT_UNIT / ENERGY_UNIT
    return np.rint(ODDS_ONE * np.exp(-nats)).astype(np.int32)
