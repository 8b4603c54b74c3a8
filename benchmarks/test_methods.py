"""Whole methods and their peers, from an array to an array, varying one thing at a time."""

from functools import lru_cache, partial

import pytest

import gpuseg
from benchmarks import inputs
from benchmarks.inputs import N_CLASSES
from benchmarks.segmenters import BASELINE, METHODS, PEERS
from benchmarks.tables import ONE_WORKER, PRAGUE, USUAL, column, square

SIDES = (256, 512, 1024, 4096, 16384)
SIDE = 4096  # of the variations
# Past these a peer takes minutes or tens of gigabytes.
PEER_SIDES = {name: SIDE if name == BASELINE else 1024 for name in PEERS}
PRAGUE_STEP = 5  # every fifth mosaic is timed
VARIATIONS = {
    USUAL: inputs.scene,
    "grey": lambda side: inputs.grey(inputs.scene(side)),
    "8 bands of uint16": lambda side: inputs.many_bands(inputs.scene(side), 8),
    "few boundaries": partial(inputs.scene, boundaries="few"),
    "many boundaries": partial(inputs.scene, boundaries="many"),
}

pytestmark = pytest.mark.usefixtures("warm")


@lru_cache(1)
def image_of(variation, side):
    return VARIATIONS[variation](side)


def segmenter(name, backend):
    if name in METHODS:
        return METHODS[name]._replace(backend=backend)
    if backend != "numpy":
        pytest.skip("this peer runs on the CPU")
    return PEERS[name]


def rounds_for(name):
    """The slow peers run once."""
    return None if name in METHODS or name == BASELINE else 1


@pytest.mark.parametrize(
    ("side", "name"),
    [
        (side, name)
        for side in SIDES
        for name in METHODS | PEERS
        if side <= PEER_SIDES.get(name, side)
    ],
)
def test_size(measure, sized, side, name, backend):
    segment, side = segmenter(name, backend), sized(side)
    work = partial(segment, image_of(USUAL, side), N_CLASSES)
    measure(work, ("sizes", square(side), column(name, backend)), side**2, rounds=rounds_for(name))


@pytest.fixture
def vary(measure, sized, method, backend):
    """Times `work(segment, image)` as one row of the table of variations."""

    def run(row, work, variation=USUAL):
        image = image_of(variation, sized(SIDE))
        place = "variations", row, column(method, backend)
        measure(partial(work, segmenter(method, backend), image), place, sized(SIDE) ** 2)

    return run


def whole(segment, image, **options):
    return segment(image, N_CLASSES, **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("variation", VARIATIONS)
def test_image(vary, variation, method, backend):
    vary(variation, whole, variation)


@pytest.mark.parametrize("method", METHODS)
def test_mask(vary, sized, method, backend):
    vary("with a mask", partial(whole, mask=inputs.disc(sized(SIDE))))


@pytest.mark.parametrize("method", METHODS)
def test_one_worker(vary, monkeypatch, method, backend):
    monkeypatch.setattr(gpuseg.backends.get(backend), "workers", 1)
    vary(ONE_WORKER, whole)


@pytest.mark.parametrize("method", ["hybrid", "mrf-em"])
def test_fit(vary, method, backend):
    vary("`fit` alone", lambda segment, image: segment.fit(image, N_CLASSES))


@pytest.mark.parametrize("method", ["hybrid", "mrf-em"])
def test_predict(vary, sized, method, backend):
    model = segmenter(method, backend).fit(image_of(USUAL, sized(SIDE)), N_CLASSES)
    vary("`predict` alone", lambda _, image: model.predict(image, backend=backend))


@pytest.mark.parametrize("name", METHODS | PEERS)
def test_prague_mosaics(measure, sized, prague, name, backend):
    segment, side = segmenter(name, backend), sized(len(prague[0].image))
    cases = [(case.image[:side, :side], case.n_classes) for case in prague[::PRAGUE_STEP]]

    def work():
        for case in cases:
            segment(*case)

    place = "prague", PRAGUE, column(name, backend)
    measure(work, place, len(cases) * side**2, rounds=rounds_for(name), images=len(cases))
