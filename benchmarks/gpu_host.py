"""What the CUDA backend costs the host: launches, syncs and processor time, with no GPU.

    python -m benchmarks.gpu_host [--against CHECKOUT] [--side N] [CASE ...]

One process runs each case on the emulator and records what the host reads from the device. Another
runs it on real CuPy over an idle runtime, which plays those values back, so that the host takes the
very same steps. The driver's own time and the device's are not in the figures.
"""

import argparse
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
N_CLASSES, STROKE_SPACING = 5, 16
TURNS, SECONDS, LEAST_ROUNDS = 3, 0.5, 10  # of timing for each case, whose best round counts


class Case(NamedTuple):
    step: str  # "predict", "fit" or "segment"
    image: str = "device"  # or "host", "masked", "float" or "framed"
    scale: int | None = 8
    checked: bool = False  # whether `predict` first looks at whether the image suits the model
    times: int = 1  # the side
    method: str = "hybrid"  # or another, or "hints"


CASES = {
    "textures": Case("predict"),
    "textures, checked": Case("predict", checked=True),
    "pixels": Case("predict", scale=1),
    "textures, masked": Case("predict", "masked"),
    "textures, float32": Case("predict", "float"),
    "textures, host image": Case("predict", "host", times=2),
    "textures, with a surround": Case("predict", "framed"),
    "hints": Case("predict", method="hints"),
    "mrf-em": Case("predict", method="mrf-em"),
    "crf": Case("segment", scale=None, method="crf"),
    "fit": Case("fit", scale=None),
    "fit, large image": Case("fit", scale=None, times=8),
    "fit, huge image": Case("fit", scale=None, times=32),
    "fit of pixels": Case("fit", scale=1),
}


class Cost(NamedTuple):
    launches: int
    uploads: int
    syncs: int
    seconds: float
    kernels: list[str]


def measure(names: list[str], side: int, timed: bool = True) -> dict[str, Cost]:
    """The cost of some cases."""
    return _replayed(ROOT, _inside(ROOT, "_record", names, side, timed))


def compare(names: list[str], side: int, checkouts: list[Path]) -> list[dict[str, Cost]]:
    """The costs of the cases that each gpuseg has. They take turns, as a machine's speed drifts."""
    records = [_inside(checkout, "_record", names, side, True) for checkout in checkouts]
    turns = [list(map(_replayed, checkouts, records)) for _ in range(TURNS)]
    return [
        {name: min((run[name] for run in runs), key=lambda cost: cost.seconds) for name in runs[0]}
        for runs in zip(*turns, strict=True)
    ]


def _replayed(checkout: Path, record: Any) -> dict[str, Cost]:
    return {name: Cost(*cost) for name, cost in _inside(checkout, "_replay", *record).items()}


def _inside(checkout: Path, step: str, *arguments: Any) -> Any:
    """Call one of this file's functions in a new process, on the gpuseg in `checkout`."""
    paths = os.pathsep.join(map(str, (checkout, ROOT / "tests")))
    environment = {**os.environ, "PYTHONPATH": paths, "GPUSEG_BACKEND": "numpy"}
    with TemporaryDirectory() as folder:
        file = Path(folder, "exchange")
        file.write_bytes(pickle.dumps(arguments))
        command = [sys.executable, "-P", __file__, "--inside", step, file]
        subprocess.run(command, env=environment, check=True)
        return pickle.loads(file.read_bytes())


