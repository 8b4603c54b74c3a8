"""Let a class take small patches of its own colour, far from its coarse regions."""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.claims import Claims

STRIP = 1 << 17  # sites at a time, to stay in the cache


def claim(labels: Array, colours: Array, pixels: Array | None, claims: Claims) -> None:
    """Relabel in place each site whose colour lies in the box of just one allowed claimant.

    `labels` is (h, w) uint8 and `colours` (P, h, w) int16. If the sites' 2 x 2 `pixels` (P, 2h, 2w)
    are given, those must all lie in the box too.
    """
    claimants = np.flatnonzero(claims.allowed.any(0)).tolist()
    step = max(1, STRIP // labels.shape[1])
    for top in range(0, len(labels) if claimants else 0, step):
        rows = slice(top, top + step)
        strip = labels[rows]
        matches, changes = np.zeros((2, *strip.shape), np.uint8)
        for k in claimants:
            low, high, allowed = claims.low[k], claims.high[k], claims.allowed[:, k]
            likely = strip != k
            for plane, least, most in zip(colours[:, rows], low, high, strict=True):
                likely &= (plane - least).view(np.uint16) <= np.uint16(most - least)
            if pixels is not None or np.count_nonzero(allowed) < len(allowed) - 1:
                places = np.flatnonzero(likely)
                kept = allowed.take(strip.take(places))
                if pixels is not None:
                    kept[kept] = _all_inside(pixels, places[kept] + top * strip.shape[1], low, high)
                likely.put(places, kept)
            matches += likely.view(np.uint8)
            changes += likely.view(np.uint8) * (k - strip)
        strip += changes * (matches == 1).view(np.uint8)


def _all_inside(pixels: Array, sites: Array, low: Array, high: Array) -> Array:
    """Whether each site's 2 x 2 pixels lie in a box."""
    width = pixels.shape[2] // 2
    four = (
        2 * (sites + sites // width * width) + np.array([0, 1, 2 * width, 2 * width + 1])[:, None]
    )
    values = pixels.reshape(len(pixels), -1).take(four, 1)
    return ((values.min(1) >= low[:, None]) & (values.max(1) <= high[:, None])).all(0)
