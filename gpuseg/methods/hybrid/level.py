"""At which level an image's classes are: its pixels, small cells or large ones."""

from math import log2
from typing import NamedTuple

import numpy as np

from gpuseg.base.limits import MAX_CLASSES
from gpuseg.methods import scale
from gpuseg.methods.hybrid import calibration
from gpuseg.methods.hybrid.features import CELL
from gpuseg.methods.hybrid.level_cues import LevelCues
from gpuseg.methods.hybrid.scene import Scene
from gpuseg.methods.hybrid.texture_fit import LARGE_CELLS, SMALL_CELLS, Recipe

DRAWING_PIXELS = 2048  # that are looked at
FLAT = 0.8  # of those in a drawing have the very colour of the pixel 2 further on


class Level(NamedTuple):
    recipe: Recipe | None  # None for pixel classes
    cell: int

    @property
    def name(self) -> str:
        return self.recipe.name if self.recipe else "pixels"


PIXELS = Level(None, 1)


def levels(scene: Scene) -> list[Level]:
    """The three that a scene may have."""
    small = max(scale.SMALLEST_CELL, scene.scale // 2)
    return [PIXELS, Level(SMALL_CELLS, small), Level(LARGE_CELLS, scene.scale)]


def choose(scene: Scene, cues: LevelCues) -> Level:
    """The likeliest level, or the one that a scale of 2 or more which was asked for stands for."""
    if scene.asked:
        cell = 1 << round(log2(scene.asked))
        return Level(LARGE_CELLS if cell >= min(CELL, scene.scale) else SMALL_CELLS, cell)
    offered, table = levels(scene), calibration.table()
    odds = [calibration.weigh(table, f"{one.name} level", cues) for one in offered[1:]]
    return offered[np.argmax([0, *odds])]


def is_drawing(scene: Scene) -> bool:
    """Whether it has a few exact colours, in areas rather than in patterns."""
    places = scene.places(DRAWING_PIXELS, np.random.default_rng(scene.seed))
    own, beside = (scene.read(scene.pyramid.at(1), x) for x in (places, scene.moved(places, 2)))
    return (own == beside).all(2).mean() > FLAT and len(np.unique(own, axis=0)) <= MAX_CLASSES
