"""Let a class take small patches of its own colour, far from its coarse regions."""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.claims import Claims


def claim(labels: Array, colours: Array, pixels: Array | None, claims: Claims) -> None:
    """Relabel in place each site whose colour lies in the box of just one allowed claimant.

    `labels` is (h, w) uint8 and `colours` (P, h, w) int16. If the sites' 2 x 2 `pixels` (P, 2h, 2w)
    are given, those must all lie in the box too.
    """
    width = labels.shape[1]
    sites, matches = [], np.zeros(labels.size, np.uint8)
    for k in np.flatnonzero(claims.allowed.any(0)):
        low, high = claims.low[k], claims.high[k]
        likely = labels != k
        for plane, least, most in zip(colours, low, high, strict=True):
            likely &= (plane - least).view(np.uint16) <= most - least
        places = np.flatnonzero(likely)
        places = places[claims.allowed[:, k].take(labels.take(places))]
        if pixels is not None:
            corners = 2 * (places + places // width * width)
            four = corners + np.array([0, 1, 2 * width, 2 * width + 1])[:, None]
            values = pixels.reshape(len(pixels), -1).take(four, 1).transpose(1, 2, 0)
            places = places[((values >= low) & (values <= high)).all((0, 2))]
        matches[places] += 1
        sites.append((places, k))
    for places, k in sites:
        labels.put(places[matches[places] == 1], k)
