"""A level in training: the features of the sample's points, and what any classes make of them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.mean_field import NAT
from gpuseg.base.operands.pixels import MAX_COLOURS
from gpuseg.base.operands.scores import Mixtures
from gpuseg.methods import metric, projections
from gpuseg.methods.hints import features, mixtures
from gpuseg.methods.hints.classifier import SURPRISE_NAT, SURPRISE_REACH, SURPRISES
from gpuseg.methods.hints.features import SiteFeatures
from gpuseg.methods.hints.mixtures import Looks, Scatter, Shrinkage
from gpuseg.methods.hints.sample import UNLABELLED, Described, interpolated

RIDGE = 2.0  # the least variance of a feature or a level
COLOUR_LIMIT = 7.0  # nats: the most that a colour counts against a class, before it is weighed
MAX_PAIRS = 1500  # of nearby sites, that the metric is learned from
WINDOW = 16  # sites a side: those round a few strokes are scored in windows, not all over
SHRINK = 10  # pairs' worth of the diagonal in that metric


class LevelSettings(NamedTuple):
    """The settings of a level."""

    shrinkage: Shrinkage
    temperature: float  # features overlap, so a likelihood overstates what they know
    weights: tuple[float, ...]  # of the level's verdicts, unless the strokes show otherwise
    dimensions: int = 0  # that textures are projected to


PIXELS = LevelSettings(Shrinkage(own=0.5, image=0), 1, (0.4,))
HALVES = LevelSettings(Shrinkage(own=0.7, image=0.5), 2.2, (0.15, 0.45), 12)
CELLS = LevelSettings(Shrinkage(own=0.5, image=0.75), 5, (0.05, 0.55), 24)


class LevelCosts(ABC):
    """Points are those of all the parts, in turn."""

    def __init__(
        self, values: Array, classes: Array, scatter: Scatter, recipe: LevelSettings, gap: float
    ) -> None:
        self.values, self.scatter, self.recipe = values, scatter, recipe
        self.labelled = np.flatnonzero(classes != UNLABELLED)
        self.looks = Looks.find(values[self.labelled], classes[self.labelled], scatter, gap)

    def moments(self, weights: Array) -> Array:
        """Each component's moments, with `weights` for the labelled points."""
        members, owners = self.looks
        return mixtures.moments_of(self.values[self.labelled], members, weights, len(owners))

    def classes(self, moments: Array, weight: float = 1) -> Mixtures:
        """Classes whose costs are in steps of NAT, times `weight`."""
        unit = weight * NAT / self.recipe.temperature
        return mixtures.fit(moments, self.looks.owners, self.scatter, self.recipe.shrinkage, unit)

    @abstractmethod
    def verdicts(self, classes: Mixtures, chosen: Array) -> Array:
        """The costs (V, K, n) in nats of the `chosen` points (bool), as a classifier has them."""


