"""How much each level's verdict counts: a logistic regression on strokes that were left out."""

import numpy as np

from gpuseg.base.arrays import Array

LEAST_WEIGHT = 0.05  # so that every level can still break a tie
NEWTON_STEPS = 5
# Strokes avoid fine detail, so they cannot show that textures would blur it. Where colour alone
# makes under PLAIN_ERROR of errors, the usual weights shift to the pixels, by up to PLAIN_GAIN.
PLAIN_ERROR, PLAIN_GAIN = 0.05, 2.5


def softmin(costs: Array) -> Array:
    """The probabilities (K, n) that costs in nats stand for."""
    odds = np.exp(costs.min(0) - costs)
    return odds / odds.sum(0)


def fit(verdicts: Array, truth: Array, usual: Array, stiffness: float) -> Array:
    """The weights (V,) of costs (V, K, n) under which the true classes (n,) are likeliest.

    Every class counts alike, however many points it has. The first verdict is the pixels'.
    """
    counts = np.bincount(truth)
    shares = (1 / (counts[truth] * np.count_nonzero(counts))).astype(np.float32)
    own, flat = verdicts[:, truth, np.arange(len(truth))], verdicts.reshape(len(verdicts), -1)
    error = float((verdicts[0].argmin(0) != truth) @ shares)
    gain = np.interp(error, (0, PLAIN_ERROR), (PLAIN_GAIN, 1))
    weights = usual = np.r_[usual[0] * gain, usual[1:] / gain]
    for _ in range(NEWTON_STEPS):
        beliefs = softmin((weights.astype(np.float32) @ flat).reshape(verdicts.shape[1:]))
        expected = np.einsum("vkn,kn->vn", verdicts, beliefs)
        slope = (own - expected) @ shares + 2 * stiffness * (weights - usual)
        curvature = (flat * (beliefs * shares).ravel()) @ flat.T - (expected * shares) @ expected.T
        free = (weights > LEAST_WEIGHT) | (slope < 0)
        curvature = curvature * np.outer(free, free) + 2 * stiffness * np.eye(len(usual))
        weights = np.maximum(weights - np.linalg.solve(curvature, slope * free), LEAST_WEIGHT)
    return weights
