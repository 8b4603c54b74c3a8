"""Saving and loading models, and what a model remembers of how its files were read."""

import io
import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from label_files import save_scene

import gpuseg
from gpuseg.model import file as model_file

IMAGE = gpuseg.scenes.mosaic((128, 128), 2)[0]


@pytest.fixture(scope="module")
def model():
    return gpuseg.fit(IMAGE, 2)


@pytest.fixture
def saved(tmp_path, model):
    model.save(tmp_path / "m")
    return tmp_path / "m"


def rewrite(path, header=None, **changes):
    with np.load(path) as archive:
        arrays = dict(archive)
    text = json.dumps(json.loads(arrays["header"].tobytes()) | (header or {}))
    arrays |= {"header": np.frombuffer(text.encode(), np.uint8), **changes}
    with path.open("wb") as file:
        np.savez(file, **{name: array for name, array in arrays.items() if array is not None})


@pytest.mark.parametrize("method", ["hybrid", "mrf-em"])
def test_a_loaded_model_gives_the_same_labels(tmp_path, method):
    model, image = gpuseg.fit(IMAGE * np.uint16(9), 2, method=method), IMAGE[::-1] * np.uint16(9)
    model.save(tmp_path / "m.v1")
    loaded = gpuseg.Model.load(tmp_path / "m.v1")
    np.testing.assert_array_equal(loaded.predict(image), model.predict(image))
    assert (loaded.method, loaded.dtype, loaded.scale) == (method, np.uint16, model.scale)
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "m.v1").read_bytes()


def test_saving_spares_images_and_on_request_any_file(tmp_path, saved, model):
    with pytest.raises(FileExistsError):
        model.save(saved, overwrite=False)
    with pytest.raises(ValueError, match="is an image"):
        model.save(save_scene(tmp_path / "in.tif", IMAGE))


def test_by_default_saving_replaces_only_a_model(tmp_path, saved, model):
    model.save(saved)
    (tmp_path / "notes.csv").write_text("a,b"), np.savez(tmp_path / "arrays.npz", a=np.ones(3))
    for path in (tmp_path / "notes.csv", tmp_path / "arrays.npz"):
        before = path.read_bytes()
        with pytest.raises(FileExistsError, match=r"not a model.*overwrite=True"):
            model.save(path)
        assert path.read_bytes() == before
        model.save(path, overwrite=True)
        assert path.read_bytes() == saved.read_bytes()


def test_a_truncated_file_is_refused(saved):
    content = saved.read_bytes()
    for length in np.linspace(0, len(content) - 1, 40).astype(int):
        saved.write_bytes(content[:length])
        with pytest.raises(ValueError, match="not a gpuseg model"):
            gpuseg.Model.load(saved)


def test_a_changed_byte_is_refused_or_harmless(saved):
    content, rng, refused = saved.read_bytes(), np.random.default_rng(0), 0
    for place in rng.integers(len(content), size=200):
        saved.write_bytes(content[:place] + bytes([content[place] ^ 0x41]) + content[place + 1 :])
        try:
            gpuseg.Model.load(saved).save(saved)
        except ValueError:
            refused += 1
        else:
            assert saved.read_bytes() == content
    assert refused > 100


def test_other_files_are_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", a=np.ones(3))
    (tmp_path / "pickled").write_bytes(pickle.dumps({"a": 1}))
    save_scene(tmp_path / "image.tif", IMAGE)
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="is not a gpuseg model"):
            gpuseg.Model.load(path)
    with pytest.raises(FileNotFoundError):
        gpuseg.Model.load(tmp_path / "missing")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"header": {"version": 4}}, "version 4.*upgrade"),
        ({"header": {"band_names": ["one"]}}, "impossible"),
        ({"header": {"empty_bands": [9]}}, "impossible"),
        ({"header": {"pixel_size": -1}}, "impossible"),
        ({"prototypes": np.zeros((2, 2))}, "wrong shape"),
        ({"header": {"method": "os"}}, "unknown"),
        ({"header": {"dtype": "O"}}, "no image holds"),
        ({"header": {"reading": {"mask": "a.tif"}}}, "reading options"),
        ({"header": {"reading": {"bands": 3}}}, "damaged"),
        ({"low": None}, "low is missing"),
        ({"low": np.full(3, np.nan)}, "out of range"),
        ({"low": np.full(3, 1e9)}, "impossible"),
        ({"low": np.array([{}, {}, {}])}, "pickle"),
    ],
)
def test_contents_are_checked(saved, changes, message):
    rewrite(saved, **changes)
    with pytest.raises(ValueError, match=message):
        gpuseg.Model.load(saved)


def test_absurd_sizes_are_refused_before_they_are_allocated(saved, monkeypatch):
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("huge.npy", header.getvalue() + bytes(1 << 20))
    with pytest.raises(ValueError, match="shorter than its shape"):
        gpuseg.Model.load(saved)
    monkeypatch.setattr(model_file, "MAX_BYTES", 1 << 20)
    with pytest.raises(ValueError, match="too large"):
        gpuseg.Model.load(saved)


def test_models_need_no_rasterio(saved):
    script = "import sys, gpuseg; gpuseg.Model.load(sys.argv[1]).save(sys.argv[1])"
    subprocess.run(
        [sys.executable, "-c", f"{script}; assert 'rasterio' not in sys.modules", saved],
        env=os.environ | {"PYTHONPATH": str(Path(gpuseg.__file__).parents[1])},
        check=True,
    )


def test_a_model_reads_a_path_as_it_was_fitted(tmp_path):
    scene = save_scene(tmp_path / "in.tif", IMAGE)
    opened = gpuseg.open(scene, bands=[3, 1], log=True)
    gpuseg.fit(opened, 2, mask=np.ones((128, 128), bool)).save(tmp_path / "m")
    model = gpuseg.Model.load(tmp_path / "m")
    assert model.reading == {"bands": [3, 1], "log": True}
    np.testing.assert_array_equal(model.predict(scene), model.predict(opened))
    with pytest.raises(ValueError, match="fitted with log"):
        model.predict(gpuseg.open(scene, bands=[3, 1]))
    with pytest.warns(UserWarning, match=r"fitted with bands \[3, 1\]"):
        model.stream(gpuseg.open(scene, bands=[1, 3], log=True))
    with pytest.raises(ValueError, match="some without"):
        gpuseg.fit([opened, gpuseg.open(scene, bands=[3, 1])])
