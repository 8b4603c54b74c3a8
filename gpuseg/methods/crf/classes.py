"""From the top level's many labels to a few classes, in time linear in the number of sites."""

from itertools import product

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from gpuseg.arrays import Array
from gpuseg.backends.pyramid import NAT, Linear
from gpuseg.methods.crf.metric import as_linear, covariance
from gpuseg.methods.crf.survey import Survey

MERGE_SITES = 512  # whose labels are compared in pairs; the other labels join the nearest class
CORE_SHARE = 0.1  # a label with fewer interior sites is a border or a speckle
DISSOLVED = -1
EDGE_WEIGHT = 0.02  # of a site on a boundary in its class's mean: its window is partly another's


def merge(features: Array, labels: Array, threshold: int, survey: Survey) -> Array:
    """Join int32 labels by average linkage of their mean features, up to `threshold`."""
    backend, met = survey.backend, survey.read(labels)[:MERGE_SITES]
    totals = backend.relabel.label_sums(features, labels).take(backend.upload(met), axis=1)
    totals = backend.download(totals)
    # A label comes once for each of its surveyed sites, which weights it by its size.
    vectors = (totals[:-1] / totals[-1]).T
    groups = fcluster(linkage(vectors, "average"), threshold, "distance") if len(met) > 1 else met
    return _regroup(features, labels, met, vectors, groups, 255, survey)


def dissolve(features: Array, labels: Array, core: int, most: int, survey: Survey) -> Array:
    """Keep up to `most` labels that have an interior; the other sites join the nearest of them.

    Two thin labels that are each other's nearest join first. They may be the middle and the rim of
    a narrow region, or the light and dark parts of a coarse texture.
    """
    if core > 1 and labels.dtype != np.uint8:  # too many to compare in pairs
        labels = dissolve(features, labels, 1, 255, survey)
    blocks, vectors = neighbourhoods(labels, core, survey), survey.read(features).T
    names, index = np.unique(blocks[0], return_inverse=True)
    groups = _thicken(blocks, names, class_means(vectors, index)) if core > 1 else names
    kept = groups[index] > 0
    met = blocks[0, kept]
    return _regroup(features, labels, met, vectors[kept], groups[index[kept]], most, survey)


def neighbourhoods(labels: Array, core: int, survey: Survey) -> Array:
    """The labels (core * core, n) of a block round each surveyed site, its own first."""
    return survey.around(labels, list(product((0, 1, -1)[:core], repeat=2)))[0]


def interior(blocks: Array) -> Array:
    """Whether each site's label fills the valid part of its block, and that is no mere speck."""
    same = blocks == blocks[0]
    return (same | (blocks == 0)).all(0) & (same.sum(0) ** 2 >= len(blocks))


def _thicken(blocks: Array, names: Array, means: Array) -> Array:
    """Return the label that each of `names` ends as, or DISSOLVED. `means` are their features."""
    sizes = np.bincount(blocks[0], minlength=256)
    sums = np.zeros((256, means.shape[1]))
    sums[names] = means * sizes[names, None]
    becomes, live = np.arange(256, dtype=np.int16), names
    while len(live) > 1:
        now = becomes.take(blocks)
        cores = np.bincount(now[0, interior(now) & (now[0] != DISSOLVED)], minlength=256)
        thin = cores[live] < CORE_SHARE * sizes[live]
        if not thin.any():
            break
        means = sums[live] / sizes[live, None]
        apart = cdist(means, means) + np.diag(np.full(len(live), np.inf))
        nearest, own = apart.argmin(1), np.arange(len(live))
        joins = thin & thin[nearest] & (nearest[nearest] == own) & (nearest < own)
        goes = thin & ~thin[nearest]
        hosts, moves = live[nearest[joins]], np.arange(256, dtype=np.int16)
        sums[hosts] += sums[live[joins]]
        sizes[hosts] += sizes[live[joins]]
        moves[live[joins]], moves[live[goes]] = hosts, DISSOLVED
        becomes = np.where(becomes == DISSOLVED, becomes, moves[becomes])
        live = live[~(joins | goes)]
    return becomes[names]


def likelihoods(vectors: Array, labels: Array, inner: Array, n_classes: int) -> Linear:
    """Log likelihoods of the labels 0..n_classes, as Gaussians with one pooled covariance.

    A label that is not among `labels` is modelled by the mean of all `vectors` (n, d).
    """
    weights = np.where(inner, 1, EDGE_WEIGHT)
    means = np.tile(vectors.mean(0), (n_classes + 1, 1))
    names, index = np.unique(labels, return_inverse=True)
    means[names] = class_means(vectors, index, weights)
    # Whole weights before the offsets are taken, so that rounding does not move the boundaries.
    centre = vectors.mean(0)
    slopes = np.linalg.solve(covariance(vectors - means[labels], weights), (means - centre).T).T
    slopes = np.rint(slopes * NAT) / NAT
    return as_linear(slopes, -(slopes * (means + centre)).sum(1) / 2, NAT)


def class_means(vectors: Array, index: Array, weights: Array | float = 1.0) -> Array:
    """The weighted mean (k, d) of the vectors (n, d) of each index in 0..k-1."""
    weights = np.broadcast_to(weights, index.shape)
    sums = np.stack([np.bincount(index, column * weights) for column in vectors.T], 1)
    return sums / np.bincount(index, weights)[:, None]


def _regroup(
    features: Array,
    labels: Array,
    met: Array,
    vectors: Array,
    groups: Array,
    most: int,
    survey: Survey,
) -> Array:
    """Number the `most` largest `groups` of the labels `met` from 1, as uint8 labels.

    Sites of any other label take the group whose mean of `vectors` is nearest.
    """
    backend = survey.backend
    _, index, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[:most]
    numbers = np.zeros(len(sizes), np.uint8)
    numbers[largest] = np.arange(1, len(largest) + 1)
    table = np.zeros(256 if labels.dtype == np.uint8 else labels.size + 1, np.uint8)
    table[met] = numbers[index]
    means = np.rint(class_means(vectors, index)[largest])
    nearness = as_linear(2 * means, -np.square(means).sum(1), 1)
    return backend.relabel.reassign(features, labels, backend.upload(table), nearness)
