"""`gpuseg segment`."""

import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import gpuseg
from gpuseg import backends
from gpuseg.backends.base import BackendError
from gpuseg.base import limits
from gpuseg.base.arrays import Array
from gpuseg.base.limits import as_tile, whole_number
from gpuseg.base.missing import NOTABLE_SHARE, without_empty_bands, worst_band
from gpuseg.base.sources import Source
from gpuseg.base.streams import LabelStream
from gpuseg.base.windows import Window
from gpuseg.cli import batch, inputs, messages, method, resume
from gpuseg.io.outputs import Outputs, has_suffix
from gpuseg.methods.base import Fittable
from gpuseg.model import Model

FITTING = {
    "n_classes": "-k",
    "method": "--method",
    "scale": "--scale",
    "seed": "--seed",
    "set": "--set",
}
BLAMED_SHARE = 0.2  # of the unlabelled pixels, from which the summary names the band behind them


def run(args: Namespace) -> int:
    """Label each image. A bad one is reported, and the rest go on."""
    model = _load_model(args) if args.model else None
    options = {} if model else method.options(args)
    _check(args, options)
    images = inputs.expand(args.inputs)
    fingerprint = resume.fingerprint(args, options)
    jobs = batch.plan(images, args, fingerprint)
    if len(images) > 1 and not model:
        messages.notice("each image gets its own classes; `gpuseg fit` and --model share one set")
    failed = 0
    for path, outputs in jobs.items():
        try:
            _segment(path, outputs, model, options, fingerprint, args)
        except (BackendError, ConnectionError):
            raise  # the other images would fail in the same way
        except Exception as error:
            messages.failure(error, path)
            failed += 1
    skipped = len(images) - len(jobs)
    if (len(images) > 1 or skipped) and not args.quiet:
        print(f"{len(jobs) - failed} done, {skipped} skipped, {failed} failed")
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


def _segment(
    path: Path,
    outputs: Outputs,
    model: Model | None,
    options: dict[str, Any],
    fingerprint: str,
    args: Namespace,
) -> None:
    start = time.perf_counter()
    with inputs.open_image(path, args, model) as opened:
        if opened.georeference.on_map and has_suffix(outputs.labels, ".npy"):
            messages.notice("this format drops the georeferencing, which a .tif would keep")
        settings = {"seed": options.get("rng"), "model": args.model and args.model.name}
        settings |= {"set": method.changes(args) or None, "nodata": args.nodata}
        settings |= {"plane": args.plane, "channel_axis": args.channel_axis}
        settings |= {"mask": args.mask and inputs.filled(args.mask, path).name}
        settings |= {"fingerprint": fingerprint}
        image: Source = opened if model else without_empty_bands(opened)
        force = args.force or not model  # an image suits its own classes
        if model is None and isinstance(options["method"], Fittable):
            model = gpuseg.fit(image, **options)
        labelled: list[int] = []  # pixels, tile by tile
        if model:
            labels: Any = _counted(_stream(model, image, args, force), labelled)
            image, count, level = labels.source, model.n_classes, f" by {model.level}"
        else:
            labels = gpuseg.segment(image, tile=args.tile, **options)
            count, level, labelled = int(labels.max()), "", [int(np.count_nonzero(labels))]
            settings |= {"method": args.method, "scale": args.scale, "n_classes": count}
        gpuseg.write(
            outputs.labels,
            labels,
            like=image,
            regions=outputs.regions,
            overlay=outputs.overlay,
            csv=outputs.csv,
            polygons=outputs.polygons,
            min_size=args.min_size,
            settings=settings,
            overwrite=args.overwrite,
            progress=not args.quiet,
        )
        if not args.quiet:
            classes = "1 class" if count == 1 else f"{count} classes"
            seconds, gaps = time.perf_counter() - start, _unlabelled(image, sum(labelled))
            messages.result(f"{path} -> {outputs.labels}: {classes}{level}{gaps}, {seconds:.1f} s")


def _stream(model: Model, image: Source, args: Namespace, force: bool) -> LabelStream:
    if not args.scheduler:
        return model.stream(image, tile=args.tile, backend=args.backend, force=force)
    from gpuseg.pipeline import cluster

    return cluster.stream(model, image, args.scheduler, args.tile, args.backend, force=force)


def _counted(stream: LabelStream, labelled: list[int]) -> LabelStream:
    """The same stream, which adds each tile's number of labelled pixels to a list."""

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
