"""Rare colours far from all others, such as a thin river's, which cells are too large to keep."""

from collections.abc import Iterator
from math import prod

import numpy as np

from gpuseg.base.morphology import dilated, pieces
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.methods.hybrid.scene import Scene
from gpuseg.methods.hybrid.surround import Surround

PIXELS = 1 << 15  # that are looked at
PLANES, BIN = 3, 32  # colours are counted in bins of so many levels, along the first few planes
STRAY = 2  # a bin with no more pixels than this is empty
MIN_PIXELS, MAX_SHARE = 40, 0.02  # a commoner colour is a texture's, or fills cells of its own
MIN_COHERENCE = 0.6  # of such a pixel's neighbours have its colour too, unlike those of a speck


def find(scene: Scene) -> Iterator[Surround]:
    """Boxes, each round a group of colours that two empty bins part from the rest."""
    places, planes = scene.places(PIXELS, np.random.default_rng(scene.seed)), scene.pyramid.at(1)
    colours = scene.read(planes[:PLANES], places).astype(np.int16)
    steps = colours.T // BIN
    steps -= steps.min(1, keepdims=True)
    bins, shape = steps[0].astype(np.intp), (steps.max(1) + 1).tolist()
    for step, length in zip(steps[1:], shape[1:], strict=True):
        bins = bins * length + step
    occupied = np.bincount(bins, minlength=prod(shape)).reshape(shape) > STRAY
    groups = pieces(dilated(occupied, 1)).take(bins)
    sizes = np.bincount(groups)[1:]
    for group in 1 + np.flatnonzero((sizes >= MIN_PIXELS) & (sizes <= MAX_SHARE * len(bins))):
        own, box = groups == group, np.tile(np.array([[0], [TOP_LEVEL]], np.int16), len(planes))
        low, high = colours[own].min(0) - BIN // 2, colours[own].max(0) + BIN // 2
        beside = scene.read(planes[:PLANES], scene.moved(places[own], 1))
        if ((beside >= low) & (beside <= high)).all(2).mean() >= MIN_COHERENCE:
            box[:, :PLANES] = np.clip([low, high], 0, TOP_LEVEL)
            yield Surround(box[0], box[1], 0)
