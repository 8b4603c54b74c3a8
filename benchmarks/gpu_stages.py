"""The stages of the GPU check. Each prints its part of the report, and returns how it went.

gpuseg is imported late: the process that only starts the stages must not take the GPU.
"""

import io
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from enum import IntEnum
from typing import Any

import numpy as np

from benchmarks.machine import ROOT

# The share of pixels on which the backends must agree, and the options that choose the method.
METHODS: dict[str, tuple[float, dict[str, Any]]] = {
    "hybrid": (1.0, {}),
    "textures": (1.0, {"n_classes": 3, "scale": 8}),
    "pixel classes": (1.0, {"n_classes": 3, "scale": 1}),
    "crf": (1.0, {"method": "crf"}),
    "mrf-em": (0.999, {"method": "mrf-em", "n_classes": 3}),
}
LARGE_SIDE = 46_592  # 2^31 pixels and 1% more, so that the last 500 rows lie past that offset
SANITIZERS = ("memcheck", "racecheck", "synccheck")
SHOWN_LINES = 40  # of a tool's output


class Outcome(IntEnum):
    """A stage's exit status."""

    PASSED = 0
    FAILED = 1
    SKIPPED = 77

    @classmethod
    def of(cls, passed: bool) -> "Outcome":
        return cls.PASSED if passed else cls.FAILED


def emulate() -> None:
    """Make the cuda backend of this process the emulated one."""
    sys.path.insert(0, str(ROOT / "tests"))
    import emulator

    from gpuseg.backends import probe

    emulator.install()
    emulator.gpu.checked = False
    probe.has_driver = lambda: True
    sys.modules["cupy.cuda"].get_elapsed_time = lambda start, end: float("nan")  # it has no clock


def fenced(output: str) -> str:
    """The end of a tool's output, as a Markdown block."""
    return "\n".join(["````text", *output.strip().splitlines()[-SHOWN_LINES:], "````"])


def machine(rehearse: bool) -> Outcome:
    """Name the card and the versions, and run one kernel."""
    from gpuseg.backends import doctor

    text, ok = doctor.report()
    print(fenced(text))
    return Outcome.of(ok)


def agreement(small: bool) -> Outcome:
    """Segment generated scenes with each method on both backends."""
    import gpuseg

    print("| method | scene | equal pixels | needed |\n|---|---|---|---|")
    passed = True
    for scene, image, options in _scenes(small):
        strokes = gpuseg.segment(image, 3, scale=8, backend="numpy", **options)
        strokes[np.arange(len(strokes)) % 8 > 0] = 0
        for method, (needed, settings) in {**METHODS, "hints": (1.0, {"hints": strokes})}.items():
            first, second = (
                gpuseg.segment(image, backend=backend, **settings, **options)
                for backend in ("numpy", "cuda")
            )
            equal = np.count_nonzero(first == second)
            passed &= equal >= needed * first.size
            print(f"| {method} | {scene} | {equal:,} of {first.size:,} | {needed:.1%} |")
    return Outcome.of(passed)


