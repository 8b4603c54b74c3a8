"""A fitted MRF-EM model, and how it labels a tile."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base import limits
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import Gaussians
from gpuseg.base.operands.linear import MIX_SHIFT
from gpuseg.base.operands.mean_field import NAT
from gpuseg.methods import class_models, confidence, doubt
from gpuseg.methods.base import Classifier, Tile, stored
from gpuseg.methods.mrf_em.features import GAIN, MAX_COLOURS, Describer
from gpuseg.methods.mrf_em.optimise import COST_UNIT, Optimiser
from gpuseg.methods.mrf_em.settings import Settings

COST_GAIN = NAT // COST_UNIT
MIX_SUM = GAIN << MIX_SHIFT  # of a plane's weights, signs apart
PIXEL_HALO = 2  # sites: a pixel looks at the sites round it, and their energies at their neighbours
ODDS = doubt.Odds(-7.2, doubt.Cues(1.8, 1.5, 2.7, 0.4, 39.5, 1.3, 6.2, 5.6, 0.1))


@dataclass(frozen=True, eq=False)
class MrfEmClassifier(Classifier):
    method: ClassVar[str] = "mrf-em"

    describer: Describer
    classes: Gaussians
    seed: int

    @property
    def n_classes(self) -> int:
        return len(self.classes.offset)

    @property
    def scale(self) -> int:
        return self.describer.scale

    @property
    def align(self) -> int:
        return self.describer.align

    @property
    def halo(self) -> int:
        return self.describer.halo + (self._optimiser.halo + PIXEL_HALO) * self.describer.site

    @property
    def _optimiser(self) -> Optimiser:
        settings = self.describer.settings
        return Optimiser(settings, self.describer.taps(settings.context), self.seed)

    def label(self, tile: Tile, backend: Backend) -> Array:
        features, weights = self.describer.describe(tile, backend)
        costs = self._optimiser.costs(features, self.classes, backend)
        return self._labels(costs, weights, tile.origin, backend)

    def confidence(self, tile: Tile, backend: Backend, areas: tuple[float, ...] = ()) -> Array:
        features, weights = self.describer.describe(tile, backend)
        optimiser = self._optimiser
        costs = optimiser.costs(features, self.classes, backend)
        labels = self._labels(costs, weights, tile.origin, backend).clip(1, None) - 1
        believed = confidence.beliefs(costs, backend, COST_GAIN)
        alike = confidence.likeness(features, self.classes, backend)
        sites = doubt.Sites(features, self.classes, believed, alike, areas, self.scale)
        return doubt.sureness(sites, labels, tile.valid, ODDS, backend)

    def _labels(
        self, costs: Array, weights: Array | None, corner: tuple[int, int], backend: Backend
    ) -> Array:
        optimiser, site = self._optimiser, self.describer.site
        labels = optimiser.first_labels(costs, weights, backend)
        origin = corner[0] // site, corner[1] // site
        labels = optimiser.improve(costs, labels, origin, 0, backend)
        if site == 1:
            return labels
        energies = backend.icm.energies(costs, labels, optimiser.field)
        return backend.icm.enlarge(energies, labels, site)

    def to_arrays(self) -> dict[str, Array]:
        settings = json.dumps(asdict(self.describer.settings)).encode()
        return {
            "settings": np.frombuffer(settings, np.uint8),
            "scale": np.array(self.scale, np.int32),
            "seed": np.array(self.seed, np.uint32),
            "n_classes": np.array(self.n_classes, np.int32),
            "mixing": self.describer.mixing,
            **class_models.to_arrays(self.classes, "classes"),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], bands: int) -> Self:
        text = stored(arrays, "settings", np.uint8, (None,)).tobytes()
        try:
            settings = Settings(**json.loads(text))
        except (TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"settings cannot be used: {error}") from error
        mixing = stored(arrays, "mixing", np.int32, (None, bands), (-MIX_SUM, MIX_SUM))
        if not 1 <= len(mixing) <= MAX_COLOURS or np.abs(mixing).sum(1).max() > MIX_SUM:
            raise ValueError("mixing is out of range")
        scale = int(stored(arrays, "scale", np.int32, (), (1, limits.MAX_SCALE)))
        count = int(stored(arrays, "n_classes", np.int32, (), (1, limits.MAX_CLASSES)))
        describer = Describer(settings, scale, mixing)
        classes = class_models.from_arrays(arrays, "classes", count, describer.dimensions)
        return cls(describer, classes, int(stored(arrays, "seed", np.uint32)))
