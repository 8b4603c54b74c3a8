"""The command line, from the start of a process to its end."""

import compileall
import tempfile
from pathlib import Path

import pytest
from PIL import Image

from benchmarks import inputs, machine
from benchmarks.inputs import N_CLASSES
from benchmarks.segmenters import METHODS
from benchmarks.tables import FILE_SIDES, STARTS, file_row

PICTURE_SIDE = 512
START_ROUNDS, PICTURE_ROUNDS = 5, 3


@pytest.fixture
def scratch():
    """A folder that is deleted at once, where pytest would keep gigabytes for three runs."""
    with tempfile.TemporaryDirectory(prefix="gpuseg-benchmark-") as folder:
        yield Path(folder)


@pytest.fixture
def run(measure):
    """Times a Python command, whose own peak memory takes the place of this process's."""
    compileall.compile_dir(machine.ROOT / "gpuseg", quiet=1)  # as installing the package does

    def timed(table, row, arguments, pixels, rounds):
        peaks = []
        facts = measure(
            lambda: peaks.append(machine.run_python(arguments)),
            (table, row, ""),
            pixels,
            rounds=rounds,
        )
        facts["memory"] = max(peaks, default=None)

    return timed


def segment(source, output, *options):
    common = "--overwrite", "--quiet", "--backend", "numpy"
    return "-m", "gpuseg", "segment", source, "-o", output, *common, *options


@pytest.mark.parametrize("command", STARTS)
def test_start(run, command):
    run("commands", command, STARTS[command], 0, START_ROUNDS)


@pytest.mark.parametrize("method", METHODS)
def test_picture(run, sized, scratch, method):
    side = sized(PICTURE_SIDE)
    Image.fromarray(inputs.scene(side)).save(scratch / "in.png")
    options = "--method", method, *(("-k", N_CLASSES) if METHODS[method].counted else ())
    arguments = segment(scratch / "in.png", scratch / "out.png", *options)
    run("commands", f"PNG to PNG, {side} x {side}, {method}", arguments, side**2, PICTURE_ROUNDS)


@pytest.mark.files
@pytest.mark.parametrize(
    ("side", "compress"), [*((side, "none") for side in FILE_SIDES), (FILE_SIDES[1], "deflate")]
)
def test_geotiff(run, sized, scratch, side, compress):
    side = sized(side)
    inputs.write_geotiff(scratch / "in.tif", side, compress)
    arguments = segment(scratch / "in.tif", scratch / "out.tif")
    run("files", file_row(side, compress), arguments, side**2, 1)