class PixelLevel(LevelCosts):
    """Its one verdict comes from a pixel's denoised colour."""

    def __init__(
        self, parts: list[Described], classes: Array, scale: int, gap: float, backend: Backend
    ) -> None:
        squares = backend.xp.concatenate([part.squares for part in parts], 2)
        (count, side), middle = squares.shape[:2], squares.shape[1] // 2
        cross = backend.download(squares[:, middle - 1 : middle + 2 : 2, :, middle])
        self.noise = int(np.median(np.abs(cross[:, 0] - cross[:, 1])[:MAX_COLOURS].sum(0)))
        smooth = features.colours(squares.reshape(count, side, -1), scale, self.noise, backend)
        self.colours, self.backend = smooth[:, middle, middle::side].copy(), backend
        differences = (cross[:, 0] - cross[:, 1]).T[:: 1 + len(classes) // MAX_PAIRS] / 2**0.5
        scatter = Scatter(_within(differences), RIDGE * np.eye(count))
        super().__init__(
            backend.download(self.colours).T.astype(float), classes, scatter, PIXELS, gap
        )

    def verdicts(self, classes: Mixtures, chosen: Array) -> Array:
        costs = self.backend.gaussians.class_costs(self.colours, classes.components)
        costs = classes.least(self.backend.download(costs)[:, chosen])
        return np.minimum((costs - costs.min(0)) / np.float32(NAT), COLOUR_LIMIT)[None]


class TextureLevel(LevelCosts):
    """Its two verdicts come from the sites round a pixel, and from their surroundings."""

    def __init__(
        self,
        parts: list[Described],
        classes: Array,
        index: int,
        site: int,
        gap: float,
        backend: Backend,
    ) -> None:
        self.pixels, self.site, self.backend = [p.points.pixels for p in parts], site, backend
        recipe, levels = (HALVES, CELLS)[index], [part.textures[index] for part in parts]
        seen = [
            [interpolated(grid, site, pixels) for pixels in (part.points.pixels, part.nearby)]
            for part, sites in zip(parts, levels, strict=True)
            for grid in [backend.download(sites.features)]
        ]
        here, there = np.concatenate(seen, 2)
        steps = (here - there).T[:: 1 + here.shape[1] // MAX_PAIRS] / np.float32(2**0.5)
        basis = features.undirected(len(here)) if index == 0 else np.eye(len(here))
        centre = here.mean(1).round()
        here -= centre[:, None]
        within = _within(steps @ basis.T)
        axes = metric.discriminants(within, basis @ (here @ here.T) @ basis.T / here.shape[1])[0]
        axes = axes[: recipe.dimensions]
        self.projection, noise = projections.rounded(axes @ basis, here, centre, RIDGE)
        self.sites = [
            sites._replace(features=backend.texture.project(sites.features, self.projection))
            for sites in levels
        ]
        matrix = self.projection.affine()[:, :-1].astype(float)
        scatter = Scatter(matrix @ basis.T @ within @ basis @ matrix.T, noise)
        super().__init__((matrix @ here).T, classes, scatter, recipe, gap)

    def verdicts(self, classes: Mixtures, chosen: Array) -> Array:
        found, ends = [], np.cumsum([len(pixels) for pixels in self.pixels])
        for sites, pixels, some in zip(
            self.sites, self.pixels, np.split(chosen, ends), strict=False
        ):
            if some.any():
                near, moved = _cut_out(sites, self.site, pixels[some], self.backend)
                grids = _surprises(near, classes, self.backend)
                sides = zip(grids, (self.site, 2 * self.site), strict=True)
                found.append([interpolated(grid, side, moved) for grid, side in sides])
        return np.concatenate(found, 2) / np.float32(SURPRISE_NAT)


def _surprises(sites: SiteFeatures, classes: Mixtures, backend: Backend) -> list[Array]:
    """Host grids of how little the sites believe in each class, and their surroundings do."""
    own = backend.scores.beliefs(sites.features, None, classes, sites.trust)
    grids = map(backend.download, (own, backend.mean_field.blur(backend.pyramid.halve(own), 2)))
    return [table.take(grid) for table, grid in zip(SURPRISES, grids, strict=True)]


def _cut_out(
    sites: SiteFeatures, site: int, pixels: Array, backend: Backend
) -> tuple[SiteFeatures, Array]:
    """A column of the windows round some pixels, if it is the smaller, and where they lie in it."""
    (height, width), pitch = sites.features.shape[1:], WINDOW + 2 * SURPRISE_REACH
    keys, homes = np.unique(pixels // (WINDOW * site) @ [width, 1], return_inverse=True)
    if len(keys) * pitch**2 >= height * width:
        return sites, pixels
    corners = WINDOW * np.column_stack(np.divmod(keys, width)) - SURPRISE_REACH
    rows, columns = corners.T[:, :, None] + np.arange(pitch)
    places = rows.clip(0, height - 1)[:, :, None] * width + columns.clip(0, width - 1)[:, None]
    places = backend.upload(places.reshape(-1, pitch))
    values = sites.features.reshape(len(sites.features), -1).take(places, 1)
    trust = None if sites.trust is None else sites.trust.take(places)
    return SiteFeatures(values, trust), pixels + site * (
        np.outer(homes, (pitch, 0)) - corners[homes]
    )


def _within(steps: Array) -> Array:
    """The covariance within a class. Equal sites, as in a flat background, say nothing of it."""
    return metric.within_covariance(steps[steps.any(1)], RIDGE, SHRINK)
