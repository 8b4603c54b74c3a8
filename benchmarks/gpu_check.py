"""Check gpuseg on a real GPU, from a bare checkout, and write a report.

    python -m benchmarks.gpu_check [--rehearse] [--only STAGE ...] [--output FILE]

Each stage runs in a process of its own, so that a crash or a hang costs only that stage. To add
one, write a function like those in gpu_stages.py and list it in STAGES.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks import gpu_stages
from benchmarks.gpu_stages import Outcome
from benchmarks.machine import ROOT, unpin_blas

TOTAL_SECONDS = 465  # the whole check stays under 8 minutes
EMULATED = (
    "**Emulated rehearsal: no GPU was used.** The kernels ran on the CPU at small sizes, which "
    "shows that the check works and says nothing about a card or about speed."
)


class Stage(NamedTuple):
    name: str
    title: str
    run: Callable[[bool], Outcome]  # takes whether this is a rehearsal, and prints Markdown
    seconds: int  # at most, on a GPU


STAGES = (
    Stage("machine", "Machine", gpu_stages.machine, 60),
    Stage("agreement", "NumPy and CUDA agree", gpu_stages.agreement, 120),
    Stage("speed", "Speed", gpu_stages.speed, 100),
    Stage("kernels", "Each kernel's speed", gpu_stages.kernel_speed, 60),
    Stage("large", "An image of over 2^31 pixels", gpu_stages.large_image, 120),
    Stage("tests", "Kernel tests", gpu_stages.kernel_tests, 240),
    Stage("sanitizer", "compute-sanitizer", gpu_stages.sanitizer, 150),
)


def main() -> int:
    names = [stage.name for stage in STAGES]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rehearse", action="store_true", help="use the emulator, at small sizes")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="stages to run")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "build" / "gpu-check.md")
    parser.add_argument("--inside", choices=names, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.inside:
        if args.rehearse:
            gpu_stages.emulate()
        return STAGES[names.index(args.inside)].run(args.rehearse)
    stages = [stage for stage in STAGES if stage is STAGES[0] or stage.name in args.only]
    passed = check(stages, args.rehearse, args.output)
    print(f"{'Passed' if passed else 'FAILED'}. The report is {args.output}")
    return 0 if passed else 1


def check(stages: list[Stage], rehearse: bool, output: Path) -> bool:
    """Run the stages, rewriting the report after each, and return whether none failed."""
    deadline = time.monotonic() + TOTAL_SECONDS
    output.parent.mkdir(parents=True, exist_ok=True)
    results: dict[Stage, tuple[Outcome, str]] = {}
    for stage in stages:
        seconds = None if rehearse else max(0, min(stage.seconds, deadline - time.monotonic()))
        outcome, _ = results[stage] = run_apart(stage, rehearse, seconds)
        print(f"{stage.title}: {outcome.name.lower()}", flush=True)
        output.write_text(report(stages, results, rehearse), encoding="utf-8")
        if stage is stages[0] and outcome is Outcome.FAILED:
            print(results[stage][1])
            break
    return all(outcome is not Outcome.FAILED for outcome, _ in results.values())


def run_apart(stage: Stage, rehearse: bool, seconds: float | None) -> tuple[Outcome, str]:
    """Run one stage in a new process, and return how it ended and what it printed."""
    command = [sys.executable, "-u", "-m", "benchmarks.gpu_check", "--inside", stage.name]
    # The setting makes a GPU that cannot run an error, where the default would be NumPy.
    environment = {**os.environ, "GPUSEG_BACKEND": "cuda"}
    if rehearse:
        command.append("--rehearse")
        environment["CUDA_VISIBLE_DEVICES"] = ""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, start_new_session=True, **pipes
    ) as child:
        try:
            text, errors = child.communicate(timeout=seconds)
        except (subprocess.TimeoutExpired, KeyboardInterrupt) as stop:
            os.killpg(child.pid, signal.SIGKILL)  # the group holds what the stage itself started
            if isinstance(stop, KeyboardInterrupt):
                raise
            return Outcome.FAILED, f"{child.communicate()[0]}\nStopped after {seconds:.0f} s."
    if child.returncode in (Outcome.PASSED, Outcome.SKIPPED):
        return Outcome(child.returncode), text
    return Outcome.FAILED, f"{text}\n{gpu_stages.fenced(errors)}" if errors else text


def report(stages: list[Stage], results: dict[Stage, tuple[Outcome, str]], rehearse: bool) -> str:
    """The Markdown report: a table of outcomes, then what each stage printed."""
    lines = [f"# GPU check, {datetime.now(UTC):%Y-%m-%d}", ""]
    lines += [EMULATED, ""] if rehearse else []
    lines += ["| stage | outcome |", "|---|---|"]
    for stage in stages:
        outcome = results[stage][0].name.lower() if stage in results else "not run"
        lines.append(f"| {stage.title} | {outcome} |")
    for stage, (_, text) in results.items():
        lines += ["", f"## {stage.title}", "", text.strip()]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    unpin_blas()
    sys.exit(main())
