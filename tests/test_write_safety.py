"""Nothing is lost and nothing is left half written."""

import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from label_files import UTM, blobs, contents, dataset, never_started, read_labels, save_scene

import gpuseg

resource = pytest.importorskip("resource")
LABELS = blobs((60, 530), 9)
IMAGE = gpuseg.scenes.stripes()[0]


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("old", ["a.tif", "t.csv", "a.tif.aux.xml"])
def test_an_existing_file_is_replaced_only_when_told(tmp_path, old):
    Path(old).write_text("old")
    with pytest.raises(FileExistsError, match="overwrite"):
        gpuseg.write("a.tif", never_started((9, 9)), csv="t.csv")
    assert contents(tmp_path) == {old: b"old"}
    gpuseg.write("a.tif", LABELS, csv="t.csv", overwrite=True)
    assert sorted(contents(tmp_path)) == ["a.tif", "t.csv"]
    assert b"old" not in contents(tmp_path).values()


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    class Slow:
        shape, dtype = LABELS.shape, LABELS.dtype

        def __getitem__(self, index):
            Path("a.tif").write_text("theirs")
            return LABELS[index]

    with pytest.raises(FileExistsError):
        gpuseg.write("a.tif", Slow())
    assert contents(tmp_path) == {"a.tif": b"theirs"}


@pytest.mark.parametrize("name", ["in.tif", "mask.tif", "soft.tif", "hard.tif", "sub/../in.tif"])
def test_an_input_is_never_replaced(tmp_path, name):
    save_scene("in.tif", IMAGE), save_scene("mask.tif", IMAGE)
    Path("soft.tif").symlink_to("in.tif"), Path("hard.tif").hardlink_to("in.tif")
    Path("sub").mkdir()
    before, model = contents(tmp_path), gpuseg.fit(IMAGE, 2)
    with pytest.raises(ValueError, match="is an input"):
        gpuseg.write(name, model.stream("in.tif", mask="mask.tif"), overwrite=True)
    with pytest.raises(ValueError, match="is an input"):
        like = gpuseg.open("in.tif", mask="mask.tif")
        gpuseg.write("a.tif", IMAGE, like=like, regions=name, overwrite=True)
    assert contents(tmp_path) == before


def test_a_memory_mapped_input_is_never_replaced():
    np.save("in.npy", LABELS)
    with pytest.raises(ValueError, match="is an input"):
        mapped = np.asarray(np.load("in.npy", mmap_mode="r"))[:9]
        gpuseg.write("in.npy", LABELS[:9], like=mapped, overwrite=True)


@pytest.mark.parametrize(
    ("products", "error", "message"),
    [
        ({"regions": "./a.tif"}, ValueError, "two outputs"),
        ({"regions": "link/A.TIF"}, ValueError, "two outputs"),
        ({"csv": "missing/t.csv"}, FileNotFoundError, "folder does not exist"),
        ({"csv": "folder.csv"}, ValueError, "is a folder"),
        ({"csv": "x" * 300 + ".csv"}, OSError, "too long"),
        ({"polygons": "p.shp"}, ValueError, "geojson"),
    ],
)
def test_every_destination_is_checked_before_any_work(tmp_path, products, error, message):
    Path("folder.csv").mkdir(), Path("link").symlink_to(".")
    with pytest.raises(error, match=message):
        gpuseg.write("a.tif", never_started((9, 9)), overwrite=True, **products)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["folder.csv", "link"]


def test_stale_sidecars_go_with_the_file_they_described(tmp_path):
    place = UTM | {"crs": "+proj=eqearth +lon_0=11 +datum=WGS84"}  # which needs a sidecar
    gpuseg.write("a.tif", LABELS, like=save_scene("in.tif", LABELS, **place))
    for name in ("a.tif.ovr", "a.tif.msk", "a.tfw", "a.jgw", "a.txt"):
        Path(name).write_text("2\n0\n0\n-2\n5\n5\n")
    gpuseg.write("a.tif", LABELS, overwrite=True)
    assert sorted(contents(tmp_path)) == ["a.jgw", "a.tif", "a.txt", "in.tif", "in.tif.aux.xml"]
    with dataset("a.tif") as written:
        assert written.crs is None and written.transform.is_identity


