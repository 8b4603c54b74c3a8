"""Which pixels are wrong, and how many of those a confidence points to."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from gpuseg.base.arrays import Array

DOUBTED = 0.1  # of the pixels
MEASURES = ("in each image's tenth, mean", "the same, summed", "in the tenth of all pixels")


def wrong(labels: Array, truth: Array) -> Array:
    """Which labels (n,) differ from the truth, when classes are matched one to one."""
    overlaps = np.histogram2d(labels, truth, np.arange(257))[0]
    return linear_sum_assignment(overlaps, maximize=True)[1][labels] != truth


def caught(doubts: Sequence[Array], errors: Sequence[Array]) -> tuple[float, float, float]:
    """The MEASURES, as shares of the errors, from each image's doubts (n,) and errors (n,)."""

    def count(doubt: Array, error: Array) -> int:
        return error[doubt > np.quantile(doubt, 1 - DOUBTED)].sum()

    found, totals = np.array([*map(count, doubts, errors)]), np.array([*map(np.sum, errors)])
    pooled = count(np.concatenate(doubts), np.concatenate(errors))
    return np.mean(found / totals.clip(1)), found.sum() / totals.sum(), pooled / totals.sum()
