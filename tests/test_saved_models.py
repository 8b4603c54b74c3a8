"""Models saved by a release open in every later one. Never rewrite the files in saved/."""

from pathlib import Path

import numpy as np
import pytest
from made_files import save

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


@pytest.mark.unchecked
@pytest.mark.parametrize("kind", ["pixels", "small-cells", "large-cells", "hints", "mrf-em"])
def test_a_version_2_model_gives_the_labels_it_gave_when_saved(backend, kind):
    model = gpuseg.Model.load(SAVED / f"{kind}-v2.model")
    with np.load(SAVED / "scene-v2.npz") as scene:
        labels = model.predict(scene["image"], mask=scene["valid"], backend=backend.name)
        np.testing.assert_array_equal(labels, scene[kind])
    assert model.names == {1: "first"}


@pytest.mark.unchecked
def test_a_version_3_model_gives_the_labels_it_gave_when_saved(backend):
    model = gpuseg.Model.load(SAVED / "clutter-v3.model")
    assert model.labeller.classifier.classes.clutter
    with np.load(SAVED / "scene-v3.npz") as scene:
        labels = model.predict(scene["image"], backend=backend.name)
        np.testing.assert_array_equal(labels, scene["clutter"])


@pytest.fixture
def hybrid():
    with np.load(SAVED / "scene-v1.npz") as scene:
        return gpuseg.Model.load(SAVED / "hybrid-v1.model"), dict(scene)


def test_a_version_1_model_reads_stored_values_also_after_it_is_saved_again(tmp_path, hybrid):
    model, scene = hybrid
    model.save(tmp_path / "again")
    bands = np.atleast_3d(scene["image"]).shape[2]
    path = save(tmp_path / "a.tif", scene["image"], lambda d: setattr(d, "scales", [1e-4] * bands))
    for each in (model, gpuseg.Model.load(tmp_path / "again")):
        for image in (path, gpuseg.open(path)):
            np.testing.assert_array_equal(each.predict(image, mask=scene["valid"]), scene["hybrid"])


@pytest.mark.parametrize("gain", [1 / 255, 257])
def test_a_version_1_model_refuses_other_units(hybrid, gain):
    model, scene = hybrid
    with pytest.raises(ValueError, match="unlike every class"):
        model.predict(scene["image"] * float(gain))


def test_an_earlier_versions_arrays_are_migrated(monkeypatch, tmp_path, hybrid):
    versions, kind = [], type(hybrid[0].labeller.classifier)
    migrated = kind.migrated
    monkeypatch.setattr(kind, "migrated", lambda a, v: versions.append(v) or migrated(a, v))
    gpuseg.Model.load(SAVED / "hybrid-v1.model").save(tmp_path / "again")
    gpuseg.Model.load(tmp_path / "again")
    assert versions == [1]
