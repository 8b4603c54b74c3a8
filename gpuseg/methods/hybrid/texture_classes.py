"""Texture classes: label cells from the class models, then refine down to the pixel."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.operands.claims import Claims
from gpuseg.base.operands.gaussians import Gaussians
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.base.operands.refine import Stage
from gpuseg.base.operands.texture import RESPONSES, Projection
from gpuseg.methods import class_models, projections
from gpuseg.methods.base import Tile, stored
from gpuseg.methods.hybrid import features, stages
from gpuseg.methods.hybrid.features import Pyramid
from gpuseg.methods.hybrid.smoothing import Smoothing, smooth

SCALES = (2, 4, 8, 16, 32, 64)
# What the operations' 16-bit sums have room for.
SMOOTHING_BOUNDS = Smoothing(weight=255, limit=63, start=3, sweeps=8)
STAGE_BOUNDS = {"weight": 4096, "limit": 1 << 14, "sweeps": 8}


@dataclass(frozen=True, eq=False)
class TextureClasses:
    """Classes count from 0 here. Those past the cells' own exist only through claims."""

    cell: int
    octaves: int
    projection: Projection
    classes: Gaussians
    smoothing: Smoothing
    stages: tuple[Stage, ...]  # one for each of `stages.sizes(cell)`
    claims: Claims  # of sites of 2 x 2 pixels, before the last stage
    flat_claims: Claims  # of single pixels, after it

    @property
    def n_classes(self) -> int:
        return len(self.claims.allowed)

    @property
    def align(self) -> int:
        return features.fill_block(self.cell)

    @property
    def magnification(self) -> int:
        return max(1, (1 << self.octaves) // self.cell)

    @property
    def halo(self) -> int:
        # Filters reach into the next cell, and a hole there is filled from the block beyond it.
        reach = 2 * self.align + self.smoothing.reach * self.cell
        for size, stage in zip(stages.sizes(self.cell), self.stages, strict=True):
            reach += 2 * size * stage.sweeps
        return round_up(reach, self.align)

    def label(self, tile: Tile, mixing: Array, backend: Backend, first: int = 0) -> Array:
        """Return labels (h, w) uint8 from `first`."""
        pyramid = Pyramid(tile, mixing, self.cell, self.octaves, backend)
        if len(self.classes.offset) == 1:
            labels = backend.xp.zeros(pyramid.at(self.cell).shape[1:], np.uint8)
        else:
            cells = features.cell_features(pyramid, self.projection)
            costs = backend.gaussians.class_costs(cells, self.classes)
            labels = smooth(costs, features.trust(pyramid.shares), self.smoothing, backend)
        for size, stage in zip(stages.sizes(self.cell)[:-1], self.stages, strict=False):
            labels = backend.refine.split(labels, pyramid.sites(size), stage)
        backend.claims.claim(labels, pyramid.at(2), pyramid.at(1), self.claims)
        if not self.flat_claims.allowed.any():
            return backend.refine.split(labels, pyramid.sites(1), self.stages[-1], first)
        labels = backend.refine.split(labels, pyramid.sites(1), self.stages[-1])
        backend.claims.claim(labels, pyramid.at(1), None, self.flat_claims)
        return labels + np.uint8(first)

    def to_arrays(self) -> dict[str, Array]:
        arrays = projections.to_arrays(self.projection, "projection")
        arrays |= class_models.to_arrays(self.classes, "cells")
        for prefix, claims in (("claims", self.claims), ("flat", self.flat_claims)):
            arrays |= {f"{prefix}_{name}": part for name, part in claims._asdict().items()}
        numbers = {f"smoothing_{name}": value for name, value in self.smoothing._asdict().items()}
        numbers |= {"cell": self.cell, "octaves": self.octaves}
        for size, stage in zip(stages.sizes(self.cell), self.stages, strict=True):
            arrays |= class_models.to_arrays(stage.classes, f"sites{size}")
            numbers |= {f"sites{size}_{name}": getattr(stage, name) for name in STAGE_BOUNDS}
        return arrays | {name: np.array(value, np.int32) for name, value in numbers.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], n_planes: int) -> Self:
        def number(name: str, most: int) -> int:
            return int(stored(arrays, name, np.int32, (), (1, most)))

        cell, octaves = number("cell", max(SCALES)), number("octaves", len(features.STEPS))
        if cell not in SCALES or octaves < features.native_octaves(cell):
            raise ValueError("cell or octaves is out of range")
        projection = projections.from_arrays(
            arrays, "projection", features.feature_count(n_planes, octaves)
        )
        claims = _claims(arrays, "claims", None, n_planes)
        flat_claims = _claims(arrays, "flat", len(claims.allowed), n_planes)
        count = len(stored(arrays, "cells_offset", np.int16, (None,)))
        if not 1 <= count <= len(claims.allowed) < 256:
            raise ValueError("the number of classes is out of range")
        fine = []
        for size in stages.sizes(cell):
            d = n_planes + RESPONSES * features.has_texture(size, cell)
            known = len(claims.allowed) if size == 1 else count
            settings = (number(f"sites{size}_{name}", most) for name, most in STAGE_BOUNDS.items())
            models = class_models.from_arrays(arrays, f"sites{size}", known, d)
            fine.append(Stage(models, *settings))
        bounds = SMOOTHING_BOUNDS._asdict().items()
        smoothing = Smoothing(*(number(f"smoothing_{name}", most) for name, most in bounds))
        classes = class_models.from_arrays(arrays, "cells", count, len(projection.matrix))
        return cls(cell, octaves, projection, classes, smoothing, tuple(fine), claims, flat_claims)


def _claims(arrays: Mapping[str, Array], prefix: str, count: int | None, n_planes: int) -> Claims:
    low = stored(arrays, f"{prefix}_low", np.int16, (count, n_planes), (0, TOP_LEVEL))
    high = stored(arrays, f"{prefix}_high", np.int16, low.shape, (0, TOP_LEVEL))
    allowed = stored(arrays, f"{prefix}_allowed", bool, (len(low), len(low)))
    if (high < low).any() or allowed.diagonal().any():
        raise ValueError(f"the {prefix} arrays contradict each other")
    return Claims(low, high, allowed)
