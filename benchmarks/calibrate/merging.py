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
from gpuseg.methods.hybrid.texture_fit import margins

SIGNS = PairCues(1, 1, 1, -1, 1, 1, 1, 1, -1)  # a cue may only count in the way that it means
ORDER_RIDGE = 0.01
UNIT = 1.5  # the spread of evidence among the pairs at one step
PRIOR = 0.002  # holds the weights near those
SOFTNESS = 0.5  # of the threshold while it is fitted
STARTS = (
    range(-12, 12),
    (0, 0.5, 1),
    (0, 2),
    (0,),
)  # its weights are searched from the best of these
STEP = 0.1  # the optimiser's first; a longer one may land where no merge passes, and stay
NEGLIGIBLE = 0.003  # of the greatest weight


def fit(choices: Sequence[Choices], weights: Array) -> list[Array]:
    """The weights of `PairCues` and `ThresholdCues` that stop at the best labellings."""
    weights = weights * [one.qualities[-1, 0] < 1 for one in choices]  # one class is decided apart
    used = np.flatnonzero(weights > NEGLIGIBLE * weights.max())
    choices, weights = [choices[index] for index in used], weights[used] / weights[used].sum()
    prior, cues = _order(choices, weights), padded([one.cues for one in choices])
    counts = padded([one.counts for one in choices], np.nan)
    sampled = np.array([[one.sampled] for one in choices])
    qualities = padded([one.qualities[:-1, 0] for one in choices])

    def loss(both: Array, softness: float = SOFTNESS) -> float:
        merge, threshold = np.split(both, [len(prior)])
        evidence = np.where(np.isnan(counts), np.nan, cues @ merge)
        odds = np.nan_to_num(margins(evidence, counts, sampled, threshold) / softness, nan=-np.inf)
        stops = special.expit(odds - np.minimum(0, odds.max(1, keepdims=True) - 2))
        stops[:, 1:] *= np.cumprod(1 - stops, 1)[:, :-1]
        expected = (stops * qualities).sum(1) / stops.sum(1)
        return PRIOR * np.square(merge - prior).sum() - weights @ expected

    found = min((np.r_[prior, threshold] for threshold in product(*STARTS)), key=loss)
    limits = regression.bounds([*SIGNS, 0, 1, 1, 0])
    for softness in (2 * SOFTNESS, SOFTNESS):
        result = optimize.minimize(
            lambda x, soft=softness: loss(STEP * x, soft), found / STEP, bounds=limits, tol=1e-7
        )
        found = STEP * result.x
    return np.split(found, [len(prior)])


def _order(choices: Sequence[Choices], weights: Array) -> Array:
    """The weights under which the pair with the least evidence is the most alike in truth."""
    pairs = padded([step for one in choices for step in one.pairs], np.nan)
    weights = np.repeat(weights, [len(one.pairs) for one in choices])
    cues = -np.nan_to_num(pairs[..., :-1])
    found = regression.choice(cues, -pairs[..., -1], weights, ORDER_RIDGE, SIGNS)
    return found * UNIT / np.nanmean(np.nanstd(pairs[..., :-1] @ found, axis=1))
