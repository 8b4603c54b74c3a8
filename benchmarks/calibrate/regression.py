"""Linear scores that pick one of several options, fitted for the quality of what they pick."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, special

from gpuseg.base.arrays import Array

TIE = 0.03  # options this close in quality are about as good
BAGS = 8  # fits that are averaged, as the expected quality has many peaks of about one height


def padded(rows: Sequence[Array], fill: float = 0) -> Array:
    """Stack arrays whose first axes differ in length."""
    result = np.full((len(rows), max(map(len, rows)), *max(rows, key=len).shape[1:]), fill, float)
    for out, row in zip(result, rows, strict=True):
        if len(row):
            out[: len(row)] = row
    return result


def bounds(signs: Sequence[int]) -> list[tuple[int | None, int | None]]:
    """Keep each weight on the side of its sign, or free for a sign of 0."""
    return [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in signs]


def choice(
    cues: Array, qualities: Array, weights: Array, ridge: float, signs: Sequence[int] = ()
) -> Array:
    """Weights (d,) whose softmax over options gives the best expected quality.

    `cues` is (n, options, d), and `qualities` is NaN for an option that an image lacks. Each cue
    is pulled towards no effect by `ridge`, in units of its spread between options.
    """
    draws = np.random.default_rng(0).exponential(size=(BAGS, len(weights)))
    return np.mean([_choice(cues, qualities, weights * x, ridge, signs) for x in draws], 0)


def _choice(
    cues: Array, qualities: Array, weights: Array, ridge: float, signs: Sequence[int]
) -> Array:
    offered, weights = ~np.isnan(qualities), weights / weights.sum()
    middle = (cues * offered[..., None]).sum(1, keepdims=True) / offered.sum(1)[:, None, None]
    spread = np.sqrt(weights @ np.square((cues - middle) * offered[..., None]).mean(1)) + 1e-9
    cues, qualities = (cues - middle) / spread, np.nan_to_num(qualities)

    best = np.where(offered, qualities, -np.inf)
    stakes = weights * (best.max(1) - np.where(offered, qualities, np.inf).min(1))
    targets = stakes[:, None] * special.softmax(best / TIE, 1)

    def cross_entropy(w: Array) -> tuple[float, Array]:
        logs = special.log_softmax(np.where(offered, cues @ w, -1e9), 1)
        slopes = np.tensordot(stakes[:, None] * np.exp(logs) - targets, cues, 2)
        return ridge * w @ w - (targets * logs).sum(), 2 * ridge * w + slopes

    def loss(w: Array) -> tuple[float, Array]:
        chances = special.softmax(np.where(offered, cues @ w, -np.inf), 1)
        expected = (chances * qualities).sum(1)
        slopes = weights[:, None] * chances * (qualities - expected[:, None])
        return ridge * w @ w - weights @ expected, 2 * ridge * w - np.tensordot(slopes, cues, 2)

    found = np.zeros(len(spread))
    for each in (
        cross_entropy,
        loss,
    ):  # the first is convex, and starts the second in its best valley
        found = optimize.minimize(
            each, found, jac=True, method="L-BFGS-B", bounds=bounds(signs) or None
        ).x
    return found / spread


def which(
    cues: Array, qualities: Array, weights: Array, ridge: float, signs: Sequence[int] = ()
) -> Array:
    """Weights (options - 1, d) of an image's cues (n, d), for each option against the first.

    The first cue is 1.
    """
    middle, others = (
        np.r_[0, np.average(cues[:, 1:], 0, weights)],
        np.eye(qualities.shape[1])[:, 1:],
    )
    each = np.array([np.kron(others, row) for row in cues - middle])
    found = choice(each, qualities, weights, ridge, signs).reshape(-1, len(middle))
    found[:, 0] -= found @ middle
    return found
