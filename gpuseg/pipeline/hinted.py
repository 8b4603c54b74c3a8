"""Fit classes to strokes, reading only round them."""

from collections.abc import Sequence

import numpy as np

from gpuseg.base.operands.gaussians import with_ones
from gpuseg.base.sources import Source
from gpuseg.base.strokes import InvalidClassError, Strokes
from gpuseg.base.windows import Window
from gpuseg.methods import class_models, planes
from gpuseg.methods.base import Request
from gpuseg.methods.hints import HintsClassifier
from gpuseg.pipeline.sample import ImageSampler
from gpuseg.pipeline.tiles import Labeller

SIDE = 64


def fit(sources: Sequence[Source], strokes: Sequence[Strokes | None], request: Request) -> Labeller:
    """Learn classes 1..K from each image's strokes, if it has any."""
    backend = request.backend
    sampler = ImageSampler(sources, request.seed, backend)
    mixing, colours, classes = planes.fit_mixing(sampler.colours, 8, 1), [], []
    count = max(int(one.classes.max(initial=0)) for one in strokes if one is not None)
    for source, one in zip(sources, strokes, strict=True):
        if one is None:
            continue
        corners = np.column_stack([one.rows, one.columns]) // SIDE * SIDE
        for top, left in np.unique(corners, axis=0).tolist():
            window = Window(top, left, top + 1, left + 1).grown(0, SIDE, source.shape[:2])
            pixels, inside = source.read_many([window])[0], (corners == (top, left)).all(1)
            tile = planes.as_planes(sampler.value_map.apply(pixels, 1, backend), mixing, backend)
            y, x = one.rows[inside] - top, one.columns[inside] - left
            usable = pixels.usable()[y, x]
            colours.append(backend.download(tile.levels)[:, y[usable], x[usable]])
            classes.append(one.classes[inside][usable])
    x, known = with_ones(np.hstack(colours)).astype(float), np.hstack(classes)
    if len(lost := np.setdiff1d(np.arange(1, count + 1), known)):
        raise InvalidClassError(lost.tolist())
    moments = np.array([x[:, known == k + 1] @ x[:, known == k + 1].T for k in range(count)])
    _, mean, covariance = class_models.estimate(moments, 20, 4.0)
    classifier = HintsClassifier(mixing, class_models.gaussians(mean, covariance, 16))
    return Labeller(classifier, sampler.value_map)
