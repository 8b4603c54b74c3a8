"""What a raster's file says besides its pixels."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.stacks import Axis
from gpuseg.io.georeference import Georeference
from gpuseg.palette import PALETTE


class Description(NamedTuple):
    reference: Georeference
    axes: tuple[Axis, ...]  # of a stack
    tags: Mapping[str, str]
    names: Mapping[int, str]
    classes: bool  # whether the values are classes, rather than region ids or confidence

    @property
    def colormap(self) -> Array | None:
        """The classes' colours as TIFF holds them."""
        return PALETTE.T.astype(np.uint16) * 257 if self.classes else None
