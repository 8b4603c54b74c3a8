"""The evidence that two texture classes differ, and the sequence of merges that follows it."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.mixture import Pairs
from gpuseg.methods.hybrid.mixture import Mixture

FIRST_STEPS = 3  # of EM, before any merge
SINGLY, HASTE = 8, 3  # a step makes at most 1 / HASTE of the merges down to so many classes
SLACK = 1.0  # of evidence, between the merges of one step
SHRINK = 70  # less than for labelling, so that classes keep the shapes that tell them apart
AMPLE_CELLS = 3000  # past this, more cells only make slighter differences significant
FULL_SAMPLE = 4096  # cells that a larger sample counts as, so that more of the same changes no cue
FADING = 0.4  # a border less sharp than this is hardly one
PRIOR = 4  # pseudo-observations of a sharp border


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
    moments: Array  # on the backend too
    sizes: Array
    cues: Array  # the `PairCues` of the pair that is most alike, and merged next; none at the end


def merge_all(mixture: Mixture, weights: Array, wanted: int, afresh: bool = True) -> list[Step]:
    """Join the two classes with the least evidence, `weights` @ cues, until one is left.

    While there are many more than `wanted`, other pairs that are about as alike go with them.
    Labels that are not `afresh` have had their first EM steps.
    """
    for _ in range(FIRST_STEPS * afresh):
        mixture.em_step()
    steps, weight = [], min(1, FULL_SAMPLE / np.count_nonzero(mixture.grid.known))
    while True:
        pairs = mixture.compare(SHRINK, weight)
        labels, moments, sizes = mixture.state()
        cues = np.array(_cues(pairs, mixture.sizes)).T
        evidence = cues @ weights
        order = evidence.argsort(kind="stable")
        steps.append(Step(labels, moments, sizes, cues[order[:1]].ravel()))
        if not len(order):
            return steps
        alike = order[: np.count_nonzero(evidence <= evidence[order[0]] + SLACK)]
        most = max(1, (len(sizes) - max(SINGLY, wanted)) // HASTE)
        mixture.merge(list(islice(_disjoint(pairs, alike), most)))


def _disjoint(pairs: Pairs, chosen: Array) -> Iterator[tuple[int, int]]:
    """The `chosen` pairs that share no class with an earlier one."""
    seen = set[int]()
    for index in chosen.tolist():
        if seen.isdisjoint(pair := (int(pairs.first[index]), int(pairs.second[index]))):
            yield pair
        seen.update(pair)


def _cues(pairs: Pairs, sizes: Array) -> PairCues:
    sharpness = np.minimum(
        np.maximum((pairs.crossed + PRIOR) / (pairs.crossings + PRIOR), 0.05), 1.2
    )
    smaller = np.minimum(sizes[pairs.first.astype(int)], sizes[pairs.second.astype(int)])
    return PairCues(
        distance=np.log(np.log1p(pairs.squared / 4)),
        contrast=np.minimum(np.log1p(pairs.squared / 25), 3),
        shape=np.log(pairs.excess + 0.05),
        drift=np.log(pairs.drift * pairs.squared + 1e-3),
        sharpness=np.log(sharpness),
        fading=np.minimum(np.log(sharpness / FADING), 0),
        share=np.log(smaller / sizes.sum()),
        size=-np.log(1 / pairs.size + 1 / AMPLE_CELLS),
        border=np.log(pairs.border),
    )
