"""Merge classes down to one, and decide where in that sequence to stop."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.methods.hybrid.merges import Judge, Merge
from gpuseg.methods.hybrid.mixture import Mixture
from gpuseg.methods.voting import split_threshold

FIRST_STEPS = 3  # of EM, before any merge
EVIDENCE_UNIT = 1000  # 2-means works on whole numbers
FAINT = 0.8  # all evidence below this is as good as none, and must not drag the split down
MARGIN = 0.3  # above the split: one class too few costs less than a texture in pieces
DOUBTFUL, CERTAIN = 2.2, 3.0  # the evidence needed lies between these, whatever the split
# Up to OUTSTANDING merges that lead by LEAD, such as glass with tissue or sea with land, say little
# about the other classes. Those stay apart on CLEAR evidence.
OUTSTANDING, LEAD, CLEAR = 2, 1.5, 2.65
# Many merges beyond a wide gap show how far apart this image's classes are. Pieces of a texture can
# then pass CERTAIN, up to PIECES. Unlike two similar textures, their borders are INTERLOCKED.
MANY, WIDE, PIECES, INTERLOCKED = 4, 0.55, 3.3, 1.25
FEWEST_CELLS = 48  # with fewer, so many features tell any two groups of cells apart
# An image is one class unless some merge, with its distance and sharpness counted EXTRA, is strong.
# Classes fitted to noise reach 2.4, so more is needed as the cells' likeness comes down to noise's.
EXTRA, LIKENESS, NEEDED = 0.5, (3.8, 6), (2.7, 1.7)


@dataclass(frozen=True)
class Step:
    """A labelling of the sample's cells, and the merge that ends it."""

    labels: Array  # (h, w) uint8 from 0
    moments: Array
    merge: Merge | None  # None for the last, which has one class


def merge_all(mixture: Mixture) -> list[Step]:
    """Join the two most alike classes again and again, with an EM step after each merge."""
    for _ in range(FIRST_STEPS):
        mixture.em_step()
    judge, steps = Judge(mixture), []
    while len(mixture) > 1:
        merge = judge.weakest()
        steps.append(Step(mixture.labels, mixture.moments.copy(), merge))
        mixture.merge(merge.kept, merge.gone)
        if len(mixture) > 1:
            mixture.em_step()
    return [*steps, Step(mixture.labels, mixture.moments, None)]


def certain_merges(steps: list[Step]) -> int:
    """How many merges join classes that are beyond doubt."""
    return sum(step.merge.evidence >= CERTAIN for step in steps if step.merge)


def cut(steps: list[Step], likeness: Callable[[], float], detail: float) -> int:
    """The first step whose merge would join two real classes, or the last if none would.

    2-means splits the evidence into that within classes and that between them, as it does for D.
    The cells' `likeness` is asked for only when the image may be one class.
    """
    merges = [step.merge for step in steps if step.merge]
    if not merges or steps[0].moments[:, -1, -1].sum() < FEWEST_CELLS:
        return len(merges)
    best = detail + max(m.evidence + EXTRA * (m.cues.distance + m.cues.sharpness) for m in merges)
    if best < max(NEEDED) and best < np.interp(likeness(), LIKENESS, NEEDED):
        return len(merges)
    # A merge that only became cheap through an earlier one counts as no cheaper than that.
    evidence = np.maximum.accumulate([max(merge.evidence, FAINT) for merge in merges])
    weak, strong, threshold = _split(evidence)
    if len(strong) <= OUTSTANDING and strong.min() - weak.max() > LEAD:
        threshold = min(threshold, CLEAR)
    borders = np.array([merge.cues.border for merge in merges])
    threshold = _past_pieces(evidence, borders, np.clip(threshold, DOUBTFUL, CERTAIN)) - detail
    return int(np.argmax(evidence >= min(threshold, evidence.max())))


def _split(evidence: Array) -> tuple[Array, Array, float]:
    """The weak values, the strong ones, and the evidence that tells them apart."""
    whole = (EVIDENCE_UNIT * evidence).astype(np.int32)
    split = split_threshold(whole)
    weak, strong = evidence[whole <= split], evidence[whole >= split]
    return weak, strong, (weak.mean() + strong.mean()) / 2 + MARGIN


def _past_pieces(evidence: Array, borders: Array, threshold: float) -> float:
    """Raise the threshold into the widest gap above it, if only pieces of textures lie between."""
    below, above = evidence[:-MANY], evidence[1 : 1 - MANY]
    gaps = np.where((above >= threshold) & (below < PIECES), above - below, 0)
    if gaps.max(initial=0) < WIDE:
        return threshold
    raised = np.nextafter(below[gaps.argmax()], np.inf)
    passed = borders[(evidence >= threshold) & (evidence < raised)]
    return raised if len(passed) and passed.mean() > INTERLOCKED else threshold
