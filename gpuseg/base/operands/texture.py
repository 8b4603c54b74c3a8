"""The units of texture energies, and their projection."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.levels import TOP_LEVEL

RESPONSES = 11  # of the first plane; every other plane has one
NOISE_FLOOR = 2  # half a step of an 8-bit image; fainter responses are all much alike
LOG_STEPS = 64  # of `logarithm`, per doubling
GREY = TOP_LEVEL // 2  # the level of a hue plane where the bands are equal
# Gains that make a just-visible change of colour about as large as one of a log energy.
HUE_GAIN, SATURATION_GAIN, LOG_GAIN = 3, 1400, 2
BLACK = 64  # added to the brightness before dividing by it, as the darkest hues are mostly noise
STEPS = (8, 4, 2)  # a cell's side, in sites of each octave


def feature_count(n_planes: int, octaves: int) -> int:
    """The length of a cell's features."""
    return octaves * (RESPONSES + n_planes - 1) + 2 * n_planes


class Projection(NamedTuple):
    """Host arrays for y = clip(rint((matrix @ x - centre) * 2 ** -shift), +-MAX_FEATURE).

    Every partial sum stays below 2 ** 24, so float32 gives it in any order.
    """

    matrix: Array  # (D, d) int16
    centre: Array  # (D,) int32
    shift: Array  # (D,) int32

    def affine(self) -> Array:
        """All three as one float32 matrix (D, d + 1)."""
        joined = np.concatenate([self.matrix, -self.centre[:, None]], 1, dtype=np.float32)
        return np.ldexp(joined, -self.shift[:, None])


def logarithm(values: Array, divisor: int = 1) -> Array:
    """LOG_STEPS * log2(values / divisor) as int32, with straight lines between the powers of 2.

    That is what a float32's bits hold, so it needs no table and is the same on any processor.
    `divisor` is a power of 2.
    """
    bits = values.astype(np.float32).view(np.int32)
    bits >>= 17
    bits -= LOG_STEPS * (126 + divisor.bit_length())
    return bits
