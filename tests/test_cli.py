"""The command line, on one image and on batches."""

import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import rasterio
from label_files import UTM, contents, dataset, read_features, read_labels, read_table, save_scene

import gpuseg
from gpuseg.cli import main, resume, side_by_side

IMAGE, TRUTH = gpuseg.scenes.mosaic((128, 160), 2)


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command in a folder that holds in.tif, and returns its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    save_scene("in.tif", IMAGE, **UTM)

    def run(command):
        try:
            status = main(command.split())
        except SystemExit as ending:
            status = ending.code
        return status, *capfd.readouterr()

    return run


@pytest.fixture
def folder(run):
    Path("images").mkdir()
    for name, image in (("a.tif", IMAGE), ("c.ome.tif", IMAGE[:, ::-1])):
        save_scene(f"images/{name}", image)
    Path("images/notes.txt").touch(), Path("images/._a.tif").touch()
    return Path("images")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        (
            "-k 3 --seed 7 --scale 4 --tile 64 --backend numpy",
            {"n_classes": 3, "rng": 7, "scale": 4},
        ),
        ("--method crf --seed 7", {"method": "crf", "rng": 7}),
        (
            "--method crf --set merge=false --set random-voters=0 --set features=mean",
            {"method": gpuseg.Crf(merge=False, random_voters=0, features="mean")},
        ),
        ("--method mrf-em -k 2", {"method": "mrf-em", "n_classes": 2}),
    ],
)
def test_labels_equal_pythons(run, flags, options):
    status, out, err = run(f"segment in.tif -o out.tif {flags}")
    assert (status, err) == (0, "") and out.startswith("in.tif -> out.tif")
    np.testing.assert_array_equal(read_labels(Path("out.tif")), gpuseg.segment(IMAGE, **options))
    with dataset("out.tif") as written:
        assert written.transform == UTM["transform"]
        assert written.tags()["GPUSEG_METHOD"] == (
            flags.split()[1] if "method" in flags else "hybrid"
        )
        assert written.tags()["GPUSEG_SEED"] == str(options.get("rng", 0))


def test_reading_options_reach_the_reader(run):
    values = IMAGE.astype(np.float32) + 1
    values[:9] = -3e38
    save_scene("radar.tif", values), save_scene("radar_mask.tif", np.tri(128, 160, 99, np.uint8))
    flags = "--bands 3,1-2 --nodata -3e38 --mask {stem}_mask.tif --log --level 0"
    assert run(f"segment radar.tif -o out.npy -q {flags}") == (0, "", "")
    image = gpuseg.open("radar.tif", bands=[3, 1, 2], nodata=-3e38, mask="radar_mask.tif", log=True)
    np.testing.assert_array_equal(np.load("out.npy"), gpuseg.segment(image))
    assert not np.load("out.npy")[:9].any()


