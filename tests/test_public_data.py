"""Floors on public labelled images, which lie beside the checkout and skip without it."""

import pytest

from benchmarks import accuracy, labelled
from gpuseg import segment


@pytest.mark.parametrize(
    ("method", "name", "measure", "floor"),
    [
        ("hybrid", "prague", "accuracy", 95.5),
        ("hybrid", "outex", "accuracy", 95),
        ("hybrid", "brodatz-mosaics", "accuracy", 70),
        ("hybrid", "steel", "ari", 41),
        ("hybrid", "aerial", "ari", 48),
        ("hybrid", "radar", "ari", 58),
        ("hybrid", "photos", "ari", 49),
        ("hybrid", "land-cover", "ari", 33),
        ("hybrid", "sandstone", "ari", 70),
        ("hybrid", "superalloy", "ari", 22),
        ("hybrid", "lung", "ari", 25),
        ("hybrid", "brain", "ari", 55),
        ("hybrid", "axons", "ari", 22),
        ("crf", "prague", "accuracy", 53),
        ("crf", "outex", "accuracy", 43),
    ],
)
def test_the_defaults_reach_their_floor_over_three_views(shared, method, name, measure, floor):
    [result] = accuracy.evaluate(shared / "data", [name], [method], 3, None)
    assert getattr(result, measure) >= floor


@pytest.mark.parametrize(
    ("method", "name"),
    [
        *(("hybrid", name) for name in ("prague", "outex", *labelled.REAL)),
        ("crf", "prague"),
        ("crf", "outex"),
    ],
)
def test_no_image_collapses_into_one_class(shared, method, name):
    for image, _ in labelled.cases(shared / "data", name):
        assert segment(image, method=method).max() > 1
