"""The steps of mean-field smoothing, on planes (K, h, w) int16 with one plane for each class."""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.mean_field import CERTAIN, NAT, WEIGHT_SHIFT

REACH = 4 * NAT - 1  # a class that trails the best by this much gets no belief


def evidence(costs: Array, limit: int, trust: Array | None) -> Array:
    """Return how much dearer each class is than the site's cheapest, up to `limit` <= CERTAIN.

    It is scaled by `trust` (h, w) uint8 in 0..FULL_TRUST, if given.
    """
    excess = costs - costs.min(0)
    excess.clip(0, limit, out=excess)
    if trust is not None:
        excess *= trust.astype(np.int16)
        excess >>= 4
    return excess


def blur(planes: Array, radius: int) -> Array:
    """Return the rounded binomial mean over `radius` (1 or 2), with the edges repeated outwards."""
    count, height, width = planes.shape
    pitch = width + 2 * radius
    size = count * (height + 2 * radius) * pitch
    flat = np.zeros(size + 2 * radius * (pitch + 1), np.int16)
    padded = flat[:size].reshape(count, -1, pitch)
    padded[:, radius:-radius, radius:-radius] = planes
    for edge in range(radius):
        padded[:, :, edge], padded[:, :, -1 - edge] = (
            padded[:, :, radius],
            padded[:, :, -1 - radius],
        )
    padded[:, :radius], padded[:, -radius:] = padded[:, radius, None], padded[:, -1 - radius, None]
    for distance in (1, pitch) * (2 * radius):
        flat = flat[:-distance] + flat[distance:]
    flat += 1 << (4 * radius - 1)
    return flat.reshape(count, -1, pitch)[:, :height, :width] >> 4 * radius


def beliefs(support: Array, weight: int, against: Array | None) -> Array:
    """Return the softmax of the scores, with (1 - x / 4) ** 4 standing in for exp(-x)."""
    share = _scores(support, weight, against)
    share -= share.max(0) - REACH
    share.clip(0, REACH, out=share)
    for _ in range(2):
        share *= share
        share >>= 7
    share *= (CERTAIN << 8) // share.sum(0, dtype=np.int16)
    share >>= 8
    return share


def winners(support: Array, weight: int, against: Array | None) -> Array:
    """Return the class (h, w) uint8 with the best score; ties go to the lowest."""
    scores = _scores(support, weight, against)
    ranks = np.arange(len(scores), 0, -1, dtype=np.uint8)[:, None, None]
    return len(scores) - ((scores == scores.max(0)).view(np.uint8) * ranks).max(0)


def _scores(support: Array, weight: int, against: Array | None) -> Array:
    scores = support * weight
    scores >>= WEIGHT_SHIFT
    if against is not None:
        scores -= against
    return scores
