"""The evidence that two texture classes differ, and the sequence of merges that follows it."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.methods import class_models
from gpuseg.methods.hybrid.mixture import Mixture, Totals

FIRST_STEPS = 3  # of EM, before any merge
SINGLY, HASTE = 8, 3  # a step makes at most 1 / HASTE of the merges down to so many classes
SLACK = 1.0  # of evidence, between the merges of one step
SHRINK = 70  # less than for labelling, so that classes keep the shapes that tell them apart
SHORTLIST = 16  # pairs weighed in full, after a first look at their variances alone
AMPLE_CELLS = 3000  # past this, more cells only make slighter differences significant
FULL_SAMPLE = 4096  # cells that a larger sample counts as, so that more of the same changes no cue
FADING = 0.4  # a border less sharp than this is hardly one
PRIOR = 4  # pseudo-observations: of a sharp border, and of blocks as steady as independent cells


class PairCues(NamedTuple):
    """What tells two textures from two parts of one, for each of some pairs."""

    distance: Array  # between the means, saturating
    contrast: Array  # the same, not saturating, which lets a small class stand
    shape: Array  # how far the covariances differ
    drift: Array  # how much of the variation across the gap is left in blocks of 2 x 2 cells
    sharpness: Array  # the share of the gap that is crossed right at the border
    fading: Array  # how far that is below FADING, as it is along a ramp of light
    share: Array  # of the sample, in the smaller class
    size: Array  # saturating at AMPLE_CELLS
    border: Array  # its length, for classes of this size: parts of one texture interlock


class Step(NamedTuple):
    """A labelling of the sample's cells."""

    labels: Array  # (h, w) uint8 from 0, on the backend
    moments: Array
    cues: Array  # the `PairCues` of the pair that is most alike, and merged next; none at the end


def merge_all(mixture: Mixture, weights: Array, wanted: int) -> list[Step]:
    """Join the two classes with the least evidence, `weights` @ cues, until one is left.

    While there are many more than `wanted`, other pairs that are about as alike go with them.
    """
    for _ in range(FIRST_STEPS):
        mixture.em_step(afresh=True)
    steps = []
    while True:
        pairs, cues = _candidates(mixture.totals, mixture.noise, mixture.grid.period)
        order = np.argsort(cues @ weights, kind="stable")
        steps.append(Step(mixture.labels, mixture.totals.moments, cues[order[:1]].ravel()))
        if not len(pairs):
            return steps
        evidence, spare = cues[order] @ weights, len(mixture) - max(SINGLY, wanted)
        mixture.merge(
            _disjoint(pairs[order[evidence <= evidence[0] + SLACK]])[: max(1, spare // HASTE)]
        )


def _disjoint(pairs: Array) -> Array:
    """The pairs that share no class with an earlier one."""
    firsts = np.unique(pairs, return_index=True)[1]
    return pairs[np.bincount(firsts // 2, minlength=len(pairs)) == 2]


def _candidates(totals: Totals, noise: Array, period: int) -> tuple[Array, Array]:
    """The pairs (n, 2) that look most alike, and their cues."""
    count, mean, covariance = class_models.estimate(totals.moments, SHRINK, noise)
    weight = min(1, FULL_SAMPLE / count.sum())
    sizes = weight / (1 / count[:, None] + 1 / count)
    borders = (totals.borders[..., 0] + totals.borders[..., 0].T) * period / max(1, period - 1)
    lengths = weight * borders / np.sqrt(sizes) + 0.5
    i, j = _shortlist(mean, covariance, np.sqrt(sizes) / lengths)

    gap, pooled = mean[i] - mean[j], (covariance[i] + covariance[j]) / 2
    axes = np.linalg.solve(pooled, gap[:, :, None])[:, :, 0]
    squared = (gap * axes).sum(1) + 1e-6
    axes /= squared[:, None]  # along them, the two means are 1 apart
    volume = np.linalg.slogdet(covariance)[1]
    steady = _block_covariances(totals.block_moments, mean, covariance)
    drift = (((steady[i] + steady[j]) @ axes[:, :, None])[:, :, 0] * axes).sum(1) / 2
    forth, back = totals.crossings[i, j], totals.crossings[j, i]
    crossed = ((forth - back)[:, :-1] * axes).sum(1)
    sharpness = ((crossed + PRIOR) / ((forth + back)[:, -1] + PRIOR)).clip(0.05, 1.2)
    cues = PairCues(
        distance=np.log(np.log1p(squared / 4)),
        contrast=np.log1p(squared / 25).clip(max=3),
        shape=np.log(np.linalg.slogdet(pooled)[1] - (volume[i] + volume[j]) / 2 + 0.05),
        drift=np.log(drift * squared + 1e-3),
        sharpness=np.log(sharpness),
        fading=np.log(sharpness / FADING).clip(max=0),
        share=np.log(np.minimum(count[i], count[j]) / count.sum()),
        size=-np.log(1 / sizes[i, j] + 1 / AMPLE_CELLS),
        border=np.log(lengths[i, j]),
    )
    return np.stack([i, j], 1), np.stack(cues, 1)


def _block_covariances(moments: Array, mean: Array, covariance: Array) -> Array:
    """Of the means of 2 x 2 cells of one class, about that class's mean."""
    count, sums = moments[:, -1:, -1:], moments[:, -1:, :-1]
    cross = mean[:, :, None] * (sums - count * mean[:, None] / 2)
    scatter = moments[:, :-1, :-1] - cross - cross.transpose(0, 2, 1)
    return (scatter + PRIOR * covariance / 2) / (count + PRIOR)


def _shortlist(mean: Array, covariance: Array, bulk: Array) -> tuple[Array, Array]:
    """The pairs i < j that look most alike by their variances, for their `bulk` (K, K)."""
    i, j = np.nonzero(np.arange(len(mean))[:, None] < np.arange(len(mean)))
    variance = np.einsum("kii->ki", covariance)
    distance = np.log1p(((mean[i] - mean[j]) ** 2 / (variance[i] + variance[j])).sum(1) / 2)
    short = np.argsort(distance * bulk[i, j], kind="stable")[:SHORTLIST]
    return i[short], j[short]
