"""Fit texture classes: propose too many, merge them, and stop where the evidence says."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.claims import Claims
from gpuseg.base.operands.texture import Projection
from gpuseg.methods.hybrid import calibration, merges, projection, proposals, selection, stages
from gpuseg.methods.hybrid.cells import CellGrid
from gpuseg.methods.hybrid.merges import AMPLE_CELLS, PairCues, Step
from gpuseg.methods.hybrid.mixture import Mixture
from gpuseg.methods.hybrid.scene import Scene
from gpuseg.methods.hybrid.smoothing import Smoothing
from gpuseg.methods.hybrid.texture_classes import TextureClasses

SPARE_PROPOSALS = 8  # beyond twice the number of classes asked for
CROWDED, MAX_DOUBLED = 0.6, 48  # if this share of the proposals are classes, others shared one
STRONGEST = 3  # merges that show how far apart an image's classes are
DETAIL = 4  # steps of evidence to one of the `detail` setting


class ThresholdCues(NamedTuple):
    """What the evidence needed to keep two classes apart depends on."""

    constant: float
    strongest: Array  # the mean evidence of the STRONGEST merges
    classes: Array  # the log of their number before the merge
    sampled: Array  # 1 if the cells lie in patches, which hide most borders


class SeveralCues(NamedTuple):
    """Whether an image has several textures at all."""

    constant: float
    evidence: float  # of the strongest merge, whose own cues are the next two
    distance: float
    sharpness: float
    cells: float  # the log of their number, up to AMPLE_CELLS
    sampled: float
    asked: float  # 1 if textures were asked for, and 0 if the image's own cues spoke for them

    @classmethod
    def of(cls, cues: Array, evidence: Array, cells: int, sampled: bool, asked: bool) -> Self:
        """From the `PairCues` and the evidence of every merge, of which there must be one."""
        pair = PairCues(*cues[evidence.argmax()])
        return cls(
            1,
            evidence.max(),
            pair.distance,
            pair.sharpness,
            np.log(min(cells, AMPLE_CELLS)),
            sampled,
            asked,
        )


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
    evidence: Array  # the log odds, up to a constant, that each merge joins different classes
    seed: int
    asked: bool  # whether a scale was given

    @classmethod
    def of(cls, recipe: Recipe, scene: Scene, cell: int, count: int) -> Self:
        """Start from `count` proposals."""
        (grid, blocks), seed = scene.cells(cell), scene.seed
        backend, basis = grid.pyramid.backend, np.eye(len(grid.features), dtype=np.float32)
        basis = basis if recipe.directed else projection.bases(grid)[0]
        axes = projection.learn(blocks, basis, recipe.dimensions).weights
        rounded, noise = projection.rounded(blocks, axes)
        grid = replace(grid, features=backend.texture.project(grid.features, rounded))
        voters = np.tensordot(axes.astype(np.float32), blocks.features, 1)
        labels = proposals.propose(voters, blocks.known, count, seed, backend)
        weights = calibration.weights(f"{recipe.name} merge", PairCues._fields)
        steps = merges.merge_all(Mixture(grid, noise, labels), weights, scene.wanted or 1)
        evidence = np.array([step.cues[0] @ weights for step in steps[:-1]])
        return cls(recipe, grid, rounded, noise, steps, evidence, seed, bool(scene.asked))

    def cut(self, detail: float) -> int:
        """The index of the first step whose merge would join two real classes, or the last."""
        steps, name = self.steps[:-1], self.recipe.name
        if not steps:
            return 0
        merged, cells = np.array([step.cues[0] for step in steps]), self.grid.known.sum()
        sampled = bool(self.grid.sample.side)
        several = SeveralCues.of(merged, self.evidence, cells, sampled, self.asked)
        if calibration.weights(f"{name} several", several._fields) @ several + DETAIL * detail < 0:
            return len(steps)
        weights = calibration.weights(f"{name} threshold", ThresholdCues._fields)
        counts = np.array([len(step.moments) for step in steps])
        return first_real(margins(self.evidence, counts, sampled, weights) + DETAIL * detail)

    def classes(self, count: int | None, detail: float) -> TextureClasses:
        """`count` classes, or those at the cut, with a model of each at every finer size."""
        grid, pyramid = self.grid, self.grid.pyramid
        if count is None:
            chosen = selection.thick(grid, self.noise, self.steps[self.cut(detail)])
        else:
            chosen = selection.counted(grid, self.noise, self.steps, count)
        examples = stages.Examples.of(grid.sample, pyramid, chosen.labels, grid.known)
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


def fit(scene: Scene, recipe: Recipe, cell: int, proposed: int) -> TextureFit:
    """Merge from too many proposals, and start again with more if they were not too many."""
    wanted = scene.wanted
    count = max(round(recipe.proposals * proposed), 2 * wanted + SPARE_PROPOSALS if wanted else 2)
    while True:
        found = TextureFit.of(recipe, scene, cell, count)
        if (
            wanted
            or 2 * count > MAX_DOUBLED
            or len(found.steps[found.cut(0)].moments) <= CROWDED * count
        ):
            return found
        count *= 2


def margins(evidence: Array, counts: Array, sampled: Array, weights: Array) -> Array:
    """How far the evidence (..., n) of merges among so many classes passes the threshold.

    NaN stands for no merge.
    """
    strongest = -np.nanmean(np.sort(-evidence)[..., :STRONGEST], -1, keepdims=True)
    cues = ThresholdCues(1, strongest, np.log(counts), sampled)
    return evidence - sum(weight * cue for weight, cue in zip(weights, cues, strict=True))


def first_real(margins: Array) -> int:
    """The first merge that passes the threshold, or else the one that comes nearest."""
    return int(np.argmax(margins >= min(0, margins.max())))
