"""Fit the evidence that two texture classes differ, and the threshold at which merging stops."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import optimize, special

from benchmarks.calibrate import regression
from benchmarks.calibrate.records import Choices
from benchmarks.calibrate.regression import padded
from gpuseg.base.arrays import Array
from gpuseg.methods.hybrid.merges import PairCues
from gpuseg.methods.hybrid.stopping import History, ThresholdCues, margins

# A cue may only count in the way that it means.
SIGNS = *PairCues(1, 1, 1, -1, 1, 1, 1, 1, -1), *ThresholdCues(0, 1, -1, 1, 0, 1, 0, 0)
QUALITY = np.array([0.85, 0.15])  # as a mix of the two: the Rand index ignores a small class
SOFTNESS = 0.25  # of the threshold while it is fitted
# The threshold's weights are searched from the best of these.
STARTS = ThresholdCues(range(-12, 12), (0, 0.5, 1), (0, -4), (0, 1), (0, 2, 4), (0,), (0,), (0,))
STEP = 0.1  # the optimiser's first; a longer one may land where no merge passes, and stay
NEGLIGIBLE = 0.003  # of the greatest weight


def fit(choices: Sequence[Choices], weights: Array, order: Array, ridge: float) -> list[Array]:
    """The weights of `PairCues` and `ThresholdCues` that stop at the best labellings.

    `ridge` holds the first near those that `order` the merges.
    """
    weights = weights * [one.qualities[-1, 0] < 1 for one in choices]  # one class is decided apart
    used = np.flatnonzero(weights > NEGLIGIBLE * weights.max())
    choices, weights = [choices[index] for index in used], weights[used] / weights[used].sum()
    fields = zip(*(one.cues for one in choices), strict=True)
    stacked = History(*(padded(list(map(np.atleast_1d, field)), np.nan) for field in fields))
    qualities = padded([one.qualities[:-1] @ QUALITY for one in choices])

    def loss(both: Array, softness: float = SOFTNESS) -> float:
        evidence, threshold = np.split(both, [len(order)])
        odds = np.nan_to_num(margins(stacked, evidence, threshold) / softness, nan=-np.inf)
        stops = special.expit(odds - np.minimum(0, odds.max(1, keepdims=True) - 2))
        stops[:, 1:] *= np.cumprod(1 - stops, 1)[:, :-1]
        expected = (stops * qualities).sum(1) / stops.sum(1)
        return ridge * np.square(evidence - order).sum() - weights @ expected

    found = min((np.r_[order, threshold] for threshold in product(*STARTS)), key=loss) / STEP
    for softness in (2 * SOFTNESS, SOFTNESS):
        found = optimize.minimize(
            lambda x, soft: loss(STEP * x, soft),
            found,
            softness,
            bounds=regression.bounds(SIGNS),
            tol=1e-7,
        ).x
    return np.split(STEP * found, [len(order)])
