"""Linear scores that pick one of several options, fitted for the quality of what they pick."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import optimize, special

from gpuseg.base.arrays import Array


def padded(rows: Sequence[Array], fill: float = 0) -> Array:
    """Stack arrays whose first axes differ in length."""
    result = np.full((len(rows), max(map(len, rows)), *max(rows, key=len).shape[1:]), fill, float)
    for out, row in zip(result, rows, strict=True):
        if len(row):
            out[: len(row)] = row
    return result


def choice(cues: Array, qualities: Array, weights: Array, ridge: float) -> Array:
    """Weights (d,) whose softmax over options gives the best expected quality.

    `cues` is (n, options, d), and `qualities` is NaN for an option that an image lacks. Each cue
    is pulled towards no effect by `ridge`, in units of its spread between options.
    """
    offered, weights = ~np.isnan(qualities), weights / weights.sum()
    middle = (cues * offered[..., None]).sum(1, keepdims=True) / offered.sum(1)[:, None, None]
    spread = np.sqrt(weights @ np.square((cues - middle) * offered[..., None]).mean(1)) + 1e-9
    cues, qualities = (cues - middle) / spread, np.nan_to_num(qualities)

    def loss(w: Array) -> tuple[float, Array]:
        chances = special.softmax(np.where(offered, cues @ w, -np.inf), 1)
        expected = (chances * qualities).sum(1)
        slopes = weights[:, None] * chances * (qualities - expected[:, None])
        return ridge * w @ w - weights @ expected, 2 * ridge * w - np.tensordot(slopes, cues, 2)

    return _least(loss, np.zeros(len(spread))) / spread


def logistic(cues: Array, chances: Array, weights: Array, ridge: float = 1e-4) -> Array:
    """Weights (d,) of the log odds of `chances` (n,), from cues (n, d)."""
    weights = weights / weights.sum()

    def loss(w: Array) -> tuple[float, Array]:
        odds = cues @ w
        error = weights @ (np.logaddexp(0, odds) - chances * odds)
        slopes = weights * (special.expit(odds) - chances)
        return error + ridge * w @ w, slopes @ cues + 2 * ridge * w

    return _least(loss, np.zeros(cues.shape[1]))


def _least(loss: Callable[[Array], tuple[float, Array]], start: Array) -> Array:
    return optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x
