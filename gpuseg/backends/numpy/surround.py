"""The pixels of one flat colour, where that colour is widespread."""

import numpy as np

from gpuseg.backends.numpy import holes, linear
from gpuseg.base.arrays import Array
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.base.operands.surround import BLOCK

STRIP = 1 << 17  # pixels at a time, to stay in the cache


def pixels(planes: Array, valid: Array | None, box: Array, radius: int, least: int) -> Array:
    """Return which valid pixels (h, w) of planes (P, h, w) int16 have a colour in the `box`.

    That is a host array (2, P) int16 of the least and the greatest values. The sides are multiples
    of BLOCK. A `radius` from 1 to 14 keeps only the blocks within `radius` + 1 of one where the
    colour is widespread: the mean `holes.shares` within `radius` of it is at least `least`.
    """
    inside = np.ones(planes.shape[1:], bool) if valid is None else valid.copy()
    step = max(1, STRIP // planes.shape[2])
    for top in range(0, len(inside), step):
        for plane, (low, high) in zip(planes[:, top : top + step], box.T.tolist(), strict=True):
            inside[top : top + step] &= (plane - low).view(np.uint16) <= high - low
    if radius:
        shares = holes.shares(inside, BLOCK).astype(np.int16)[None]
        wide = linear.blur(shares, np.ones(2 * radius + 1, np.int32), None) >= least
        near = linear.blur(wide * np.int16(TOP_LEVEL), np.ones(2 * radius + 3, np.int32), None) > 0
        rows = inside.view(f"u{BLOCK}").reshape(near.shape[1], BLOCK, -1)
        rows *= near[0, :, None].astype(rows.dtype)
    return inside
