"""`gpuseg segment`."""

import time
from argparse import Namespace
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

import gpuseg
from gpuseg import backends
from gpuseg.api.options import as_request
from gpuseg.backends.base import BackendError
from gpuseg.base import limits
from gpuseg.base.arrays import Array
from gpuseg.base.limits import as_tile, whole_number
from gpuseg.base.missing import NOTABLE_SHARE, without_empty_bands, worst_band
from gpuseg.base.sources import Source
from gpuseg.base.streams import SMALL_PIXELS, StackStream, Stream
from gpuseg.base.windows import Window
from gpuseg.cli import batch, batch_table, fit, inputs, messages, method, resume, side_by_side
from gpuseg.cli.inputs import Input
from gpuseg.io.atomic import unwinding_on_termination
from gpuseg.io.inputs import as_source
from gpuseg.io.outputs import ZARR, Outputs, has_suffix
from gpuseg.methods.base import Fittable
from gpuseg.model import Model
from gpuseg.model.fitting import fit_model

FITTING = {
    "n_classes": "-k",
    "method": "--method",
    "scale": "--scale",
    "seed": "--seed",
    "set": "--set",
    "hints": "--hints",
    "hints_field": "--hints-field",
}
BLAMED_SHARE = 0.2  # of the unlabelled pixels, from which the summary names the band behind them
SMALL_BYTES = 4 * SMALL_PIXELS  # files up to this size are done side by side


def run(args: Namespace) -> int:
    """Label each image. A bad one is reported, and the rest go on."""
    model = _load_model(args) if args.model else None
    options = {} if model else method.options(args)
    _check(args, options)
    images = inputs.expand(args)
    fingerprint = resume.fingerprint(images, args, options)
    plan = batch.plan(images, args, fingerprint, model)
    failed: set[Input] = set()
    if args.hints:
        members = fit.open_members(images, args)
        if not (model := fit.fit_members(members, args, options)):
            return 1
        failed = set(plan.to_do) - {member.given for member in members}  # and reported
    elif len(images) > 1 and not model:
        messages.notice("each image gets its own classes; `gpuseg fit` and --model share one set")
    run = _Run(args, model, options, fingerprint)
    results = run.all({one: plan.outputs[one] for one in plan.to_do if one not in failed})
    with (
        unwinding_on_termination(),
        closing(results),
    ):
        for image, result in results:
            if isinstance(result, BackendError | ConnectionError):
                raise result  # the other images would fail in the same way
            if isinstance(result, Exception):
                messages.failure(result, image.path)
                failed.add(image)
            elif not args.quiet:
                messages.result(result)
    done = {image: out.labels for image, out in plan.outputs.items() if image not in failed}
    if plan.table and done:
        batch_table.write(plan.table, done, args, model)
    skipped = len(images) - len(plan.to_do)
    if (len(images) > 1 or skipped) and not args.quiet:
        print(f"{len(plan.to_do) - len(failed)} done, {skipped} skipped, {len(failed)} failed")
    return 1 if failed else 0


def _load_model(args: Namespace) -> Model:
    """Load the model, and refuse the options that contradict it."""
    if given := [flag for name, flag in FITTING.items() if getattr(args, name) is not None]:
        raise ValueError(
            f"{' and '.join(given)} cannot go with --model, whose classes are already fitted: "
            "pass such options to `gpuseg fit`"
        )
    model = Model.load(args.model)
    if args.log and model.reading is not None and not model.reading.get("log"):
        raise ValueError(f"{args.model} was fitted without --log: leave it out, or fit with it")
    return model


def _check(args: Namespace, options: dict[str, Any]) -> None:
    """Refuse once what would be wrong for every image."""
    as_tile(args.tile)
    if args.force and not args.model:
        raise ValueError("--force goes with --model; to replace files, pass --overwrite")
    whole_number("--min-size", args.min_size, 0, limits.MAX_PIXELS)
    if not args.scheduler:
        backends.get(args.backend)
    elif options and not isinstance(options["method"], Fittable):
        raise ValueError("the crf labels an image as a whole: use the hybrid with --scheduler")
    if args.confidence and options and not isinstance(options["method"], Fittable):
        raise ValueError("the crf gives no confidence: use the hybrid")


