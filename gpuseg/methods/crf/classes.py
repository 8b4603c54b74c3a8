"""From the top level's many labels to a few classes, in time linear in the number of sites."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from gpuseg.base.arrays import Array
from gpuseg.base.operands.grids import NAT, Linear
from gpuseg.methods.crf.metric import as_linear, covariance
from gpuseg.methods.crf.sample import SiteSample

MERGE_SITES = 512  # whose labels are compared in pairs; the other labels join the nearest class
# Two groups of this many sites have a gap if their means are further apart than GAP times the sum
# of their deviations. The halves of an even spread give 1.7, and those of a Gaussian 1.3.
GAP, GAP_SITES = 2.1, 16
CORE_SHARE = 0.1  # a label with fewer interior sites is a border or a speckle
# Or this share of 2 x 2 blocks: a long region two sites wide has a half, and a border has none.
RIBBON_SHARE = 0.4
CLOSE = 0.5  # the two rims of one border are about as far apart as they are from their classes
# A site, the rest of a 2 x 2 block, and the rest of the 3 x 3 block round it.
BLOCK = [(0, 0), (0, 1), (1, 0), (1, 1), (-1, -1), (-1, 0), (-1, 1), (0, -1), (1, -1)]
REACH = 1  # sites: a border is up to two wide, and its mixture may look like some third class
EDGE_WEIGHT = 0.02  # of a site on a boundary in its class's mean: its window is partly another's


def merge(
    features: Array, labels: Array, threshold: float, least: float, sample: SiteSample
) -> Array:
    """Join int32 labels by average linkage of their mean features, up to `threshold`.

    Groups that are over `least` apart stay so if there is a clear gap between them.
    """
    backend, met = sample.backend, sample.read(labels)[:MERGE_SITES]
    totals = backend.relabel.label_sums(features, labels).take(backend.upload(met), axis=1)
    totals = backend.download(totals)
    # A label comes once for each of its sampled sites, which weights it by its size.
    vectors = (totals[:-1] / totals[-1]).T
    own = sample.read(features).T[:MERGE_SITES].astype(float)
    groups = _link(vectors, own, threshold, least) if len(met) > 1 else met
    return _regroup(features, labels, met, vectors, groups, 255, sample)


def dissolve(features: Array, labels: Array, most: int, sample: SiteSample) -> Array:
    """Keep up to `most` uint8 labels that have an interior; the other sites join the nearest.

    Thin labels that are much closer to each other than to any thick one are joined first, as they
    may be the middle and the rim of one narrow region.
    """
    blocks, vectors = neighbourhoods(labels, sample), sample.read(features).T
    becomes = np.arange(256, dtype=np.uint8)
    while True:
        now = becomes.take(blocks)
        names, index, sizes = np.unique(now[0], return_inverse=True, return_counts=True)
        thick = np.bincount(index, interior(now)) >= CORE_SHARE * sizes
        thick |= np.bincount(index, interior(now[:4])) >= RIBBON_SHARE * sizes
        guests, hosts = _close_pairs(class_means(vectors, index), thick)
        if not len(guests):
            break
        moves = np.arange(256, dtype=np.uint8)
        moves[names[guests]] = names[hosts]
        becomes = moves[becomes]
    kept = thick[index] if thick.any() else index == sizes.argmax()
    met, groups = blocks[0, kept], now[0, kept]
    return _regroup(features, labels, met, vectors[kept], groups, most, sample, REACH)


def keep_largest(features: Array, labels: Array, most: int, sample: SiteSample) -> Array:
    """Keep up to `most` labels; the other sites join the nearest of them."""
    met = sample.read(labels)
    return _regroup(features, labels, met, sample.read(features).T, met, most, sample)


def neighbourhoods(labels: Array, sample: SiteSample) -> Array:
    """The labels (9, n) of the 3 x 3 block round each sampled site, in the order of BLOCK."""
    return sample.around(labels, BLOCK)[0]


def interior(blocks: Array) -> Array:
    """Whether each site's label fills the valid part of its block, and that is no mere speck."""
    same = blocks == blocks[0]
    return (same | (blocks == 0)).all(0) & (same.sum(0) ** 2 >= len(blocks))


def _link(vectors: Array, own: Array, threshold: float, least: float) -> Array:
    """Each site's group, from its label's mean features and its `own`."""
    tree, members = linkage(vectors, "average"), [[i] for i in range(len(vectors))]
    for step, (first, second, height, _) in enumerate(tree.tolist()):
        sides = members[int(first)], members[int(second)]
        members.append(sides[0] + sides[1])
        if least < height <= threshold and min(map(len, sides)) >= GAP_SITES:
            one, other = own[sides[0]], own[sides[1]]
            axis = one.mean(0) - other.mean(0)
            if axis @ axis > GAP * ((one @ axis).std() + (other @ axis).std()):
                tree[step, 2] = threshold + 1
    return fcluster(tree, threshold, "distance")


def _close_pairs(means: Array, thick: Array) -> tuple[Array, Array]:
    """The thin labels that are each other's nearest, and far from every thick one."""
    apart = cdist(means, means)
    np.fill_diagonal(apart, np.inf)
    nearest, own = apart.argmin(1), np.arange(len(means))
    close = ~thick & (apart.min(1) < CLOSE * apart[:, thick].min(1, initial=np.inf))
    guests = np.flatnonzero(close & close[nearest] & (nearest[nearest] == own) & (nearest < own))
    return guests, nearest[guests]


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
    sample: SiteSample,
    reach: int = 0,
) -> Array:
    """Number the `most` largest `groups` of the labels `met` from 1, as uint8 labels.

    Sites of any other label take the group whose mean of `vectors` is nearest, preferring the
    groups within `reach` sites.
    """
    backend = sample.backend
    _, index, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[:most]
    numbers = np.zeros(len(sizes), np.uint8)
    numbers[largest] = np.arange(1, len(largest) + 1)
    table = np.zeros(256 if labels.dtype == np.uint8 else labels.size + 1, np.uint8)
    table[met] = numbers[index]
    means = np.rint(class_means(vectors, index)[largest])
    nearness = as_linear(2 * means, -np.square(means).sum(1), 1)
    return backend.relabel.reassign(features, labels, backend.upload(table), nearness, reach)
