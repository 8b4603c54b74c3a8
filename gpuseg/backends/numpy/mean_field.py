"""The steps of mean-field smoothing, on planes (K, h, w) int16 with one plane for each class."""

from collections.abc import Callable

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.mean_field import CERTAIN, NAT, WEIGHT_SHIFT

REACH = 4 * NAT - 1  # a class that trails the best by this much gets no belief
STRIP, LEAST_ROWS = 1 << 18, 32  # values at a time, to stay in the cache


def evidence(costs: Array, limit: int, trust: Array | None, radius: int = 0) -> Array:
    """Return how much dearer each class is than the site's cheapest, up to `limit` <= CERTAIN.

    It is scaled by `trust` (h, w) uint8 in 0..FULL_TRUST, if given. With a `radius` of 1, its own
    `blur` is added.
    """

    def strip(rows: slice) -> Array:
        excess = costs[:, rows] - costs[:, rows].min(0)
        excess.clip(0, limit, out=excess)
        if trust is not None:
            excess *= trust[rows].astype(np.int16)
            excess >>= 4
        return excess + blur(excess, radius) if radius else excess

    return _by_strips(strip, costs.shape, radius, np.empty(costs.shape, np.int16))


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


def beliefs(support: Array, weight: int, against: Array | None, radius: int = 0) -> Array:
    """Return the softmax of the scores, with (1 - x / 4) ** 4 standing in for exp(-x).

    With a `radius` of 2, the scores are those of the support's `blur`.
    """

    def strip(rows: slice) -> Array:
        share = _scores(support, weight, against, radius, rows)
        share -= share.max(0) - REACH
        share.clip(0, REACH, out=share)
        for _ in range(2):
            share *= share
            share >>= 7
        # Both are below 2 ** 15, so float32's quotient is never rounded up to a whole number.
        share *= (np.float32(CERTAIN << 8) / share.sum(0, dtype=np.int16)).astype(np.int16)
        share >>= 8
        return share

    return _by_strips(strip, support.shape, radius, np.empty(support.shape, np.int16))


def winners(support: Array, weight: int, against: Array | None, radius: int = 0) -> Array:
    """Return the class (h, w) uint8 with the best of `beliefs`' scores; ties go to the lowest."""
    ranks = np.arange(len(support), 0, -1, dtype=np.uint8)[:, None, None]

    def strip(rows: slice) -> Array:
        scores = _scores(support, weight, against, radius, rows)
        return len(scores) - ((scores == scores.max(0)).view(np.uint8) * ranks).max(0)

    return _by_strips(strip, support.shape, radius, np.empty(support.shape[1:], np.uint8))


def _scores(support: Array, weight: int, against: Array | None, radius: int, rows: slice) -> Array:
    scores = (blur(support[:, rows], radius) if radius else support[:, rows]) * weight
    scores >>= WEIGHT_SHIFT
    if against is not None:
        scores -= against[:, rows]
    return scores


def _by_strips(
    work: Callable[[slice], Array], shape: tuple[int, ...], radius: int, out: Array
) -> Array:
    """Fill `out` from `work` on some rows at a time, with `radius` more on either side."""
    count, height, width = shape
    step = max(LEAST_ROWS, STRIP // (count * width))
    for top in range(0, height, step):
        above = min(top, radius)
        found = work(slice(top - above, top + step + radius))
        out[..., top : top + step, :] = found[..., above : above + step, :]
    return out
