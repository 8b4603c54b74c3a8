"""Fit to hints, under the hints' own numbers."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuseg.base.band_names import names_of
from gpuseg.base.notices import ImageNotice
from gpuseg.base.sources import Source
from gpuseg.base.strokes import InvalidClassError
from gpuseg.base.windows import Window
from gpuseg.io.hints import Hints
from gpuseg.methods.base import Request
from gpuseg.pipeline import adaptors
from gpuseg.pipeline.tiles import Labeller

LOOKS = 16  # pixels of an image, at which the bands that hide a class are looked for


def fit(sources: Sequence[Source], hints: Hints, request: Request) -> Labeller:
    """A class on invalid pixels only is an error, unless it is one among a vector file's many."""
    from gpuseg.pipeline import hinted

    try:
        labeller = hinted.fit(sources, hints.strokes, request)
    except InvalidClassError as error:
        numbers = [hints.numbers[index - 1] for index in error.classes]
        titles = ", ".join(repr(hints.names.get(number, number)) for number in numbers)
        problem = f"the hints of class {titles} lie only on pixels that are masked or have no value"
        bands = ", ".join(map(repr, _hiding_bands(sources, hints, error.classes)))
        advice = "mark it elsewhere" + f", or leave out band {bands}" * bool(bands)
        if not hints.from_shapes or len(hints.numbers) - len(numbers) < 2:
            raise ValueError(f"{problem}: {advice}") from None
        warnings.warn(f"{problem}, so there is no such class: {advice}", ImageNotice, stacklevel=4)
        return fit(sources, hints.without(error.classes), request)
    return replace(labeller, classifier=adaptors.renumbered(labeller.classifier, hints.numbers))


def _hiding_bands(sources: Sequence[Source], hints: Hints, classes: Sequence[int]) -> list[str]:
    """The bands that lack values under these classes, where others have them."""
    found: dict[str, None] = {}
    for source, strokes in zip(sources, hints.strokes, strict=True):
        if strokes is None or not source.may_miss_values:
            continue
        places = np.column_stack(strokes[:2])[np.isin(strokes.classes, classes)]
        some = places[:: 1 + len(places) // LOOKS].tolist()
        windows = [Window(y, x, y + 1, x + 1) for y, x in some]
        for flags in (part[0, 0] for part in source.missing(windows) if not part.all()):
            found |= dict.fromkeys(names_of(source)[band] for band in np.flatnonzero(flags))
    return list(found)
