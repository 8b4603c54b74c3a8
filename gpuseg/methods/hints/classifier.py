"""The classes of a hinted fit, and how they label a tile."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import Gaussians
from gpuseg.methods import class_models, planes
from gpuseg.methods.base import Classifier, Tile, stored


@dataclass(frozen=True, eq=False)
class HintsClassifier(Classifier):
    mixing: Array
    classes: Gaussians

    method = "hints"
    scale = 1
    align = 8
    halo = 0

    @property
    def n_classes(self) -> int:
        return len(self.classes.offset)

    def _costs(self, tile: Tile, backend: Backend) -> Array:
        colours = planes.as_planes(tile, self.mixing, backend).levels
        return backend.gaussians.class_costs(colours, self.classes)

    def label(self, tile: Tile, backend: Backend) -> Array:
        return (self._costs(tile, backend).argmin(0) + 1).astype(np.uint8)

    def confidence(self, tile: Tile, backend: Backend) -> Array:
        costs = backend.xp.sort(self._costs(tile, backend), 0)
        return (costs[1] - costs[0]).clip(0, 100).astype(np.uint8)

    def to_arrays(self) -> dict[str, Array]:
        return {"mixing": self.mixing, **class_models.to_arrays(self.classes, "classes")}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], bands: int) -> Self:
        mixing = stored(arrays, "mixing", np.int32, (None, bands))
        count = len(stored(arrays, "classes_offset", np.int16, (None,)))
        return cls(mixing, class_models.from_arrays(arrays, "classes", count, len(mixing)))
