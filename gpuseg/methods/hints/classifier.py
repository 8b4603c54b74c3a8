"""The classes of a hinted fit: three levels each judge a pixel, and their costs add up."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.limits import MAX_CLASSES
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.base.operands.mean_field import CERTAIN, NAT
from gpuseg.base.operands.pixels import MAX_COLOURS
from gpuseg.base.operands.scores import BLURS, MAX_SCORE, Mixtures
from gpuseg.base.operands.texture import LOG_STEPS, Projection, logarithm
from gpuseg.methods import confidence, planes, projections
from gpuseg.methods.base import Classifier, Tile, stored
from gpuseg.methods.confidence import SURE
from gpuseg.methods.hints import features, mixtures
from gpuseg.methods.hints.features import SiteFeatures
from gpuseg.methods.hybrid.classifier import stored_mixing
from gpuseg.methods.hybrid.features import Pyramid, fill_block
from gpuseg.methods.hybrid.texture_classes import SCALES

LEVELS = ("halves", "cells")  # of textures, as `features.textures` gives them
DOUBTS = np.array([[1], [3]])  # added to a site's belief and to its surroundings', before the log
# By each of those two beliefs: how little it believes in a class.
SURPRISES = logarithm(CERTAIN + DOUBTS) - logarithm(np.arange(CERTAIN + 1) + DOUBTS)
SURPRISE_NAT = LOG_STEPS / np.log(2)  # steps of SURPRISES
WEIGHT_SHIFT, MAX_WEIGHT = 10, 1 << 14
SURPRISE_REACH = 6  # in sites: their surroundings are blurred over 4, and interpolated over 2
# By the best class's lead: how much likelier it is than the next, if one of the two is right.
SURENESS = np.rint(SURE * np.tanh(np.arange(2 * MAX_SCORE + 1) / NAT / 2)).astype(np.int16)


class Texture(NamedTuple):
    """The classes at one level of textures."""

    projection: Projection
    classes: Mixtures
    weights: Array  # (2,) int32: the cost of each of SURPRISES, shifted by WEIGHT_SHIFT


@dataclass(frozen=True, eq=False)
class HintsClassifier(Classifier):
    """Costs are in steps of `mean_field.NAT`."""

    mixing: Array  # (planes, bands) int32
    cell: int  # the scale; at 1 there are no textures
    priors: Array  # (K,) int16: each class's cost before anything is seen
    textures: tuple[Texture, ...]  # one for each of LEVELS, or none
    noise: int  # the typical distance between the colours of pixels 2 apart
    colours: Mixtures
    limit: int  # the most that a pixel's colour counts against a class

    method = "hints"

    @property
    def n_classes(self) -> int:
        return len(self.priors)

    @property
    def scale(self) -> int:
        return self.cell

    @property
    def level(self) -> str:
        return f"pixels and {super().level}" if self.textures else "pixels"

    @property
    def align(self) -> int:
        return features.alignment(self.cell)

    @property
    def halo(self) -> int:
        # Filters reach into the next block, and a hole there is filled from the one beyond it.
        side = features.cell_side(self.cell)
        cells = SURPRISE_REACH + BLURS if self.textures else 0
        reach = max(cells * side, sum(features.steps(self.cell)))
        return round_up(reach + 2 * fill_block(side), self.align)

    def label(self, tile: Tile, backend: Backend) -> Array:
        pyramid = features.pyramid_of(tile, self.mixing, self.cell, backend)
        costs = self._site_costs(self._levels(pyramid), pyramid)
        colours = features.colours(pyramid.at(1), self.cell, self.noise, backend)
        return backend.scores.cheapest(costs, colours, self.colours, self.limit)

    def confidence(self, tile: Tile, backend: Backend, areas: tuple[float, ...] = ()) -> Array:
        pyramid = features.pyramid_of(tile, self.mixing, self.cell, backend)
        levels = self._levels(pyramid)
        colours = features.colours(pyramid.at(1), self.cell, self.noise, backend)
        costs = self._site_costs(levels, pyramid)
        leads = backend.scores.leads(costs, colours, self.colours, self.limit)
        halves = planes.shrunk(colours, 2, backend)
        alike = planes.grown(confidence.likeness(halves, self.colours.components, backend), 2)
        if levels:
            projection, classes, _ = self.textures[0]
            projected = backend.texture.project(levels[0].features, projection)
            fine = confidence.likeness(projected, classes.components, backend)
            alike = backend.xp.minimum(alike, planes.grown(fine, pyramid.scale // 2))
        return (backend.upload(SURENESS).take(leads) * alike // SURE).astype(np.uint8)

    def _levels(self, pyramid: Pyramid) -> tuple[SiteFeatures, ...]:
        return features.textures(pyramid) if self.textures else ()

    def _site_costs(self, levels: tuple[SiteFeatures, ...], pyramid: Pyramid) -> Array:
        """Add up the costs (K, h, w) int16, from the coarsest sites down to the half cells."""
        backend, total = pyramid.backend, None
        if not levels:
            shape = [length // self.align for length in pyramid.at(1).shape[1:]]
            return backend.upload(self.priors)[:, None, None] + backend.xp.zeros(shape, np.int16)
        for sites, texture, tables in [*zip(levels, self.textures, self._tables, strict=True)][
            ::-1
        ]:
            own = backend.scores.beliefs(
                sites.features, texture.projection, texture.classes, sites.trust
            )
            total = backend.scores.surprised(own, tables, total)
        assert total is not None
        return total

    @cached_property
    def _tables(self) -> Array:
        """Each level's tables for `scores.surprised`. The coarsest hold the priors too."""
        weights = np.array([texture.weights for texture in self.textures])
        costs = (weights[:, None, :, None] * SURPRISES >> WEIGHT_SHIFT).repeat(self.n_classes, 1)
        costs[-1, :, 1] += self.priors[:, None]
        return costs.clip(0, MAX_SCORE).astype(np.int16)

    def to_arrays(self) -> dict[str, Array]:
        arrays = {
            "mixing": self.mixing,
            "scale": np.array(self.cell, np.int32),
            "priors": self.priors,
            "noise": np.array(self.noise, np.int32),
            "limit": np.array(self.limit, np.int32),
            **mixtures.to_arrays(self.colours, "colours"),
        }
        for name, texture in zip(LEVELS, self.textures, strict=False):
            arrays |= projections.to_arrays(texture.projection, f"{name}_projection")
            arrays |= {
                f"{name}_weights": texture.weights,
                **mixtures.to_arrays(texture.classes, name),
            }
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], bands: int) -> Self:
        mixing = stored_mixing(arrays, bands)
        scale = int(stored(arrays, "scale", np.int32))
        priors = stored(arrays, "priors", np.int16, (None,), (0, MAX_SCORE))
        if scale not in (1, *SCALES) or not 2 <= len(priors) <= MAX_CLASSES:
            raise ValueError("the scale or the number of classes is out of range")
        textures = []
        counts = features.feature_counts(len(mixing), scale)
        for name, d in zip(LEVELS if scale > 1 else (), counts, strict=False):
            projection = projections.from_arrays(arrays, f"{name}_projection", d)
            classes = mixtures.from_arrays(arrays, name, len(priors), len(projection.matrix))
            weights = stored(arrays, f"{name}_weights", np.int32, (2,), (0, MAX_WEIGHT))
            textures.append(Texture(projection, classes, weights))
        return cls(
            mixing,
            scale,
            priors,
            tuple(textures),
            int(stored(arrays, "noise", np.int32, (), (0, MAX_COLOURS * TOP_LEVEL))),
            mixtures.from_arrays(arrays, "colours", len(priors), len(mixing)),
            int(stored(arrays, "limit", np.int32, (), (0, MAX_SCORE))),
        )
