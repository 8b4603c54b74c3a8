"""How thickly spots lie round a pixel. A village has its gardens' colours, but is cluttered."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.pixels import TOP_COLOUR, TOP_PEAK
from gpuseg.methods import planes
from gpuseg.methods.base import stored

TAPS = np.array([1, 3, 7, 14, 20, 23, 20, 14, 7, 3, 1], np.int32)  # on sites of 2 x 2 pixels
REACH = 1 + len(TAPS)  # pixels


class Clutter(NamedTuple):
    """Turns a mix of planes into one more axis for pixel classes."""

    gain: int  # of the mix's peaks
    threshold: int  # the axis is 0 up to this `density`
    height: int  # and this beyond it

    def of(self, plane: Array, backend: Backend) -> Array:
        """The axis (h, w) int16 for a mix with even sides."""
        thick = density(plane, self.gain, backend) > self.threshold
        return planes.grown(thick * np.int16(self.height), 2)

    def to_arrays(self) -> dict[str, Array]:
        return {"pixel_clutter": np.array(self, np.int32)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        numbers = stored(arrays, "pixel_clutter", np.int32, (len(cls._fields),), (0, TOP_COLOUR))
        if not 1 <= numbers[0] <= TOP_PEAK:
            raise ValueError("pixel_clutter is out of range")
        return cls(*numbers.tolist())


def density(plane: Array, gain: int, backend: Backend) -> Array:
    """The mean (h / 2, w / 2) of nearby peaks. They are capped: one bright roof is no village."""
    peaks = planes.shrunk(backend.pixels.peaks(plane, gain)[None], 2, backend)
    return backend.linear.blur(peaks, TAPS, None)[0]
