"""The tables of docs/speed.md, and the names that the suite gives its rows and columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks import gpu_speed
from benchmarks.markdown import NOTHING, figure, pivot, table

USUAL, ONE_WORKER = "RGB", "one worker"
PRAGUE, PIXEL_CLASSES = "Prague mosaics", "hybrid, `scale=1`"
SCENE_SIDES, SCALES, BANDS = (512, 4096), (1, 2, 4, 8, 16), (3, 26)
STARTS = {"`import gpuseg`": ("-c", "import gpuseg"), "`gpuseg --help`": ("-m", "gpuseg", "--help")}
FILE_SIDES = (10362, 16384, 32768)  # the first has a tenth of the last one's pixels


@dataclass(frozen=True)
class Timing:
    """One case's best time, with what the suite's `measure` recorded."""

    table: str
    row: str
    column: str
    pixels: int
    seconds: float
    memory: int | None  # bytes
    images: int = 1
    outcome: str = ""  # the classes that were found, and their score
    # Of an operation: the step that calls it, its calls, their bytes, and a copy's seconds.
    user: str = ""
    calls: int = 0
    bytes: int = 0
    copy: float = 0

    @property
    def rate(self) -> float:
        """Megapixels a second."""
        return self.pixels / 1e6 / self.seconds

    @property
    def megabytes(self) -> float | None:
        return None if self.memory is None else round(self.memory / 1e6)


def timings(results: dict[str, Any]) -> list[Timing]:
    """Read pytest-benchmark's JSON."""
    cases = results["benchmarks"]
    return [Timing(**case["extra_info"], seconds=case["stats"]["min"]) for case in cases]


def square(side: int) -> str:
    return f"{side} x {side}"


def scene_row(name: str, side: int) -> str:
    return f"{name}, {square(side)}"


def scale_row(scale: int) -> str:
    return f"`scale={scale}`"


def column(name: str, backend: str) -> str:
    return name if backend == "numpy" else f"{name} on CUDA"


def file_row(side: int, compress: str = "none") -> str:
    return f"{square(side)}, {'uncompressed' if compress == 'none' else compress}"


def blocks(cases: list[Timing]) -> dict[str, str]:
    """The Markdown for each marked place of the page that `cases` can fill."""

    def of(name: str) -> list[Timing]:
        return [case for case in cases if case.table == name]

    makers: dict[str, tuple[list[Timing], Callable[[list[Timing]], str]]] = {
        "sizes": (of("sizes"), lambda some: _grid("size", some, _speed)),
        "sizes-memory": (of("sizes"), lambda some: _grid("MB", some, _memory)),
        "prague": (of("prague"), lambda some: _grid("input", some, _speed)),
        "scenes": (of("scenes"), lambda some: _grid("scene", some, _outcome)),
        "bands": (of("bands"), lambda some: _grid("2048 x 2048", some, _speed_and_memory)),
        "variations": (of("variations"), lambda some: _grid("case", some, _speed_and_memory)),
        "commands": (of("commands"), _commands),
        "files": (of("files"), _commands),
        "operations": (of("operations"), _operations),
        "gpu": (of("gpu"), _gpu),
    }
    return {name: make(some) for name, (some, make) in makers.items() if some}


def _grid(corner: str, cases: list[Timing], cell: Callable[[Timing], str]) -> str:
    return pivot(corner, {(case.row, case.column): cell(case) for case in cases})


def _speed(case: Timing) -> str:
    return f"{figure(case.seconds / case.images, 2)} s, {figure(case.rate, 2)} Mpx/s"


def _outcome(case: Timing) -> str:
    return f"{figure(case.seconds, 2)} s, {case.outcome}"


def _memory(case: Timing) -> str:
    return figure(case.megabytes, 1)


def _speed_and_memory(case: Timing) -> str:
    return f"{figure(case.seconds, 2)} s, {_memory(case)} MB"


def _commands(cases: list[Timing]) -> str:
    rows = (
        (case.row, figure(case.seconds), figure(case.rate or None, 2), _memory(case))
        for case in cases
    )
    return table(("case", "seconds", "Mpx/s", "peak MB"), rows)


def _operations(cases: list[Timing]) -> str:
    def cells(case: Timing) -> Iterator[object]:
        yield from (case.row, case.user, case.calls)
        rates = case.bytes / 1e9 / case.seconds, case.bytes / 1e9 / case.copy
        for value in (1e3 * case.seconds, case.bytes / case.pixels, *rates):
            yield figure(value, 2)

    header = "operation", "in", "calls", "ms", "bytes/px", "GB/s", "copy, GB/s"
    return table(header, map(cells, sorted(cases, key=lambda case: (case.user, -case.seconds))))


def _gpu(cases: list[Timing]) -> str:
    rows = (
        (
            *(case.row, case.column, figure(1e3 * case.seconds), figure(case.rate / 1e3)),
            gpu_speed.TARGETS[case.row] or NOTHING,
        )
        for case in cases
    )
    return table(("case", "size", "ms", "Gpx/s", "target on an H100"), rows)
