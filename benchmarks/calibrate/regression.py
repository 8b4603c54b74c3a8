"""Linear scores that pick one of several options, fitted for the quality of what they pick."""

from collections.abc import Sequence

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
    offered, weights = ~np.isnan(qualities), weights / weights.sum()
    middle = (cues * offered[..., None]).sum(1, keepdims=True) / offered.sum(1)[:, None, None]
    spread = np.sqrt(weights @ np.square((cues - middle) * offered[..., None]).mean(1)) + 1e-9
    cues, qualities = (cues - middle) / spread, np.nan_to_num(qualities)

    def loss(w: Array) -> tuple[float, Array]:
        chances = special.softmax(np.where(offered, cues @ w, -np.inf), 1)
        expected = (chances * qualities).sum(1)
        slopes = weights[:, None] * chances * (qualities - expected[:, None])
        return ridge * w @ w - weights @ expected, 2 * ridge * w - np.tensordot(slopes, cues, 2)

    return (
        optimize.minimize(
            loss, 0 * spread, jac=True, method="L-BFGS-B", bounds=bounds(signs) or None
        ).x
        / spread
    )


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
