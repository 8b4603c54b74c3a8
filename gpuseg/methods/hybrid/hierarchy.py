"""Merge classes down to one, and decide where in that sequence to stop."""

from dataclasses import dataclass

import numpy as np

from gpuseg.arrays import Array
from gpuseg.methods.hybrid.merges import Judge, Merge
from gpuseg.methods.hybrid.mixture import Mixture
from gpuseg.methods.voting import split_threshold

FIRST_STEPS = 3  # of EM, before any merge
EVIDENCE_UNIT = 1000  # 2-means works on whole numbers
MARGIN = 0.35
CERTAIN = 3.4
ONE_CLASS = 1.5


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


def cut(steps: list[Step], detail: float) -> int:
    """The first step whose merge would join two real classes."""
    evidence = np.array([step.merge.evidence for step in steps if step.merge])
    if not len(evidence) or evidence.max() < ONE_CLASS - detail:
        return len(steps) - 1
    split = (evidence.min() + evidence.max()) / 2
    for _ in range(10):
        split = (evidence[evidence <= split].mean() + evidence[evidence >= split].mean()) / 2
    threshold = min(split + MARGIN, CERTAIN) - detail
    return int(np.argmax(evidence >= min(threshold, evidence.max())))
