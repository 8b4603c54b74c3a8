"""The floors and targets for speed and memory on NumPy, beside what the suite measured."""

from collections.abc import Callable
from functools import partial
from statistics import median
from typing import NamedTuple

from benchmarks.markdown import NOTHING, figure, table
from benchmarks.segmenters import BASELINE, PIXEL_PEER
from benchmarks.tables import (
    BANDS,
    FILE_SIDES,
    ONE_WORKER,
    PIXEL_CLASSES,
    SCALES,
    STARTS,
    USUAL,
    Timing,
    file_row,
    scale_row,
    square,
)

Cases = dict[tuple[str, str], Timing]  # by row and column
TENTH, MIDDLE, LARGEST = ((file_row(side), "") for side in FILE_SIDES)
LINEAR, FLAT = 12, 1.25  # what "about tenfold" and "no more" allow for ten times the pixels


class Goal(NamedTuple):
    title: str
    value: Callable[[Cases], float]  # raises KeyError if a case was not run
    floor: float | None = None
    target: float | None = None
    at_most: bool = False

    def verdict(self, value: float) -> str:
        for name, bound in (("**floor missed**", self.floor), ("target missed", self.target)):
            if bound is not None and (value > bound if self.at_most else value < bound):
                return name
        return "met"

    def shown(self, bound: float | None) -> str:
        return NOTHING if bound is None else f"{'≤' if self.at_most else '≥'} {bound:g}"


def _ratio(fact: str, first: tuple[str, str], second: tuple[str, str], cases: Cases) -> float:
    return getattr(cases[first], fact) / getattr(cases[second], fact)


def _against_baseline(method: str, row: str, floor: float | None, target: float) -> Goal:
    value = partial(_ratio, "rate", (row, method), (row, BASELINE))
    return Goal(f"{method}: times the speed of {BASELINE}; {row}", value, floor, target)


def _on_scenes(
    ours: str, peer: str, side: int, which: str, floor: float | None, target: float
) -> Goal:
    def value(cases: Cases) -> float:
        rows = [
            row for row, column in cases if column == ours and row.endswith(f", {square(side)}")
        ]
        ratios = [_ratio("rate", (row, ours), (row, peer), cases) for row in rows]
        if not ratios:
            raise KeyError(ours)
        return min(ratios) if which == "worst" else median(ratios)

    title = f"{ours}: times the speed of {peer}; {which} scene, {square(side)}"
    return Goal(title, value, floor, target)


def _bands(cases: Cases) -> float:
    few, many = (f"{count} bands" for count in BANDS)
    return max(_ratio("seconds", (row, many), (row, few), cases) for row in map(scale_row, SCALES))


def _start(command: str) -> Goal:
    return Goal(f"{command}: seconds", lambda cases: cases[command, ""].seconds, None, 0.3, True)


SPEED = (
    _on_scenes("hybrid", BASELINE, 4096, "worst", 9, 15),
    _on_scenes("hybrid", BASELINE, 4096, "median", None, 15),
    _on_scenes("hybrid", BASELINE, 512, "worst", 1.5, 3),
    _on_scenes("hybrid", BASELINE, 512, "median", 1.5, 3),
    _on_scenes(PIXEL_CLASSES, PIXEL_PEER, 4096, "worst", 8, 15),
    Goal(f"hybrid: the time for {BANDS[1]} bands over {BANDS[0]}, worst scale", _bands, 8, 4, True),
    _against_baseline("crf", square(4096), None, 10),
    _against_baseline("mrf-em", square(512), None, 1),
    _against_baseline("mrf-em", square(4096), None, 1),
    Goal(
        "hybrid: times the speed of one worker",
        partial(_ratio, "rate", (USUAL, "hybrid"), (ONE_WORKER, "hybrid")),
        floor=1.4,
        target=1.7,
    ),
    Goal(
        f"GeoTIFF to GeoTIFF: share of the in-memory rate, {square(FILE_SIDES[1])}",
        partial(_ratio, "rate", MIDDLE, (square(FILE_SIDES[1]), "hybrid")),
        floor=0.6,
        target=0.8,
    ),
    *map(_start, STARTS),
)
GROWTH = (
    Goal(
        f"GeoTIFF to GeoTIFF: peak MB, {square(FILE_SIDES[2])}",
        lambda cases: cases[LARGEST].megabytes,
        floor=1000,
        at_most=True,
    ),
    *(
        Goal(
            f"the same: {name} over that for a tenth of the pixels",
            partial(_ratio, fact, LARGEST, TENTH),
            floor,
            at_most=True,
        )
        for name, fact, floor in (("time", "seconds", LINEAR), ("memory", "memory", FLAT))
    ),
)


def summary(timings: list[Timing]) -> str:
    """The table of goals."""
    cases = {(case.row, case.column): case for case in timings}
    rows = []
    for goal in (*SPEED, *GROWTH):
        try:
            value = goal.value(cases)
            measured, verdict = figure(value), goal.verdict(value)
        except KeyError:
            measured, verdict = NOTHING, "not run"
        rows.append(
            (goal.title, measured, goal.shown(goal.floor), goal.shown(goal.target), verdict)
        )
    return table(("goal", "measured", "floor", "target", "outcome"), rows)
