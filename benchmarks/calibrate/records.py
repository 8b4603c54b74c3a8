"""What the fit could choose on one image, the cues it would go by, and how good each choice is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.calibrate.training import Example
from benchmarks.labelled import UNLABELLED
from gpuseg import backends
from gpuseg.base.arrays import Array
from gpuseg.base.sources import ArraySource, Pixels
from gpuseg.methods import k_means
from gpuseg.methods.base import Request
from gpuseg.methods.hybrid import (
    Hybrid,
    level,
    level_cues,
    patchwork,
    pixel_fit,
    pixel_sample,
    texture_fit,
)
from gpuseg.methods.hybrid.classifier import HybridClassifier
from gpuseg.methods.hybrid.features import CELL
from gpuseg.methods.hybrid.level_cues import LevelCues
from gpuseg.methods.hybrid.merges import Step
from gpuseg.methods.hybrid.patchwork import PatchworkCues
from gpuseg.methods.hybrid.pixel_classes import PixelClasses
from gpuseg.methods.hybrid.scene import Scene
from gpuseg.methods.hybrid.stopping import History
from gpuseg.methods.hybrid.texture_classes import TextureClasses
from gpuseg.methods.hybrid.texture_fit import TextureFit
from gpuseg.pipeline.sample import ImageSampler, collage

SCORED = 8000  # pixels of an image
CENTRES = 12  # are tried at least, and otherwise as many as the fit tries


class Choices(NamedTuple):
    """The counts of one level. A quality is a pair, as `_Scorer.quality` gives it."""

    cues: Array | History  # (n, d) for each candidate of pixel classes, or the merges of cells
    qualities: Array  # (n, 2), or (n + 1, 2) for the labellings of cells
    gain: Array  # of the finished labels over the quality of the present choice
    patchworks: Sequence[PatchworkCues] = ()  # for each labelling of cells


class Record(NamedTuple):
    set: str
    published: bool
    weight: float
    cues: LevelCues
    levels: list[list[Choices]]  # in the order of `level.levels`, and for cells of `stopping.KINDS`

    @property
    def best(self) -> list[float]:
        """The highest adjusted Rand index at each level."""
        return [max(x.qualities[:, 0].max() + x.gain[0] for x in kinds) for kinds in self.levels]


def scene_of(image: Array, seed: int) -> Scene:
    """The fit's view of an image, on NumPy."""
    backend = backends.get("numpy")
    return Scene.of(
        ImageSampler([ArraySource(image)], seed, backend), Request(None, None, seed, backend)
    )


def record(example: Example) -> Record | None:
    """Fit an image at every level, unless its levels would not share their patches."""
    scene = scene_of(example.case.image, example.seed)
    if scene.first.side and scene.scale != CELL:
        return None
    scorer, cues = _Scorer(scene, example.case.truth), level_cues.measure(scene)
    levels = [
        _textures(scene, cues, one, scorer) if one.recipe else [_pixels(scene, scorer)]
        for one in level.levels(scene)
    ]
    return Record(*example[:3], cues, levels)


class _Scorer:
    """Scores labellings at some pixels, with the surround's classes beside theirs."""

    def __init__(self, scene: Scene, truth: Array) -> None:
        self.sample = sample = scene.drawn(CELL)
        if sample.side:
            pitch = sample.side + 2 * sample.margin
            patches = [Pixels(truth[*one.window.slices, None], None) for one in sample.places]
            laid = collage(patches, pitch, sample.tile.levels.shape[2] // pitch)
            truth = sample.inner(np.where(laid.usable(), laid.values[:, :, 0], UNLABELLED), 1)
        known = np.argwhere(truth != UNLABELLED)
        self.at = tuple(np.random.default_rng(0).choice(known, SCORED).T)
        self.scene = scene
        self.truth, self.surround = truth[self.at].astype(np.intp), np.zeros(SCORED, np.intp)
        for number, one in reversed(list(enumerate(scene.surrounds, 256))):
            self.surround[self.pixels(one.pixels(sample.tile, scene.backend))] = number

    def pixels(self, values: Array) -> Array:
        return self.sample.inner(values, 1)[..., *self.at]

    def cells(self, labels: Array, cell: int) -> Array:
        return labels[self.at[0] // cell, self.at[1] // cell]

    def table(self, labels: Array) -> Array:
        """Counts (labels, true classes)."""
        width, labels = self.truth.max() + 1, np.maximum(labels, self.surround)
        counts = np.bincount(labels * width + self.truth, minlength=(labels.max() + 1) * width)
        return counts.reshape(-1, width).astype(float)

    def quality(self, labels: Array) -> Array:
        """The adjusted Rand index, and the mean IoU once each class joins its commonest true one.

        The second counts small classes, and forgives a split, which a user can merge.
        """
        table = self.table(labels)
        table = table[table.any(1)][:, table.any(0)]
        true = table.sum(0)
        both, a, b, every = (np.sum(n * (n - 1)) for n in (table, true, table.sum(1), SCORED))
        room = (a + b) / 2 - a * b / every
        merged = np.eye(len(true))[table.argmax(1)].T @ table
        overlaps = merged.diagonal() / (true + merged.sum(1) - merged.diagonal())
        return np.array([(both - a * b / every) / room if room > 1e-6 else 1, overlaps.mean()])

    def finished(self, classes: PixelClasses | TextureClasses) -> Array:
        scene = self.scene
        classifier = HybridClassifier(scene.mixing, tuple(scene.surrounds), classes)
        tile = scene.drawn(max(CELL, classes.cell)).tile
        return self.quality(self.pixels(classifier.label(tile, scene.backend)))


def _pixels(scene: Scene, scorer: _Scorer) -> Choices:
    sample, backend = pixel_sample.draw(scene), scene.backend
    tried, chosen = pixel_fit.search(sample, 0)
    best, found = tried[chosen], [tried[chosen]]
    if sample.passes and not sample.white_noise:
        groups = zip(range(max(len(tried), CENTRES)), pixel_fit.candidates(sample), strict=False)
        found = [one for _, group in groups for one in group]
    classes, tile = sample.classes(best.centres), scene.cells(CELL)[0].sample.tile
    points = scorer.pixels(classes.described(tile, scene.mixing, backend)).T.astype(np.float32)
    *qualities, present = (
        scorer.quality(numbers[k_means.nearest_centres(points, centres)])
        for centres, numbers in (one.centres for one in (*found, best))
    )
    gain = scorer.finished(classes) - present
    return Choices(np.array([one.cues for one in found]), np.array(qualities), gain)


def _textures(scene: Scene, cues: LevelCues, chosen: level.Level, scorer: _Scorer) -> list[Choices]:
    assert chosen.recipe
    steady = texture_fit.steady(scene, cues, chosen.recipe, chosen.cell, Hybrid.proposals)

    def quality(step: Step) -> Array:
        return scorer.quality(scorer.cells(step.labels, chosen.cell))

    def choices(merged: TextureFit) -> Choices:
        many = sum(len(step.sizes) > texture_fit.REDONE for step in merged.steps)
        patchworks = [patchwork.cues(merged, step) for step in range(many, len(merged.steps))]
        qualities = np.array(list(map(quality, merged.steps)))
        return Choices(merged.history, qualities, gain, patchworks[:1] * many + patchworks)

    drifting = steady.as_drifting(None)
    present = drifting if texture_fit.drifts(steady) else steady
    gain = scorer.finished(present.classes(None, 0)) - quality(present.steps[present.cut(0)])
    return [choices(steady), choices(drifting)]
