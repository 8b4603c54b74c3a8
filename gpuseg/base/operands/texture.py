"""The units of texture energies, and their projection."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array

RESPONSES = 11  # of the first plane; every other plane has one
NOISE_FLOOR = 2  # half a step of an 8-bit image; fainter responses are all much alike
LOG_STEPS = 64  # of `logarithm`, per doubling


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
    `divisor` is a power of 2. This works on either backend's arrays.
    """
    bits = values.astype(np.float32).view(np.int32)
    bits >>= 17
    bits -= LOG_STEPS * (126 + divisor.bit_length())
    return bits
