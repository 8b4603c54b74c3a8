"""Every notebook runs from top to bottom, draws its figures and warns of nothing."""

from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

FOLDER = Path(__file__).parents[1] / "notebooks"


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_it_runs(path, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # scikit-learn's threads spin when cores are busy
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    assert not outputs(notebook), "clear the outputs before committing"
    nbclient.execute(notebook, cwd=FOLDER, timeout=300)
    assert any("image/png" in output.get("data", {}) for output in outputs(notebook))
    assert not [
        text for output in outputs(notebook) if "Warning" in (text := output.get("text", ""))
    ]
