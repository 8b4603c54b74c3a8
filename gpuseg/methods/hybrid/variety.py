"""Choose a few of a survey's patches that stand for them all, the rare kinds included."""

from collections.abc import Iterator

import numpy as np

from gpuseg.base.patches import Place
from gpuseg.methods import holes
from gpuseg.methods.hybrid.cells import CellGrid

UNLIKE = 3  # one patch in so many is the least like those before it, and the others are random
FULL = 0.5  # patches with a smaller share of the most known cells come last


def ranked(survey: CellGrid, rng: np.random.Generator) -> Iterator[Place]:
    """The places of the patches that have a known cell, such that any first few are varied."""
    backend, places, known = survey.pyramid.backend, survey.sample.places, survey.known
    weighed = survey.features * backend.upload(known)
    sums = backend.download(holes.blocks(weighed, survey.period).sum((3, 4), np.int32))
    counts = holes.blocks(known[None], survey.period).sum((2, 3, 4)).ravel()[: len(places)]
    order = rng.permutation(np.flatnonzero(counts))
    full = order[counts[order] >= FULL * counts.max()]
    means = sums.reshape(-1, len(weighed))[full] / counts[full, None]
    means /= means.std(0) + 1
    distances = np.full(len(full), np.inf)  # to the nearest so far, or -1 once taken
    for turn in range(1, len(full) + 1):
        chosen = (distances >= 0 if turn % UNLIKE else distances).argmax()
        yield places[full[chosen]]
        np.minimum(distances, np.square(means - means[chosen]).sum(1), out=distances)
        distances[chosen] = -1
    yield from (places[index] for index in order if counts[index] < FULL * counts.max())
