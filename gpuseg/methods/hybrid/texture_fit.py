"""Fit texture classes: propose too many, merge them, and stop where the evidence says."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.claims import Claims
from gpuseg.base.operands.texture import Projection
from gpuseg.methods import projections
from gpuseg.methods.hybrid import (
    calibration,
    merges,
    projection,
    proposals,
    selection,
    stages,
    stopping,
)
from gpuseg.methods.hybrid.cells import CellGrid
from gpuseg.methods.hybrid.level_cues import LevelCues
from gpuseg.methods.hybrid.merges import PairCues, Step
from gpuseg.methods.hybrid.mixture import Mixture
from gpuseg.methods.hybrid.scene import Scene
from gpuseg.methods.hybrid.smoothing import Smoothing
from gpuseg.methods.hybrid.stopping import DRIFTING, STEADY, History
from gpuseg.methods.hybrid.texture_classes import TextureClasses

SPARE_PROPOSALS = 8  # beyond twice the number of classes asked for
CROWDED, MAX_DOUBLED = 0.6, 48  # if this share of the proposals are classes, others shared one
REDONE, SPARE_REDONE = 10, 6  # classes, and beyond those asked for, that are merged again


class Recipe(NamedTuple):
    """How one of the two texture levels is modelled."""

    name: str
    directed: bool  # whether a texture's direction counts
    dimensions: int  # of the classes' models; more gain little, and cost their square
    proposals: float  # as a share of the setting


LARGE_CELLS = Recipe("large cells", True, 28, 1)
SMALL_CELLS = Recipe("small cells", False, 8, 0.5)


@dataclass(frozen=True)
class TextureFit:
    """A sample's classes at every count, from the proposals down to one."""

    recipe: Recipe
    grid: CellGrid  # with projected features
    projection: Projection
    noise: Array  # (D, D): the least covariance of a class
    steps: list[Step]
    history: History
    kind: str  # of textures, which the last merges were ordered for
    several: float  # the log odds that there is more than one
    seed: int

    @classmethod
    def of(cls, recipe: Recipe, scene: Scene, cues: LevelCues, cell: int, count: int) -> Self:
        """Start from `count` proposals."""
        (grid, blocks), backend = scene.cells(cell), scene.backend
        basis = np.eye(len(grid.features), dtype=np.float32)
        basis = basis if recipe.directed else projection.bases(grid)[0]
        axes = projection.learn(blocks, basis, recipe.dimensions).weights
        rounded, noise = projections.rounded(
            axes, blocks.cells, blocks.centre, 2 * projection.RIDGE
        )
        grid = replace(grid, features=backend.texture.project(grid.features, rounded))
        voters = np.tensordot(axes.astype(np.float32), blocks.features, 1)
        labels = proposals.propose(voters, blocks.known, count, scene.seed, backend)
        steps = _merged(recipe, STEADY, Mixture(grid, noise, labels), scene.wanted)
        history = History(
            *_merges(steps),
            int(grid.known.sum()),
            bool(grid.sample.side),
            bool(cues.grey),
            cues.fine_growth,
            cues.persistence,
            bool(scene.asked),
        )
        several = stopping.several(history, recipe.name, calibration.table())
        return cls(recipe, grid, rounded, noise, steps, history, STEADY, several, scene.seed)

    def as_drifting(self, wanted: int | None) -> Self:
        """Make the last merges again. In nature, classes interlock and still differ."""
        most = max(REDONE, (wanted or 0) + SPARE_REDONE)
        kept = [step for step in self.steps if len(step.sizes) > most]
        labels = self.grid.pyramid.backend.download(self.steps[len(kept)].labels)
        mixture = Mixture(self.grid, self.noise, labels)
        steps = kept + _merged(self.recipe, DRIFTING, mixture, wanted)
        cues, counts = _merges(steps)
        history = self.history._replace(cues=cues, counts=counts)
        return replace(self, steps=steps, history=history, kind=DRIFTING)

    @cached_property
    def evidence(self) -> Array:
        """The log odds that each merge joins different classes."""
        return stopping.log_odds(self.history, self.recipe.name, self.kind, calibration.table())

    def cut(self, detail: float) -> int:
        """The index of the step to keep."""
        return stopping.cut(self.evidence, self.several, detail)

    def classes(self, count: int | None, detail: float) -> TextureClasses:
        """`count` classes, or those at the cut, with a model of each at every finer size."""
        grid, pyramid = self.grid, self.grid.pyramid
        if count is None:
            chosen = selection.thick(grid, self.noise, self.steps[self.cut(detail)])
        else:
            chosen = selection.counted(grid, self.noise, self.steps, count)
        examples = stages.InteriorSites.of(grid.sample, pyramid, chosen.labels, grid.known)
        cell, n_planes = pyramid.scale, len(pyramid.at(1))
        fine = tuple(
            stages.fit_stage(
                examples.draw(size, self.seed), n_planes, size, cell, self.recipe.directed
            )
            for size in stages.sizes(cell)
        )
        box = np.zeros((chosen.size, n_planes), np.int16)
        none = Claims(box, box, np.zeros((chosen.size, chosen.size), bool))
        parts = self.projection, chosen.classes, Smoothing(), fine
        return TextureClasses(cell, len(pyramid.steps), *parts, none, none)


def fit(scene: Scene, cues: LevelCues, recipe: Recipe, cell: int, proposed: int) -> TextureFit:
    """Merge as suits the kind of textures."""
    found = steady(scene, cues, recipe, cell, proposed)
    return found.as_drifting(scene.wanted) if drifts(found) else found


def steady(scene: Scene, cues: LevelCues, recipe: Recipe, cell: int, proposed: int) -> TextureFit:
    """Merge from too many proposals, and start again with more if they were not too many."""
    wanted = scene.wanted
    count = max(round(recipe.proposals * proposed), 2 * wanted + SPARE_PROPOSALS if wanted else 2)
    while True:
        found = TextureFit.of(recipe, scene, cues, cell, count)
        crowded = len(found.steps[found.cut(0)].sizes) > CROWDED * count
        if wanted or 2 * count > MAX_DOUBLED or not crowded or drifts(found):
            return found
        count *= 2


def drifts(found: TextureFit) -> bool:
    """Whether textures that were merged as steady ones are not."""
    return stopping.drifts(found.history, found.recipe.name, calibration.table())


def _merged(recipe: Recipe, kind: str, mixture: Mixture, wanted: int | None) -> list[Step]:
    order = calibration.weights(calibration.table(), f"{recipe.name} {kind} order", PairCues)
    return merges.merge_all(mixture, order, wanted or 1, afresh=kind == STEADY)


def _merges(steps: list[Step]) -> tuple[Array, Array]:
    """The cues of each, and the classes before it."""
    return np.array([x.cues for x in steps[:-1]]), np.array([len(x.sizes) for x in steps[:-1]])
