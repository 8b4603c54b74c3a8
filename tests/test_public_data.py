"""Floors on public labelled images, which lie beside the checkout and skip without it."""

import numpy as np
import pytest

import gpuseg
from gpuseg.io import open_labels

UNLABELLED = 255


def scores(folder, method):
    found = []
    for truth in sorted(folder.glob("*_gt.png")):
        image = next(folder.glob(truth.name.replace("_gt.png", ".*")))
        with open_labels(truth) as known:
            labels = gpuseg.segment(image, method=method)
            found.append(gpuseg.metrics.score(labels, known, ignore=UNLABELLED))
    assert found
    return found


@pytest.mark.parametrize(
    ("method", "name", "measure", "floor"),
    [
        ("hybrid", "prague", "accuracy", 0.945),
        ("hybrid", "outex", "accuracy", 0.87),
        ("hybrid", "steel", "ari", 0.34),
        ("hybrid", "aerial", "ari", 0.41),
        ("hybrid", "radar", "ari", 0.53),
        ("hybrid", "photos", "ari", 0.41),
        ("crf", "prague", "accuracy", 0.53),
        ("crf", "outex", "accuracy", 0.43),
    ],
)
def test_the_defaults_reach_their_floor_and_collapse_no_image(shared, method, name, measure, floor):
    found = scores(shared / "data" / name, method)
    assert np.mean([getattr(one, measure) for one in found]) >= floor
    assert min(one.n_found for one in found) > 1
