"""What is only surround: fill, a caption bar, glass, open sea. It is flat, and of one colour.

Each surround is a class of its own, and a hole to the other classes.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.base.operands.linear import FULL_WEIGHT
from gpuseg.base.operands.surround import BLOCK
from gpuseg.methods.base import Tile, stored

MAX_SURROUNDS, MAX_RADIUS = 3, 8
WIDE_SHARE = 0.7  # of the pixels in a square have the colour: the rest may be ink or dust


class Surround(NamedTuple):
    """The pixels with a colour in a box, where that colour is widespread."""

    low: Array  # (P,) int16
    high: Array
    radius: int  # in blocks, of the square that must mostly have the colour; 0 for anywhere

    @property
    def reach(self) -> int:
        """How many pixels away a colour bears on whether a pixel is surround."""
        return BLOCK * (2 * self.radius + 2) if self.radius else 0

    def pixels(self, tile: Tile, backend: Backend) -> Array:
        """Which pixels (h, w) of a tile of planes it takes. It may take invalid ones."""
        box, wide = np.array([self.low, self.high]), round(WIDE_SHARE * FULL_WEIGHT)
        return backend.surround.pixels(tile.levels, tile.valid, box, self.radius, wide)


def to_arrays(surrounds: Sequence[Surround], n_planes: int) -> dict[str, Array]:
    """Name the surrounds' arrays for a model file."""
    boxes = np.array([one[:2] for one in surrounds], np.int16).reshape(-1, 2, n_planes)
    radii = np.array([one.radius for one in surrounds], np.int32)
    return {"surround_boxes": boxes, "surround_radii": radii}


def from_arrays(arrays: Mapping[str, Array], n_planes: int) -> tuple[Surround, ...]:
    """Undo `to_arrays`."""
    boxes = stored(arrays, "surround_boxes", np.int16, (None, 2, n_planes), (0, TOP_LEVEL))
    radii = stored(arrays, "surround_radii", np.int32, (len(boxes),), (0, MAX_RADIUS))
    if len(boxes) > MAX_SURROUNDS or (boxes[:, 1] < boxes[:, 0]).any():
        raise ValueError("the surround arrays are out of range")
    return tuple(Surround(*box, int(radius)) for box, radius in zip(boxes, radii, strict=True))
