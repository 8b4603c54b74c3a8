"""The calls that the methods make to a backend's operations, recorded so as to be timed alone."""

import ast
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import gpuseg
from benchmarks.inputs import N_CLASSES, disc, many_bands
from gpuseg import backends
from gpuseg.base.arrays import Array

HINTED_SIDE, STROKE_SPACING = 1024, 16  # hints are rows of a corner's texture classes


class Call(NamedTuple):
    run: Callable[..., Any]  # takes `arguments`
    arguments: tuple[Any, ...]  # as they were before it: some operations work in place
    size: int  # bytes in its arguments and its result


def names() -> list[str]:
    """Each operation that both backends have, as "group.function", found without CuPy."""
    found = []
    for launcher in sorted(Path(backends.__file__).with_name("cuda").glob("[a-z]*.py")):
        if (launcher.parents[1] / "numpy" / launcher.name).exists():
            twin = import_module(f"gpuseg.backends.numpy.{launcher.stem}")
            statements = ast.parse(launcher.read_text(encoding="utf-8")).body
            functions = [each.name for each in statements if isinstance(each, ast.FunctionDef)]
            shared = [name for name in functions if name[0] != "_" and hasattr(twin, name)]
            found += [f"{launcher.stem}.{name}" for name in shared]
    return found


def workloads(image: Array, backend: str) -> dict[str, Callable[[], Any]]:
    """The steps that between them use every operation, with those that label every pixel first."""
    target, side = backends.get(backend), len(image)
    fit = partial(gpuseg.fit, backend=backend)
    fits = {
        "hybrid": partial(fit, image, scale=8),
        "pixel classes": partial(fit, image, N_CLASSES, scale=1),
        "mrf-em": partial(fit, image, N_CLASSES, method="mrf-em"),
    }
    models = {name: work() for name, work in fits.items()}
    corner = target.download(image[:HINTED_SIDE, :HINTED_SIDE])
    strokes = fit(corner, N_CLASSES, scale=8).predict(corner, backend=backend)
    strokes[np.arange(len(strokes)) % STROKE_SPACING > 0] = 0
    fits["hints"] = partial(fit, corner, hints=strokes)
    models["hints"] = fits["hints"]()
    predicts = {
        f"{name} `predict`": partial(model.predict, image, backend=backend)
        for name, model in models.items()
    }
    mask, rough = target.upload(disc(side)), target.upload(roughened(corner))
    spotted = target.upload(many_bands(corner, 4))
    return {
        **predicts,
        "crf": partial(gpuseg.segment, image, method="crf", backend=backend),
        "hybrid `predict`, masked": partial(predicts["hybrid `predict`"], mask=mask),
        **{f"{name} `fit`": work for name, work in fits.items()},
        "hints `confidence`": partial(models["hints"].confidence, image, backend=backend),
        "`segment`, with clutter": partial(gpuseg.segment, spotted, scale=1, backend=backend),
        "`segment`, with a surround": partial(gpuseg.segment, rough, backend=backend),
    }


def roughened(image: Array) -> Array:
    """An 8-bit image in 16 bits, with a nearly flat margin and scattered hot pixels."""
    rough, margin = image.astype(np.uint16), np.s_[-len(image) // 4 :]
    rough[margin] = 120 + rough[margin] % 2
    rough[3::11, 5::13] = 60_000
    return rough


def record(work: Callable[[], Any], backend: str, wanted: list[str]) -> dict[str, list[Call]]:
    """Run `work` on one worker, and return its calls to the wanted operations."""
    calls: dict[str, list[Call]] = {}

    def spy(name: str, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
        before, result = deepcopy(args), function(*args, **options)
        size = bytes_in((args, result))
        calls.setdefault(name, []).append(Call(partial(function, **options), before, size))
        return result

    target = backends.get(backend)
    with ExitStack() as patches:
        patches.enter_context(patch.object(target, "workers", 1))
        for name in wanted:
            group, function = name.split(".")
            # A copy of the module, so that one operation's calls to another are not recorded.
            members = SimpleNamespace(**vars(getattr(target, group)))
            setattr(members, function, partial(spy, name, getattr(members, function)))
            patches.enter_context(patch.object(target, group, members))
        work()
    return calls


def bytes_in(value: Any) -> int:
    """The bytes of the distinct arrays in nested tuples."""
    return sum({id(array): array.nbytes for array in _arrays(value)}.values())


def _arrays(value: Any) -> Iterator[Array]:
    if isinstance(value, tuple | list):
        for each in value:
            yield from _arrays(each)
    elif getattr(value, "ndim", 0):
        yield value
