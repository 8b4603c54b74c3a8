"""Run the benchmarks, and rewrite the tables of docs/speed.md and docs/accuracy.md and the plot.

    python -m benchmarks.report [--data DATA] [--parts PART ...]

Each part's results are kept in build/report, and the pages are written from all that is there. So
a part that has not changed need not run again, and `--parts` alone runs nothing.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from datetime import date
from pathlib import Path
from typing import Any

from benchmarks import accuracy, goals, machine, markdown, tables, trade_off
from benchmarks.accuracy import Result
from benchmarks.machine import ROOT
from benchmarks.segmenters import OURS, PEERS

TIMED = {"speed": "not files", "files": "files"}  # the suite's markers
SCORED = {"methods": OURS, "peers": PEERS}
PARTS = (*TIMED, *SCORED)
# Past this share of the cores, other programs slow the peers' spinning threads far more than ours.
QUIET = 0.05

Kept = dict[str, dict[str, Any]]  # each part's machine and results


def run_suite(part: str, args: argparse.Namespace) -> list[dict[str, Any]]:
    options = ["-q", "-m", TIMED[part], f"--shrink={args.shrink}", "--benchmark-quiet"]
    options += [f"--data={args.data.resolve()}"] if args.data else []
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "suite.json")
        command = [sys.executable, "-m", "pytest", "benchmarks", f"--benchmark-json={output}"]
        if subprocess.run([*command, *options], cwd=ROOT).returncode:
            raise SystemExit(f"the part {part} failed, so the pages are unchanged")
        return [vars(case) for case in tables.timings(json.loads(output.read_bytes()))]


def run_accuracy(part: str, args: argparse.Namespace) -> list[dict[str, Any]]:
    results = accuracy.evaluate(args.data, args.sets, SCORED[part], args.seeds, args.images)
    return [result._asdict() for result in results]


def write_pages(kept: Kept, docs: Path) -> None:
    """Rewrite what the kept results cover, and leave the rest of each page as it is."""
    timed, scored = (
        {part: kept[part] for part in kind if part in kept} for kind in (TIMED, SCORED)
    )
    timings = [tables.Timing(**case) for part in timed.values() for case in part["results"]]
    results = [Result(**result) for part in scored.values() for result in part["results"]]
    if timings:
        blocks = tables.blocks(timings) | {"machine": _machines(timed)}
        if "speed" in timed:
            blocks["goals"] = goals.summary(timings)
        markdown.rewrite(docs / "speed.md", blocks)
    if results:
        markdown.rewrite(docs / "accuracy.md", _scores(scored) | {"machine": _machines(scored)})
    rates = {case.column: case.rate for case in timings if case.row == tables.PRAGUE}
    accuracies = {result.segmenter: result.accuracy for result in results if result.set == "prague"}
    if rates and len(scored) == len(SCORED) and accuracies:
        trade_off.plot(docs / "accuracy-speed.png", rates, accuracies)


def _scores(scored: Kept) -> dict[str, str]:
    blocks, counts = {}, {}
    for part, outcome in scored.items():
        cells = {}
        for result in (Result(**each) for each in outcome["results"]):
            place = result.set, result.segmenter
            cells[place] = f"{result.accuracy:.1f} / {result.cs:.1f} / {result.ari:.1f}"
            if result.miscount:
                counts[place] = f"{result.surplus:+.1f} ({result.miscount:.1f})"
        blocks[part] = markdown.pivot("set", cells)
    if counts and len(scored) == len(SCORED):
        blocks["counts"] = markdown.pivot("set", counts)
    return blocks


def _machines(parts: Kept) -> str:
    """Where and how the parts were run, said once for those that agree."""
    runs = defaultdict(list)
    for part, outcome in parts.items():
        runs[outcome["run"]].append(f"`{part}`")
    return "\n\n".join(f"Measured ({', '.join(names)}) {run}" for run, names in runs.items())


def _run_description(part: str, args: argparse.Namespace, load: float) -> str:
    if part in TIMED:
        how = f", **at 1/{args.shrink} of the sides**" if args.shrink > 1 else ""
        how += f", **while other programs took {load:.0%} of the cores**" if load > QUIET else ""
    else:
        how = " with seed 0" if args.seeds == 1 else f" as the mean of {args.seeds} seeds and views"
        how += f", **on the first {args.images} of each set**" if args.images else ""
    return f"on {date.today()}{how}: {machine.description()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="a folder of labelled sets")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="what to run")
    parser.add_argument("--shrink", type=accuracy.positive, default=1, help="divide sizes by this")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="the pages' folder")
    parser.add_argument("--results", type=Path, default=ROOT / "build" / "report")
    accuracy.add_options(parser)
    args = parser.parse_args()
    args.sets = accuracy.chosen_sets(parser, args)
    args.results.mkdir(parents=True, exist_ok=True)
    files = {part: args.results / f"{part}.json" for part in PARTS}
    for part in args.parts:
        load = machine.LoadWatch()
        results = (run_suite if part in TIMED else run_accuracy)(part, args)
        outcome = {"run": _run_description(part, args, load.share()), "results": results}
        files[part].write_text(json.dumps(outcome, indent=1))
    kept = {part: json.loads(file.read_bytes()) for part, file in files.items() if file.exists()}
    write_pages(kept, args.docs)


if __name__ == "__main__":
    machine.unpin_blas()
    main()