def test_another_images_world_file_is_left_alone():
    save_scene("a.tiff", LABELS), Path("a.tfw").write_text("2\n0\n0\n-2\n5\n5\n")
    gpuseg.write("a.tif", LABELS, overwrite=True)
    assert Path("a.tfw").exists()


def test_permissions_follow_the_umask_and_survive_replacing():
    usual, path = os.umask(0o027), Path("a.tif")
    try:
        gpuseg.write(path, LABELS)
    finally:
        os.umask(usual)
    assert path.stat().st_mode & 0o777 == 0o640
    path.chmod(0o600)
    gpuseg.write(path, LABELS, overwrite=True)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_link_is_written_through():
    Path("real.npy").touch(), Path("link.npy").symlink_to("real.npy")
    gpuseg.write("link.npy", LABELS, overwrite=True)
    np.testing.assert_array_equal(np.load("real.npy"), LABELS)


def test_any_thread_may_write_and_signal_handlers_are_put_back():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    gpuseg.write("main.tif", LABELS)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(gpuseg.write, ["0.tif", "1.tif", "2.tif"], [LABELS] * 3))
    assert len(set(contents(Path()).values())) == 1
    assert handlers == [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]


@contextmanager
def files_limited_to(size):
    """Writing past this size fails in the kernel, as it does on a full disk."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


WRITERS = {
    name: lambda name=name: gpuseg.write(name, LABELS, overwrite=True)
    for name in ("a.tif", "a.ome.tif", "a.png", "a.npy")
} | {
    name: lambda kind=kind, name=name: gpuseg.write(
        "a.png", LABELS, like=np.resize(IMAGE, LABELS.shape), overwrite=True, **{kind: name}
    )
    for name, kind in {"r.npy": "regions", "o.jpg": "overlay", "p.json": "polygons"}.items()
}
WRITERS["m.model"] = lambda: gpuseg.fit(IMAGE, 2).save("m.model", overwrite=True)


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_leaves_the_old_files(tmp_path, name):
    WRITERS[name]()
    size = Path(name).stat().st_size
    for path in tmp_path.iterdir():
        path.write_text("old")
    before = contents(tmp_path)
    for room in (0, size // 2, size - 1):
        with pytest.raises(OSError) as caught, files_limited_to(room):
            WRITERS[name]()
        assert caught.value.errno == errno.EFBIG and caught.value.filename in before
        assert contents(tmp_path) == before


SIGNALLED = """
import os, pathlib, sys, numpy, gpuseg
owner, step = {"writing": (os, "fsync"), "moving": (pathlib.Path, "replace")}[sys.argv[2]]
usual = getattr(owner, step)
setattr(owner, step, lambda *args: (usual(*args), os.kill(os.getpid(), int(sys.argv[1]))))
gpuseg.write("a.npy", numpy.ones((9, 9), "u1"), regions="r.npy", overwrite=True)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("step", ["writing", "moving"])
def test_a_signal_leaves_all_the_old_files_or_all_the_new(tmp_path, number, step):
    Path("a.npy").write_text("old")
    ended = subprocess.run(
        [sys.executable, "-c", SIGNALLED, str(int(number)), step],
        env=os.environ | {"PYTHONPATH": str(Path(gpuseg.__file__).parents[1])},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # a background shell ignores some
        capture_output=True,
    )
    assert ended.returncode == -number
    if step == "writing":
        assert contents(tmp_path) == {"a.npy": b"old"}
    else:
        assert [read_labels(path).sum() for path in tmp_path.iterdir()] == [81, 81]
