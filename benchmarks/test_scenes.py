"""The default method and its peers on real scenes, each mirrored up to size."""

from functools import lru_cache, partial

import numpy as np
import pytest

import gpuseg
from benchmarks import inputs, labelled, tables
from benchmarks.segmenters import BASELINE, METHODS, PEERS, PIXEL_PEER
from gpuseg.metrics import score

SETS = ("prague", "steel", "aerial", "radar", "photos", "sandstone", "superalloy", "lung", "axons")
SEGMENTERS = {
    "hybrid": METHODS["hybrid"],
    BASELINE: PEERS[BASELINE],
    tables.PIXEL_CLASSES: partial(METHODS["hybrid"], scale=1),
    PIXEL_PEER: PEERS[PIXEL_PEER],
}

pytestmark = pytest.mark.usefixtures("warm")


@lru_cache(1)
def scene(data, name, side):
    """The middle image of a set."""
    if data is None or name not in labelled.set_names(data):
        pytest.skip(f"this needs --data=FOLDER, with a folder called {name}")
    cases = list(labelled.cases(data, name))
    return labelled.Case(*(inputs.mirrored(part, side) for part in cases[len(cases) // 2]))


@pytest.mark.parametrize("segmenter", SEGMENTERS)
@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("side", tables.SCENE_SIDES)
def test_scene(measure, request, sized, side, name, segmenter):
    case, found = scene(request.config.option.data, name, sized(side)), []
    segment = partial(SEGMENTERS[segmenter], case.image, case.n_classes)
    place = "scenes", tables.scene_row(name, side), segmenter
    rounds = 1 if segmenter in PEERS and side == max(tables.SCENE_SIDES) else None
    facts = measure(
        lambda: found.append(segment()[::2, ::2]), place, sized(side) ** 2, rounds=rounds
    )
    scores = score(found[0], case.truth[::2, ::2], labelled.UNLABELLED, unlabelled=None)
    facts["outcome"] = f"{len(np.unique(found[0]))} classes, ARI {100 * scores.ari:.0f}"


@pytest.mark.parametrize("bands", tables.BANDS)
@pytest.mark.parametrize("scale", tables.SCALES)
def test_bands(measure, sized, scale, bands):
    image = inputs.many_bands(inputs.scene(sized(2048)), bands)
    place = "bands", tables.scale_row(scale), f"{bands} bands"
    measure(partial(gpuseg.segment, image, scale=scale), place, sized(2048) ** 2)
