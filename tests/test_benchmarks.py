"""The benchmark commands at tiny sizes: what they write, never how fast anything is."""

import importlib.util
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import gpuseg
from benchmarks import accuracy, goals, inputs, labelled, markdown, operations, tables
from benchmarks.machine import ROOT
from benchmarks.segmenters import BASELINE, METHODS, OURS, PEERS, PIXEL_PEER
from gpuseg import scenes

PAGES = ("speed.md", "accuracy.md")
BLOCK = re.compile(r"(<!-- ([\w-]+) -->\n)(.*?)(<!-- /\2 -->)", re.DOTALL)


@pytest.fixture
def data(tmp_path):
    """A data folder with one image of two flat colours, whose truth has an unlabelled strip."""
    truth = scenes.regions((64, 64), 2, 2) - 1
    image = np.array([[200, 40, 40], [40, 40, 200]], np.uint8)[truth]
    truth[:3] = labelled.UNLABELLED
    folder = tmp_path / "data" / "prague"
    folder.mkdir(parents=True)
    Image.fromarray(image).save(folder / "flat.png")
    Image.fromarray(truth).save(folder / "flat_gt.png")
    return folder.parent


def test_the_report_fills_both_pages_and_keeps_their_prose(tmp_path, data):
    emptied = {page: BLOCK.sub(r"\1\4", (ROOT / "docs" / page).read_text()) for page in PAGES}
    for page, text in emptied.items():
        (tmp_path / page).write_text(text)
    options = "--data", data, "--docs", tmp_path, "--results", tmp_path, "--sets", "prague"
    command = [sys.executable, "-m", "benchmarks.report", "--shrink=1000", *options]
    # scikit-learn's threads spin for seconds when other tests hold the cores.
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "GPUSEG_BACKEND": "numpy"}
    environment["PYTEST_XDIST_WORKER"] = ""  # pytest-benchmark times nothing in an xdist worker
    subprocess.run(command, cwd=ROOT, env=environment, check=True)

    written = {page: (tmp_path / page).read_text() for page in PAGES}
    assert {page: BLOCK.sub(r"\1\4", text) for page, text in written.items()} == emptied
    speed, scores = ({m[2]: m[3] for m in BLOCK.finditer(text)} for text in written.values())
    assert [name for name, block in speed.items() if not block] == ["gpu"]
    assert "1/1000 of the sides" in speed["machine"] and np.__version__ in speed["machine"]
    assert all(f"| {name} |" in speed["sizes"] for name in METHODS | PEERS)
    assert "| `quantise.mixed` | hybrid `predict` | 1 |" in speed["operations"]
    assert "| prague | 100.0 / 100.0 / 100.0 |" in scores["methods"]
    assert all(f"| {name} |" in scores["methods"] + scores["peers"] for name in OURS | PEERS)
    with Image.open(tmp_path / "accuracy-speed.png") as plot:
        assert plot.size == (640, 380)


def test_every_goal_is_judged_from_the_suites_rows():
    def case(row, column, seconds, pixels=1, megabytes=500):
        return tables.Timing("", row, column, pixels, seconds, megabytes * 10**6)

    rows = (
        *(tables.scene_row("a", side) for side in tables.SCENE_SIDES),
        *map(tables.square, (512, 4096, 16384)),
    )
    cases = [case(row, name, 1) for row in (*rows, tables.USUAL) for name in METHODS]
    cases += [case(row, BASELINE, 4) for row in rows]
    cases += [case(tables.ONE_WORKER, "hybrid", 2), *(case(row, "", 0.4) for row in tables.STARTS)]
    cases += [case(tables.file_row(side), "", side / 10_000) for side in tables.FILE_SIDES]
    cases += [case(rows[1], tables.PIXEL_CLASSES, 1), case(rows[1], PIXEL_PEER, 20)]
    cases += [
        case(tables.scale_row(x), f"{n} bands", n) for x in tables.SCALES for n in tables.BANDS
    ]
    summary = goals.summary(cases)
    assert "not run" not in summary
    assert "worst scene, 4096 x 4096 | 4.00 | ≥ 9 | ≥ 15 | **floor missed** |" in summary
    assert "worst scene, 512 x 512 | 4.00 | ≥ 1.5 | ≥ 3 | met |" in summary
    assert "`import gpuseg`: seconds | 0.400 | - | ≤ 0.3 | target missed |" in summary
    assert goals.summary([]).count("not run") == len(goals.SPEED + goals.GROWTH)


def test_every_launcher_has_an_operation_in_the_suite():
    groups = {name.split(".")[0] for name in operations.names()}
    assert groups == {path.stem for path in (ROOT / "kernels").glob("*.cu")}


def test_a_generated_file_holds_the_scene(tmp_path):
    inputs.write_geotiff(tmp_path / "scene.tif", 600, "deflate")
    with gpuseg.open(tmp_path / "scene.tif") as image:
        assert np.array_equal(image, inputs.scene(600))


def test_scores_agree_with_the_reference_scorer(shared):
    spec = importlib.util.spec_from_file_location("reference", shared / "score.py")
    spec.loader.exec_module(reference := importlib.util.module_from_spec(spec))
    [ours] = accuracy.evaluate(shared / "data", ["radar"], ["crf"], 1, None)
    theirs = reference.evaluate(METHODS["crf"], shared / "data", "radar")
    assert (ours.accuracy, ours.cs, ours.ari, ours.surplus) == pytest.approx(theirs[:4])


def test_a_folder_with_no_sets_is_refused(tmp_path):
    with pytest.raises(ValueError, match="has no folder of images"):
        labelled.set_names(tmp_path)


def test_a_page_without_its_markers_is_left_alone(tmp_path):
    (page := tmp_path / "page.md").write_text("<!-- a -->\n<!-- /a -->\n")
    with pytest.raises(ValueError, match="<!-- b -->"):
        markdown.rewrite(page, {"a": "new", "b": "new"})
    assert "new" not in page.read_text()
