"""Let a class take small patches of its own colour, far from its coarse regions."""

from typing import NamedTuple

import numpy as np

from gpuseg.arrays import Array


class Claims(NamedTuple):
    """Host arrays: a box of colours for each class, and whom it may take sites from."""

    low: Array  # (K, P) int16
    high: Array  # (K, P) int16
    allowed: Array  # (K, K) bool: [label, claimant]


def claim(labels: Array, pixels: Array, means: Array, claims: Claims) -> None:
    """Relabel in place each site whose 2 x 2 pixels lie in the box of just one allowed claimant.

    `labels` is (h, w) uint8, `pixels` (P, 2h, 2w) int16, and `means` those halved.
    """
    width = labels.shape[1]
    sites, claimants = [], []
    for k in np.flatnonzero(claims.allowed.any(0)):
        low, high = claims.low[k], claims.high[k]
        likely = labels != k
        for plane, least, most in zip(means, low, high, strict=True):
            likely &= (plane - least).view(np.uint16) <= most - least
        places = np.flatnonzero(likely)
        places = places[claims.allowed[:, k].take(labels.take(places))]
        corners = 2 * (places + places // width * width)
        four = corners + np.array([0, 1, 2 * width, 2 * width + 1])[:, None]
        values = pixels.reshape(len(pixels), -1).take(four, 1)
        inside = (values.min(1) >= low[:, None]) & (values.max(1) <= high[:, None])
        sites.append(places[inside.all(0)])
        claimants.append(np.full(len(sites[-1]), k, np.uint8))
    if sites:
        places, first, count = np.unique(np.hstack(sites), return_index=True, return_counts=True)
        labels.put(places[count == 1], np.hstack(claimants)[first[count == 1]])
