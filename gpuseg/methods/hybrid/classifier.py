"""The fitted hybrid: any surround first, and pixel or texture classes for the rest."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.operands.gaussians import EXACT
from gpuseg.base.operands.linear import MAX_PLANES, MIX_SHIFT
from gpuseg.methods import planes
from gpuseg.methods.base import Classifier, Tile, stored
from gpuseg.methods.confidence import SURE
from gpuseg.methods.hybrid import features, surround
from gpuseg.methods.hybrid.confidence import of_pixels, of_textures
from gpuseg.methods.hybrid.pixel_classes import PixelClasses
from gpuseg.methods.hybrid.surround import Surround
from gpuseg.methods.hybrid.texture_classes import TextureClasses


@dataclass(frozen=True, eq=False)
class HybridClassifier(Classifier):
    """The surrounds' labels come after those of the other classes."""

    mixing: Array  # (planes, bands) int32
    surrounds: tuple[Surround, ...]
    classes: PixelClasses | TextureClasses

    method = "hybrid"

    @property
    def n_classes(self) -> int:
        return self.classes.n_classes + len(self.surrounds)

    @property
    def scale(self) -> int:
        return self.classes.cell

    @property
    def level(self) -> str:
        return "pixels" if self.scale == 1 else super().level

    @property
    def align(self) -> int:
        return self.classes.align

    @property
    def magnification(self) -> int:
        return self.classes.magnification

    @property
    def halo(self) -> int:
        return round_up(self.classes.halo + sum(one.reach for one in self.surrounds), self.align)

    def label(self, tile: Tile, backend: Backend) -> Array:
        tile, taken = self._without_surrounds(tile, backend)
        if isinstance(self.classes, TextureClasses) and self.classes.n_classes > 1:
            labels = self.classes.label(tile, self.mixing, backend, first=1)
        else:
            labels = self._inner_labels(tile, backend)
            labels += 1
        for label, pixels in enumerate(taken, 1 + self.classes.n_classes):
            backend.xp.maximum(labels, pixels.view(np.uint8) * np.uint8(label), out=labels)
        return labels

    def confidence(self, tile: Tile, backend: Backend, areas: tuple[float, ...] = ()) -> Array:
        tile, taken = self._without_surrounds(tile, backend)
        labels = self._inner_labels(tile, backend)
        if isinstance(self.classes, PixelClasses):
            sure = of_pixels(self.classes, tile, self.mixing, labels, backend)
        else:
            sure = of_textures(self.classes, tile, self.mixing, labels, backend, areas)
        for pixels in taken:
            backend.xp.maximum(sure, pixels.view(np.uint8) * np.uint8(SURE), out=sure)
        return sure

    def _without_surrounds(self, tile: Tile, backend: Backend) -> tuple[Tile, list[Array]]:
        """The tile with the surrounds as holes, and the pixels that each has taken."""
        taken = []
        for one in self.surrounds:
            tile = planes.as_planes(tile, self.mixing, backend)
            taken.append(one.pixels(tile, backend))
            tile = planes.without(tile, taken[-1])
        return tile, taken

    def _inner_labels(self, tile: Tile, backend: Backend) -> Array:
        if self.classes.n_classes == 1:
            return backend.xp.zeros(tile.levels.shape[1:], np.uint8)
        return self.classes.label(tile, self.mixing, backend)

    def to_arrays(self) -> dict[str, Array]:
        surrounds = surround.to_arrays(self.surrounds, len(self.mixing))
        return {"mixing": self.mixing, **surrounds, **self.classes.to_arrays()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], bands: int) -> Self:
        mixing = stored_mixing(arrays, bands)
        n_planes = len(mixing)
        level = TextureClasses if "cell" in arrays else PixelClasses
        return cls(
            mixing, surround.from_arrays(arrays, n_planes), level.from_arrays(arrays, n_planes)
        )

    @classmethod
    def migrated(cls, arrays: Mapping[str, Array], version: int) -> Mapping[str, Array]:
        """Version 1 has no surround, and three octaves at any scale, if need be by enlarging."""
        if version > 1:
            return arrays
        n_planes = len(stored(arrays, "mixing", np.int32, (None, None)))
        octaves = np.array(len(features.STEPS), np.int32)
        return {**arrays, "octaves": octaves, **surround.to_arrays((), n_planes)}


def stored_mixing(arrays: Mapping[str, Array], bands: int) -> Array:
    """A saved model's mixing, checked to give planes in 0..TOP_LEVEL."""
    mixing = stored(arrays, "mixing", np.int32, (min(bands, MAX_PLANES), bands), (-EXACT, EXACT))
    if np.abs(mixing).sum(1).max() > 1 << MIX_SHIFT:
        raise ValueError("mixing is out of range")
    return mixing