@dataclass(frozen=True)
class _Run:
    """What the images of one command share."""

    args: Namespace
    model: Model | None
    options: dict[str, Any]
    fingerprint: str

    def all(
        self, jobs: dict[Input, Outputs]
    ) -> Generator[tuple[Input, str | Exception], None, None]:
        """Each image's summary or error, in order. Small ones are done side by side."""
        for small, group in groupby(jobs.items(), lambda job: _is_small(job[0])):
            some = list(group)
            results: Iterator[str | Exception] = map(self._attempt, some)
            if small and len(some) > 1 and not self.args.scheduler:
                on_cpu = backends.get(self.args.backend).name == "numpy"
                results = side_by_side.run(partial(self._attempt, alone=False), some, on_cpu)
            yield from zip((image for image, _ in some), results, strict=True)

    def _attempt(self, job: tuple[Input, Outputs], alone: bool = True) -> str | Exception:
        try:
            return self._segment(*job, alone)
        except Exception as error:
            return error

    def _segment(self, given: Input, outputs: Outputs, alone: bool) -> str:
        args, model, options, start = self.args, self.model, self.options, time.perf_counter()
        with inputs.open_image(given, args, model) as opened:
            if opened.georeference.on_map and has_suffix(outputs.labels, ".npy", ZARR):
                messages.notice("this format drops the georeferencing, which a .tif would keep")
            settings = self._settings(given, self.fingerprint + resume.stamp(opened))
            image = as_source(opened) if model else without_empty_bands(as_source(opened))
            if model is None and isinstance(options["method"], Fittable):
                request = as_request(args.n_classes, args.scale, options["rng"], args.backend)
                model = fit_model([image], options["method"], request, bool(outputs.confidence))
            labelled: list[int] = []  # pixels, tile by tile
            if model:
                labels: Any = _counted(self._stream(model, image), labelled)
                image, count, level = labels.source, model.n_classes, f" by {model.level}"
            else:
                labels = gpuseg.segment(image, tile=args.tile, **options)
                count, level, labelled = int(labels.max()), "", [int(np.count_nonzero(labels))]
                settings |= {"method": args.method, "scale": args.scale, "n_classes": count}
            products = {kind: path for kind, path in vars(outputs).items() if kind != "labels"}
            gpuseg.write(
                outputs.labels,
                labels,
                like=image,
                min_size=args.min_size,
                settings=settings,
                overwrite=args.overwrite,
                progress=alone and not args.quiet,
                **products,
            )
            classes = "1 class" if count == 1 else f"{count} classes"
            gaps = "" if args.quiet else _unlabelled(image, sum(labelled))
        seconds = time.perf_counter() - start
        return f"{given.path} -> {outputs.labels}: {classes}{level}{gaps}, {seconds:.1f} s"

    def _settings(self, given: Input, fingerprint: str) -> dict[str, Any]:
        """For the files' tags."""
        args = self.args
        settings = {"seed": self.options.get("rng"), "model": args.model and args.model.name}
        settings |= {"set": method.changes(args) or None, "fingerprint": fingerprint}
        settings |= {name: getattr(args, name) for name in ("nodata", "plane", "channel_axis")}
        layers = inputs.layers(given, args, (*inputs.LAYERS, "hints"))
        settings |= {"source": [path.name for path in given.bands]} if given.bands else {}
        return settings | {kind: path.name for kind, path in layers.items()}

    def _stream(self, model: Model, image: Source) -> Stream:
        args = self.args
        force = args.force or not args.model  # an image suits its own classes
        if not args.scheduler:
            return model.stream(image, tile=args.tile, backend=args.backend, force=force)
        from gpuseg.pipeline import cluster

        return cluster.stream(model, image, args.scheduler, args.tile, args.backend, force=force)


def _is_small(image: Input) -> bool:
    return (
        all(map(Path.is_file, image.files))
        and sum(f.stat().st_size for f in image.files) <= SMALL_BYTES
    )


def _counted(stream: Any, labelled: list[int]) -> Stream:
    """The same stream, which adds each tile's number of labelled pixels to a list."""
    if isinstance(stream, StackStream):
        planes: Any = [_counted(plane, labelled) for plane in stream.planes]
        return replace(stream, planes=planes)

    def tiles() -> Iterator[tuple[Window, Array]]:
        for window, labels in stream.tiles():
            labelled.append(int(np.count_nonzero(labels)))
            yield window, labels

    return replace(stream, tiles=tiles)


def _unlabelled(image: Source, labelled: int) -> str:
    """The share of pixels with no label, and the band that alone is behind much of it."""
    share = 1 - labelled / (image.shape[0] * image.shape[1])
    if not share:
        return ""
    text = f", {share:.1%} unlabelled" if share >= 0.001 else ", under 0.1% unlabelled"
    band = worst_band(image) if share >= NOTABLE_SHARE else None
    if band is None or band[1] < BLAMED_SHARE * share:
        return text
    return f"{text} (about {min(band[1], share):.0%} only for lack of {band[0]!r})"