def _works(names: list[str], side: int) -> Iterator[tuple[str, Callable[[], Any]]]:
    import inspect

    import gpuseg
    from gpuseg import scenes
    from gpuseg.backends import probe

    probe.cuda_problem = lambda: None
    cuda, (pattern, truth) = gpuseg.backends.get("cuda"), scenes.mosaic((side, side), N_CLASSES)
    cuda.workers, recent = 1, "force" in inspect.signature(gpuseg.Model.predict).parameters
    for name in names:
        case = CASES[name]
        if not recent and (case.scale == 1 or case.checked or case.method == "hints"):
            continue
        image = np.pad(pattern, [(0, (case.times - 1) * side)] * 2 + [(0, 0)], "symmetric")
        image = image.astype(np.float32) if case.image == "float" else image
        if case.image == "framed":  # by a nearly flat colour that the textures have too
            image[-side // 4 :] = 120 + image[-side // 4 :] % 2
        given = image if case.image == "host" else cuda.upload(image)
        if case.step != "predict":
            settings = {"scale": case.scale, "method": case.method, "backend": "cuda"}
            yield name, partial(getattr(gpuseg, case.step), given, **settings)
            continue
        if case.method == "hints":
            strokes = truth * (np.arange(side) % STROKE_SPACING == 0)
            model = gpuseg.fit(image, hints=strokes, scale=case.scale, backend="numpy")
        else:
            model = gpuseg.fit(
                image, N_CLASSES, method=case.method, scale=case.scale, backend="numpy"
            )
        if getattr(model.labeller.classifier, "surrounds", ()) and case.image != "framed":
            plain = replace(model.labeller.classifier, surrounds=())  # a texture was too smooth
            model = replace(model, labeller=replace(model.labeller, classifier=plain))
        options = {"force": not case.checked} if recent else {}
        if case.image == "masked":
            options["mask"] = cuda.upload(scenes.regions(image.shape[:2], 5, 5) != 1)
        yield name, partial(model.predict, given, backend="cuda", **options)


def _on_host(result: Any) -> bytes:
    """A fit's arrays or host labels. Device labels are never written by the idle runtime."""
    if hasattr(result, "labeller"):
        return b"".join(a.tobytes() for a in result.labeller.classifier.to_arrays().values())
    return result.tobytes() if isinstance(result, np.ndarray) else b""


def _record(names: list[str], side: int, timed: bool) -> Any:
    import emulator

    emulator.install()
    emulator.gpu.checked, records = False, {}
    for name, work in _works(names, side):
        emulator.gpu.reads = []
        result = work()
        records[name] = emulator.gpu.reads, _on_host(result)
    return records, side, timed


def _replay(records: dict[str, Any], side: int, timed: bool) -> Any:
    from runpy import run_path

    runtime = run_path(str(Path(__file__).with_name("gpu_idle.py")))["IdleRuntime"]()
    runtime.install()
    costs = {}
    for name, work in _works(list(records), side):
        (reads, expected), times = records[name], []
        while len(times) < (LEAST_ROUNDS if timed else 2) or (timed and sum(times[1:]) < SECONDS):
            runtime.counts.clear(), runtime.kernels.clear(), runtime.answers.extend(reads)
            start = time.process_time()
            result = work()
            times.append(time.process_time() - start)
            if runtime.answers or runtime.counts["unanswered"] or _on_host(result) != expected:
                print(f"{name}: CuPy and the emulator took different steps", file=sys.stderr)
                os._exit(1)
        counts = (runtime.counts[kind] for kind in Cost._fields[:3])
        costs[name] = *counts, min(times[1:]), runtime.kernels.copy()
    return costs


def main() -> None:
    if sys.argv[1:2] == ["--inside"]:
        step, file = globals()[sys.argv[2]], Path(sys.argv[3])
        file.write_bytes(pickle.dumps(step(*pickle.loads(file.read_bytes()))))
        os._exit(0)  # CuPy would free its memory through functions that Python has torn down
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of: {'; '.join(CASES)}")
    parser.add_argument("--against", type=Path, help="another version, to measure in the same run")
    parser.add_argument("--side", type=int, default=512)
    args = parser.parse_args()
    if unknown := set(args.cases) - CASES.keys():
        parser.error(f"there is no case called {unknown.pop()!r}")
    print("| version | case | side | launches | uploads | syncs | host ms |\n" + "|---" * 7 + "|")
    checkouts = [ROOT, args.against.resolve()] if args.against else [ROOT]
    found = compare(args.cases or list(CASES), args.side, checkouts)
    for checkout, costs in zip(checkouts, found, strict=True):
        for name, cost in costs.items():
            cells = checkout.name, name, args.side * CASES[name].times, *cost[:3]
            print("|", " | ".join(map(str, cells)), f"| {1e3 * cost.seconds:.2f} |")


if __name__ == "__main__":
    main()
