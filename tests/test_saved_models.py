"""Models saved by a release open in every later one. Never rewrite the files in saved/."""

from pathlib import Path

import numpy as np
import pytest

import gpuseg

SAVED = Path(__file__).parent / "saved"


@pytest.mark.unchecked
@pytest.mark.parametrize("method", ["hybrid", "mrf-em"])
def test_a_version_1_model_gives_the_labels_it_gave_when_saved(backend, method):
    model = gpuseg.Model.load(SAVED / f"{method}-v1.model")
    with np.load(SAVED / "scene-v1.npz") as scene:
        labels = model.predict(scene["image"], mask=scene["valid"], backend=backend.name)
        np.testing.assert_array_equal(labels, scene[method])
    assert (model.method, model.n_classes) == (method, labels.max())
