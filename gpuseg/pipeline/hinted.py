"""Fit classes to strokes, from patches round them and a bounded sample of the rest."""

from collections.abc import Sequence
from math import log2

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.linear import MAX_PLANES
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.strokes import Strokes
from gpuseg.base.threads import serial_blas
from gpuseg.methods import k_means, planes, scale
from gpuseg.methods.base import Request
from gpuseg.methods.hints import fit as method
from gpuseg.methods.hybrid.texture_classes import SCALES
from gpuseg.pipeline import examples
from gpuseg.pipeline.examples import Examples
from gpuseg.pipeline.hinted_sample import HintedSample
from gpuseg.pipeline.sample import ImageSampler
from gpuseg.pipeline.tiles import Labeller
from gpuseg.pipeline.value_map import ValueMap

PATCHES = 256  # round the strokes, at the usual scale; larger ones are fewer


def fit(sources: Sequence[Source], strokes: Sequence[Strokes | None], request: Request) -> Labeller:
    """Learn the classes 1..K from each image's strokes, if it has any. K is at least 2."""
    with serial_blas():
        sampler = ImageSampler(sources, request.seed, request.backend)
        chosen = _scale(sampler, request)
        blocks = PATCHES * scale.USUAL_CELL // max(chosen, scale.USUAL_CELL)
        labelled = examples.choose(sources, strokes, blocks, request.seed)
        mixing = _mixing(sampler, labelled)
        parts = HintedSample(sampler, labelled, mixing, chosen, np.random.default_rng(request.seed))
        return Labeller(method.fit(parts, mixing, chosen, request), sampler.value_map)


def _scale(sampler: ImageSampler, request: Request) -> int:
    """Small images need no small cells, as the pixels have a say anyway."""
    if request.scale is None:
        return max(scale.USUAL_CELL, scale.of_image(sampler, request.backend))
    return min(max(SCALES), 1 << round(log2(request.scale)))


def _mixing(sampler: ImageSampler, labelled: Examples) -> Array:
    """Planes that keep the colours of the strokes apart, however rare they are in the images."""
    plain = ValueMap(sampler.value_map.low, sampler.value_map.high)
    levels = plain.apply(Pixels(labelled.values[None], None), 1, sampler.backend).levels
    drawn, classes = sampler.backend.download(levels[:, 0]).T, labelled.classes
    sizes = np.bincount(classes)
    means = k_means.sums(classes, drawn, 1 / sizes[classes], len(sizes))
    others = np.vstack([drawn, sampler.colours.T])
    colours = np.vstack([others, means.repeat(1 + len(others) // len(means), 0)]).T
    return planes.fit_mixing(colours, MAX_PLANES, 1)
