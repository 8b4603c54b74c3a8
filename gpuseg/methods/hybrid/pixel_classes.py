"""Pixel classes: denoise the colours, and give each pixel the class of the nearest centre."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.base.operands.linear import MIX_SHIFT
from gpuseg.base.operands.pixels import MAX_AXES, MAX_STEP, TOP_COLOUR, Centres, Pass
from gpuseg.methods import planes
from gpuseg.methods.base import Tile, stored
from gpuseg.methods.hybrid.clutter import REACH, Clutter
from gpuseg.methods.hybrid.features import CELL, FILL_TAPS

MAX_GAIN = (TOP_COLOUR // TOP_LEVEL) << MIX_SHIFT  # of a colour's weights, signs apart
MAX_PASSES = 8


@dataclass(frozen=True, eq=False)
class PixelClasses:
    """Classes count from 0 here."""

    colours: Array  # (D, P) int32: the mixes of planes in which distances are measured
    passes: tuple[Pass, ...]  # none for an image without noise, whose specks are real too
    centres: Centres
    clutter: Clutter | None = None  # of the last mix, which it replaces

    cell: ClassVar[int] = 1
    align: ClassVar[int] = CELL
    magnification: ClassVar[int] = 1

    @property
    def n_classes(self) -> int:
        return int(self.centres.classes.max()) + 1

    @property
    def halo(self) -> int:
        # A hole at the filters' reach is filled from the block beyond it.
        reach = 1 + sum(rule.step for rule in self.passes) + (REACH if self.clutter else 0)
        return round_up(reach, self.align) + self.align

    def described(self, tile: Tile, mixing: Array, backend: Backend) -> Array:
        """A tile's denoised axes (D, h, w) int16, with the holes filled."""
        axes = axes_of(
            planes.mixed(tile, mixing, CELL, FILL_TAPS, backend),
            self.colours,
            self.clutter,
            backend,
        )
        return denoised(axes, self.passes, backend)

    def label(self, tile: Tile, mixing: Array, backend: Backend) -> Array:
        """Return labels (h, w) uint8 from 0."""
        labels = backend.pixels.nearest(self.described(tile, mixing, backend), self.centres)
        return backend.pixels.despeckle(labels) if self.passes else labels

    def to_arrays(self) -> dict[str, Array]:
        return {
            "pixel_colours": self.colours,
            "pixel_passes": np.array(self.passes, np.int32).reshape(-1, len(Pass._fields)),
            "pixel_centres": self.centres.colours,
            "pixel_classes": self.centres.classes,
            **(self.clutter.to_arrays() if self.clutter else {}),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], n_planes: int) -> Self:
        colours = stored(arrays, "pixel_colours", np.int32, (None, n_planes), (-MAX_GAIN, MAX_GAIN))
        if not 1 <= len(colours) <= MAX_AXES or np.abs(colours).sum(1).max() > MAX_GAIN:
            raise ValueError("pixel_colours is out of range")
        furthest = MAX_AXES * TOP_COLOUR
        rows = stored(arrays, "pixel_passes", np.int32, (None, len(Pass._fields)), (0, furthest))
        passes = tuple(Pass._make([*row[:-1], bool(row[-1])]) for row in rows.tolist())
        if len(passes) > MAX_PASSES or not all(1 <= rule.step <= MAX_STEP for rule in passes):
            raise ValueError("pixel_passes is out of range")
        centres = stored(arrays, "pixel_centres", np.int16, (None, len(colours)), (0, TOP_COLOUR))
        classes = stored(arrays, "pixel_classes", np.uint8, (len(centres),))
        if not 1 <= len(centres) < 256:
            raise ValueError("the number of centres is out of range")
        clutter = Clutter.from_arrays(arrays) if "pixel_clutter" in arrays else None
        if clutter and len(colours) == 1:
            raise ValueError("there is clutter but no colour")
        return cls(colours, passes, Centres(centres, classes), clutter)


def full_range(mixes: Array) -> Array:
    """Mixes of planes (D, P) as whole numbers, scaled alike and as far as colours may go."""
    return (mixes * MAX_GAIN / np.abs(mixes).sum(1).max()).astype(np.int32)


def axes_of(filled: Array, mixes: Array, clutter: Clutter | None, backend: Backend) -> Array:
    """The mixes (D, h, w) of planes with no holes. Any clutter takes the place of the last."""
    axes = planes.mix(filled, mixes, backend)
    if clutter:
        axes[-1] = clutter.of(axes[-1], backend)
    return axes


def denoised(colours: Array, passes: tuple[Pass, ...], backend: Backend) -> Array:
    """Colours after each of the passes in turn."""
    for rule in passes:
        colours = backend.pixels.denoise(colours, rule)
    return colours