def _scenes(small: bool) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """Names, images and options for `segment`, between them reaching each kind of kernel."""
    from benchmarks.operations import roughened
    from gpuseg import scenes

    shape, odd = ((96, 96), (67, 101)) if small else ((2048, 2048), (1001, 777))
    yield "RGB", scenes.mosaic(shape, 3)[0], {}
    grey, _ = scenes.mosaic(odd, 3, colour=False)
    mask = scenes.regions(odd, 5, 5, rng=1) != 1
    yield "grey, masked, in tiles", grey, {"mask": mask, "tile": odd[0] // 2}
    colour, _ = scenes.mosaic(odd, 3, rng=2)
    bands = np.dstack([colour, colour[:, :, ::-1] // 2, grey]).astype(np.float32)
    bands[5:9, 20:30, 3] = np.nan
    yield "7 bands of float32 with NaN", bands, {}
    yield "16 bits, with a flat margin and hot pixels", roughened(colour), {}


def speed(rehearse: bool) -> Outcome:
    """Time the target cases and the stock CuPy peer. A missed target is not a failure."""
    from benchmarks import gpu_speed

    gpu_speed.print_cases(rehearse)
    return Outcome.PASSED


def kernel_speed(rehearse: bool) -> Outcome:
    """Time each kernel by itself, beside a copy of as many bytes."""
    from benchmarks import gpu_speed

    gpu_speed.print_kernels(rehearse)
    return Outcome.PASSED


def large_image(rehearse: bool) -> Outcome:
    """Label an image on the device whose offsets pass 32 bits, and compare windows with NumPy."""
    import gpuseg
    from gpuseg import scenes
    from gpuseg.base.windows import Window
    from gpuseg.io.inputs import as_source

    cuda, numpy = gpuseg.backends.get("cuda"), gpuseg.backends.get("numpy")
    side, part = (160, 64) if rehearse else (LARGE_SIDE, 1024)
    if cuda.free_memory() < 3 * side**2:
        print(f"The image, its labels and a tile need {3 * side**2 / 2**30:.1f} GiB on the GPU.")
        return Outcome.SKIPPED
    # The odd period keeps an offset that has wrapped round from landing on the same pixels.
    pattern, _ = scenes.mosaic((part + 37, part + 37), 3, colour=False)
    image = np.pad(pattern, (0, side - len(pattern)), "wrap")
    source, resident = as_source(image), cuda.upload(image)
    windows = [Window(at, at, at + part, at + part) for at in (0, side // 3, side - part)]
    print(f"{side:,} x {side:,} pixels on the device; first, middle and last windows.\n")
    print("| method | tile | equal pixels | needed |\n|---|---|---|---|")
    passed = True
    # One tile for the whole image puts large offsets into every kernel, where memory allows.
    runs = ("textures", None), ("textures", side), ("pixel classes", side), ("mrf-em", None)
    for method, tile in runs:
        needed, settings = METHODS[method]
        model = gpuseg.fit(pattern, backend="numpy", **settings)
        labels = model.predict(resident, tile=tile, backend="cuda")
        equal = sum(
            np.count_nonzero(
                cuda.download(labels[window.slices]) == model.labeller.label(source, window, numpy)
            )
            for window in windows
        )
        total = len(windows) * part**2
        passed &= equal >= needed * total
        print(f"| {method} | {tile or 'default'} | {equal:,} of {total:,} | {needed:.1%} |")
        del labels
    return Outcome.of(passed)


def kernel_tests(rehearse: bool) -> Outcome:
    """Run the tests that use the cuda backend, skipping any that need a missing package."""
    import pytest

    from benchmarks import kernel_selection

    del os.environ["GPUSEG_BACKEND"]  # the tests expect the ordinary choice
    arguments = ["-q", "-rfE", "--tb=line", "-p", "no:cacheprovider", str(ROOT / "tests")]
    with redirect_stdout(io.StringIO()) as output:
        status = pytest.main(arguments, [kernel_selection])
    print(fenced(output.getvalue()))
    return Outcome.of(status == pytest.ExitCode.OK)


def sanitizer(rehearse: bool) -> Outcome:
    """Run every method on small scenes under NVIDIA's checkers."""
    program = shutil.which("compute-sanitizer")
    if rehearse or not program:
        print("It needs a GPU." if rehearse else "It is not on the PATH.")
        return Outcome.SKIPPED
    # CuPy's memory pool would hide an overrun from one array into the next.
    work = (
        "import cupy; cupy.cuda.set_allocator(None); "
        "from benchmarks.gpu_stages import agreement; raise SystemExit(agreement(True))"
    )
    passed = True
    for tool in SANITIZERS:
        flags = ("--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no")
        command = [program, *flags, "--print-limit", "3", sys.executable, "-c", work]
        result = subprocess.run(command, text=True, capture_output=True, cwd=ROOT)
        if "Device not supported" in result.stdout:
            print("It does not support this device or container.")
            return Outcome.SKIPPED
        passed &= result.returncode == 0
        findings = [line for line in result.stdout.splitlines() if line.startswith("=====")]
        details = result.stderr.splitlines()[-5:] if result.returncode else []
        print(f"{tool}:", fenced("\n".join(findings + details)), sep="\n\n", end="\n\n")
    return Outcome.of(passed)