def test_products_equal_pythons(run):
    products = {"regions": "r.tif", "overlay": "o.png", "csv": "t.csv", "polygons": "p.geojson"}
    flags = " ".join(f"--{kind} {name}" for kind, name in products.items())
    assert run(f"segment in.tif -o out.tif -k 3 --min-size 40 {flags}")[0] == 0
    twins = {kind: f"py-{name}" for kind, name in products.items()}
    gpuseg.write("py.tif", gpuseg.segment(IMAGE, 3), like="in.tif", min_size=40, **twins)
    np.testing.assert_array_equal(read_labels(Path("r.tif")), read_labels(Path("py-r.tif")))
    assert Path("o.png").read_bytes() == Path("py-o.png").read_bytes()
    assert read_features(Path("p.geojson")) == read_features(Path("py-p.geojson"))
    present = [row for row in read_table(Path("t.csv")) if row["pixels"] != "0"]
    assert present == read_table(Path("py-t.csv"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("segment missing.tif -o a.png", "missing.tif"),
        ("segment junk.png -o a.png", "junk.png"),
        ("segment cut.tif -o a.tif", "cut.tif"),
        ("segment blank.tif -o a.tif", "no valid pixel"),
        ("segment blank.tif -o a.tif --method crf", "no valid pixel"),
        ("segment empty.npy -o a.tif", "empty"),
        ("segment line.npy -o a.tif", "dimension"),
        ("segment in.tif -o a.tif --mask blank.tif", "mask"),
        ("segment in.tif -o a.tif --bands 0", "--bands"),
        ("segment in.tif -o a.tif --bands 4", "band"),
        ("segment in.tif -o a.tif -k 0", "n_classes"),
        ("segment in.tif -o a.tif -k 2 --method crf", "hybrid"),
        ("segment in.tif -o a.tif --seed -1", "--seed"),
        ("segment in.tif -o a.tif --set colour", "NAME=VALUE"),
        ("segment in.tif -o a.tif --method crf --set merge=maybe", "merge must be"),
        ("segment in.tif -o a.tif --set nonsense=1", "no setting 'nonsense'"),
        ("segment in.tif -o a.tif --method crf --scheduler tcp://127.0.0.1:1", "hybrid"),
        ("segment in.tif -o a.tif --model junk.png", "not a gpuseg model"),
        ("segment in.tif -o a.tif --model m -k 3 --seed 0", "-k and --seed cannot go"),
        ("segment in.tif", "required"),
        ("segment in.tif -o a.tif --force", "--overwrite"),
        ("segment blank.tif -o a.tif --pixel-size 25", "with its unit"),
        ("segment in.tif -o a.tif --pixel-size 25nm", "is georeferenced"),
        ("segment junk.png -o a.jpg", "must end in"),
        ("segment junk.png -o a.tif --regions r.png", "PNG cannot hold"),
        ("segment junk.png -o nowhere/a.tif", "folder does not exist"),
        ("segment junk.png -o blank.tif", "--overwrite"),
        ("segment in.tif -o in.tif --overwrite", "is an input"),
        ("segment in.tif -o . --skip-existing", "is an input"),
        ("segment in.tif -o cut.tif --mask cut.tif --overwrite", "is an input"),
        ("segment in.tif blank.tif -o a.tif", "{stem}"),
        ("segment in.tif blank.tif -o out --polygons t.gpkg", "{stem}"),
        ("segment in.tif other/in.png -o out", "would both be written"),
        ("segment in.tif junk.png -o {stem}.tif --overwrite", "is an input"),
        ("segment . -o {stem}_labels.tif", "another folder"),
        ("fit in.tif -o in.tif --overwrite", "is an input"),
        ("fit in.tif -o blank.tif --overwrite", "is an image"),
        ("fit in.tif -o m --method crf", "no model"),
        ("fit junk.png -o m", "junk.png"),
        ("info junk.png", "junk.png"),
        ("score blank.tif missing.png", "missing.png"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, tmp_path, command, message):
    Path("junk.png").write_text("not a picture")
    Path("cut.tif").write_bytes(Path("in.tif").read_bytes()[:9000])
    save_scene("blank.tif", np.zeros((9, 9), np.uint8), nodata=0)
    np.save("empty.npy", np.zeros((0, 5))), np.save("line.npy", np.ones(5))
    before = contents(tmp_path)
    status, out, err = run(command)
    assert status != 0 and out == "" and contents(tmp_path) == before
    assert err.startswith("gpuseg: error: ") and err.count("\n") == 1 and message in err
    assert "TRACEBACK" not in err


def test_a_notice_is_one_plain_line(run):
    err = run("segment in.tif -o a.npy")[2]
    assert err.startswith("gpuseg: note: this format drops the geo") and err.count("\n") == 1


@pytest.mark.parametrize(("flag", "shown"), [("", True), ("--quiet", False)])
def test_a_terminal_gets_a_progress_bar(run, monkeypatch, flag, shown):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    run(f"segment in.tif -o a.tif {flag}")
    assert ("px/s" in terminal.getvalue()) == shown


def test_an_interrupt_ends_a_batch_without_a_traceback(run, folder, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    status, _, err = run("segment images -o out")
    assert status == 130 and err.endswith("gpuseg: interrupted\n") and not contents(Path("out"))


def test_a_batch_goes_on_past_bad_files_and_a_rerun_skips_what_is_done(run, folder):
    save_scene("images/b.tif", np.zeros((9, 9, 3), np.uint8), nodata=0)
    status, out, err = run("segment images -o out --csv out")
    assert status == 1 and "2 done, 0 skipped, 1 failed" in out
    assert "error: images/b.tif: the image has no valid pixel" in err
    assert sorted(contents(Path("out"))) == ["a.csv", "a.tif", "c.csv", "c.tif"]
    save_scene("images/b.tif", IMAGE)
    written = Path("out/a.tif").stat().st_ino
    assert "out/a.tif exists" in run("segment images -o out")[2]
    assert not Path("out/b.tif").exists()
    status, out, _ = run("segment images -o out --csv out --skip-existing")
    assert status == 0 and "1 done, 2 skipped, 0 failed" in out
    assert Path("out/a.tif").stat().st_ino == written
    Path("out/c.csv").unlink()
    assert (
        "1 done, 2 skipped" in run("segment images -o out --csv out --skip-existing --overwrite")[1]
    )


@pytest.mark.parametrize("way", ["processes", "threads"])
def test_a_batch_side_by_side_gives_the_same_files_and_errors(run, folder, monkeypatch, way):
    save_scene("images/d.tif", np.zeros((9, 9, 3), np.uint8), nodata=0)
    save_scene("images/e.tif", IMAGE[::-1]), save_scene("images/f.tif", IMAGE[:99])
    expected = run("segment images -o one --csv one -q")
    monkeypatch.setattr(side_by_side, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(side_by_side, "cpu_workers", lambda: 2)
    start = side_by_side.run
    monkeypatch.setattr(side_by_side, "run", lambda *given: start(*given[:2], way == "processes"))
    assert run("segment images -o many --csv many -q") == expected and "d.tif" in expected[2]
    assert contents(Path("many")) == contents(Path("one"))


def test_a_file_that_another_input_is_read_from_is_never_replaced(run):
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False),
        dataset(save_scene("b.tif", IMAGE), "r+") as b,
    ):
        b.write_mask(TRUTH == 1)
    Path("out").mkdir(), Path("out/in.tif").symlink_to("../b.tif.msk")
    before = contents(Path())
    status, _, err = run("segment in.tif b.tif -o out --overwrite")
    assert status == 1 and "out/in.tif is an input" in err and contents(Path()) == before


def test_one_model_gives_a_batch_the_same_classes(run, folder):
    assert run("fit images -o m -k 2 --seed 3")[0] == 0
    assert run("segment images -o out/{stem}/labels.npy --model m -q") == (0, "", "")
    model = gpuseg.fit([IMAGE, IMAGE[:, ::-1]], 2, rng=3)
    np.testing.assert_array_equal(np.load("out/a/labels.npy"), model.predict(IMAGE))
    np.testing.assert_array_equal(np.load("out/c/labels.npy"), model.predict(IMAGE[:, ::-1]))
    save_scene("grey.tif", IMAGE[..., 0]), save_scene("deep.tif", IMAGE * np.uint16(200))
    status, _, err = run("segment grey.tif deep.tif -o out --model m")
    assert status == 1 and "fitted on 3 bands" in err and "rescale" in err


def test_a_fit_leaves_out_bad_files_and_says_so(run, folder):
    run("fit images -o good -k 2")
    Path("images/junk.png").write_text("junk"), save_scene("images/grey.tif", IMAGE[..., 0])
    save_scene("images/blank.tif", np.zeros((9, 9, 3), np.uint8), nodata=0)
    long = save_scene(Path("images/cut.tif"), np.tile(IMAGE, (20, 1, 1)))
    long.write_bytes(long.read_bytes()[:-20_000])
    status, _, err = run("fit images -o m -k 2")
    assert status == 1 and "fitted on 2 of the 6" in err
    assert all(name in err for name in ("junk.png", "grey.tif", "blank.tif", "cut.tif"))
    assert Path("m").read_bytes() == Path("good").read_bytes()


def test_a_model_brings_its_reading_options(run):
    run("fit in.tif -o m -k 2 --bands 3,1 --log")
    assert "read with --bands 3,1 --log" in run("info m")[1]
    assert run("segment in.tif -o a.tif --model m -q") == (0, "", "")
    expected = gpuseg.segment(gpuseg.open("in.tif", bands=[3, 1], log=True), 2)
    np.testing.assert_array_equal(read_labels(Path("a.tif")), expected)
    assert "note: the model was fitted" in run("segment in.tif -o b.tif --model m --bands 1,3")[2]
    run("fit in.tif -o m --overwrite")
    assert "without --log" in run("segment in.tif -o c.tif --model m --log")[2]


def test_a_model_of_tissue_leaves_glass_out(run):
    tissue = IMAGE // 2 + np.array([100, 0, 90], np.uint8)
    save_scene("slide.tif", np.hstack([tissue, np.full_like(tissue, 245)]))
    run("fit slide.tif -o m --skip-glass")
    assert run("segment slide.tif -o a.npy --model m -q") == (0, "", "")
    assert np.load("a.npy")[:, :100].all() and not np.load("a.npy")[:, -50:].any()
    assert "note:" in run("segment slide.tif -o b.npy --model m --no-skip-glass")[2]
    assert np.load("b.npy").all()


def test_tiles_go_to_a_cluster(run):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        command = f"segment in.tif -o a.tif --tile 64 --scheduler {cluster.scheduler_address}"
        assert run(command)[0] == 0
        assert any(worker.state.executed_count for worker in cluster.workers.values())
    np.testing.assert_array_equal(read_labels(Path("a.tif")), gpuseg.segment(IMAGE))


def test_info_score_and_doctor_print_their_reports(run):
    assert run("info in.tif --bands 2")[1] == gpuseg.open("in.tif", bands=[2]).describe() + "\n"
    gpuseg.write("a.png", TRUTH), gpuseg.write("b.tif", 3 - TRUTH)
    assert run("score a.png b.tif") == (0, f"{gpuseg.metrics.score(TRUTH, TRUTH)}\n", "")
    status, out, _ = run("doctor")
    assert status == 0 and gpuseg.backends.get().name in out.lower()


def test_the_demo_replaces_only_its_own_picture(run, tmp_path):
    for _ in range(2):
        status, out, _ = run("demo")
        assert status == 0 and "accuracy" in out
        assert sorted(contents(tmp_path)) == ["gpuseg-demo.png", "in.tif"]
    with PIL.Image.open("gpuseg-demo.png") as picture:
        picture.rotate(180).save("gpuseg-demo.png")
    edited = Path("gpuseg-demo.png").read_bytes()
    assert "gpuseg-demo-2.png" in run("demo")[1]
    assert Path("gpuseg-demo.png").read_bytes() == edited


def test_help_and_version_load_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "gpuseg", "--version"]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert ended.stdout == f"gpuseg {gpuseg.__version__}\n"
    loaded = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "gpuseg.cli" in loaded and not loaded & {"rasterio", "scipy", "tifffile", "PIL", "dask"}


def test_the_summary_gives_the_level_the_unlabelled_share_and_the_band_behind_it(run):
    values = np.float32(IMAGE)
    values[:32, :, 1] = np.nan
    save_scene("gaps.tif", values, ("a", "b", "c"))
    out = run("segment gaps.tif -o a.tif -k 2 --scale 8")[1]
    assert "2 classes by textures at scale 8, 25.0% unlabelled" in out
    assert re.search(r"\(about 2[3-5]% only for lack of 'b'\)", out)
    assert "unlabelled" not in run("segment in.tif -o b.tif")[1]


@pytest.mark.filterwarnings("default:left out")
def test_an_empty_band_is_named_by_every_command(run):
    save_scene("e.tif", np.dstack([IMAGE, np.full(TRUTH.shape, np.nan)]))
    assert "holding no value: band 4" in run("info e.tif")[1]
    for command in ("fit e.tif -o m", "segment e.tif -o a.tif --csv a.csv"):
        status, _, err = run(command)
        assert status == 0 and "holding no value: band 4" in err
    assert run("segment e.tif -o b.tif --model m --csv b.csv -q") == (0, "", "")
    assert read_table(Path("a.csv")) == read_table(Path("b.csv"))
    assert all(float(row["mean_band_3"]) > 0 for row in read_table(Path("a.csv")))


def test_a_model_can_be_forced_on_an_unlike_image(run):
    run("fit in.tif -o m --scale 8"), save_scene("deep.tif", IMAGE * np.uint16(200))
    assert "by textures at scale 8" in run("info m")[1] and "at 10 m" in run("info m")[1]
    assert "--force" in run("segment deep.tif -o a.tif --model m")[2]
    assert run("segment deep.tif -o a.tif --model m --force -q") == (0, "", "")


@pytest.mark.parametrize("suffix", ["tif", "ome.tif", "png", "npy"])
def test_resuming_never_mixes_two_models_or_settings(run, folder, suffix):
    run("fit in.tif -o m2 -k 2"), run("fit in.tif -o m3 -k 3")
    again = f"-o out/{{stem}}.{suffix} --skip-existing"
    assert run(f"segment images/a.tif {again} --model m2")[0] == 0
    before = contents(Path("out"))
    for rest in ("--model m3", "--model m2 --min-size 9", "-k 2"):
        for images in ("images", "images/c.ome.tif"):
            status, _, err = run(f"segment {images} {again} {rest}")
            assert status == 1 and f"out/a.{suffix}" in err and contents(Path("out")) == before
    assert "1 done, 1 skipped" in run(f"segment images {again} --model m2 --tile 64")[1]
    assert "2 done, 0 skipped" in run(f"segment images {again} --model m3 --overwrite")[1]
    assert read_labels(Path(f"out/a.{suffix}")).max() == 3


@pytest.mark.parametrize("edited", ["images/a.tif", "masks/a.png"])
@pytest.mark.parametrize("digested", [0, resume.MOST_DIGESTED])
def test_resuming_notices_an_edited_image_or_mask(run, folder, monkeypatch, digested, edited):
    monkeypatch.setattr(resume, "MOST_DIGESTED", digested)
    Path("masks").mkdir()
    mask = np.ones(IMAGE.shape[:2], np.uint8)
    PIL.Image.fromarray(mask).save("masks/a.png")
    shutil.copy("masks/a.png", "masks/b.png"), save_scene("images/b.tif", IMAGE)
    command = "segment images/a.tif images/b.tif -o out --mask masks/{stem}.png --skip-existing"
    assert "2 done" in run(command)[1] and "2 skipped" in run(command)[1]
    before, mask[:50] = read_labels(Path("out/a.tif")), 0
    if edited.startswith("masks"):
        PIL.Image.fromarray(mask).save(edited)
    else:
        save_scene(edited, IMAGE[::-1])
    os.utime(edited, (1, 1))  # as when an older file is put in its place
    status, _, err = run(command)
    assert status == 1 and "out/a.tif was made before images/a.tif or its mask was changed" in err
    assert "1 done, 1 skipped" in run(f"{command} --overwrite")[1]
    assert (read_labels(Path("out/a.tif")) != before).any()
    os.utime("images/b.tif", (2, 2))
    assert run(command)[0] == (0 if digested else 1)


def test_resuming_trusts_labels_that_have_no_stamp(run, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(resume, "stamp", lambda image: "")
        run("segment images -o out")
    assert "0 done, 2 skipped" in run("segment images -o out --skip-existing")[1]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf_8_works_or_asks_to_be_renamed(run):
    name = os.fsdecode(b"c\xf4te")
    PIL.Image.fromarray(IMAGE).save(f"{name}.png"), np.save(f"{name}.npy", IMAGE)
    status, _, err = run(f"segment {name}.png -o a.tif")
    assert status == 1 and "rename it" in err
    assert run(f"segment {name}.npy -o {name}.tif")[0] == 0


def test_a_pixel_size_gives_areas(run):
    save_scene("plain.tif", IMAGE)
    for size, column, area in (("25nm", "area_um2", 0.025**2), ("30cm", "area_m2", 0.09)):
        run(f"segment plain.tif -o {size}.tif --csv {size}.csv --pixel-size {size}")
        total = sum(float(row[column]) for row in read_table(Path(f"{size}.csv")))
        assert total == pytest.approx(TRUTH.size * area)
