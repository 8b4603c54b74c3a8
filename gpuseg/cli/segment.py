"""`gpuseg segment`."""

import time
from argparse import Namespace
from pathlib import Path
from typing import Any

import gpuseg
from gpuseg import backends
from gpuseg.backends.base import BackendError
from gpuseg.base import limits
from gpuseg.base.limits import as_tile, whole_number
from gpuseg.base.streams import LabelStream
from gpuseg.cli import batch, inputs, messages, method
from gpuseg.io.image import Image
from gpuseg.io.outputs import GEOTIFF, OME, Outputs, has_suffix
from gpuseg.methods.base import Fittable
from gpuseg.model import Model

FITTING = {
    "n_classes": "-k",
    "method": "--method",
    "scale": "--scale",
    "seed": "--seed",
    "set": "--set",
}


def run(args: Namespace) -> int:
    """Label each image. A bad one is reported, and the rest go on."""
    model = _load_model(args) if args.model else None
    options = {} if model else method.options(args)
    _check(args, options)
    images = inputs.expand(args.inputs)
    jobs = batch.plan(images, args)
    if len(images) > 1 and not model:
        messages.notice("each image gets its own classes; `gpuseg fit` and --model share one set")
    failed = 0
    for path, outputs in jobs.items():
        try:
            _segment(path, outputs, model, options, args)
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
    """Load the model, and read images as it was fitted unless the options say otherwise."""
    if given := [flag for name, flag in FITTING.items() if getattr(args, name) is not None]:
        raise ValueError(
            f"{' and '.join(given)} cannot go with --model, whose classes are already fitted: "
            "pass such options to `gpuseg fit`"
        )
    model = Model.load(args.model)
    if args.log and model.reading is not None and not model.reading.get("log"):
        raise ValueError(f"{args.model} was fitted without --log: leave it out, or fit with it")
    for name, value in (model.reading or {}).items():
        if getattr(args, name) is None:
            setattr(args, name, value)
    return model


def _check(args: Namespace, options: dict[str, Any]) -> None:
    """Refuse once what would be wrong for every image."""
    as_tile(args.tile)
    whole_number("--min-size", args.min_size, 0, limits.MAX_PIXELS)
    if not args.scheduler:
        backends.get(args.backend)
    elif options and not isinstance(options["method"], Fittable):
        raise ValueError("the crf labels an image as a whole: use the hybrid with --scheduler")


def _segment(
    path: Path, outputs: Outputs, model: Model | None, options: dict[str, Any], args: Namespace
) -> None:
    start = time.perf_counter()
    with inputs.open_image(path, args) as image:
        _mind_georeference(image, outputs.labels)
        if model is None and isinstance(options["method"], Fittable):
            model = gpuseg.fit(image, **options)
        settings = {"seed": options.get("rng"), "model": args.model and args.model.name}
        settings |= {"set": method.changes(args) or None, "nodata": args.nodata}
        settings |= {"plane": args.plane, "channel_axis": args.channel_axis}
        settings |= {"mask": args.mask and inputs.filled(args.mask, path).name}
        if model:
            labels: Any = _stream(model, image, args)
            count = model.n_classes
        else:
            labels = gpuseg.segment(image, tile=args.tile, **options)
            count = int(labels.max())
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
        seconds = time.perf_counter() - start
        print(f"{path} -> {outputs.labels}: {classes}, {seconds:.1f} s", flush=True)


def _stream(model: Model, image: Image, args: Namespace) -> LabelStream:
    if not args.scheduler:
        return model.stream(image, tile=args.tile, backend=args.backend)
    from gpuseg.pipeline import cluster

    return cluster.stream(model, image, args.scheduler, args.tile, args.backend)


def _mind_georeference(image: Image, path: Path) -> None:
    place = image.georeference
    keeps = has_suffix(path, *GEOTIFF) and not has_suffix(path, *OME)
    if (place.transform or place.gcps or place.rpcs) and not keeps:
        messages.notice("this format drops the georeferencing, which a plain .tif would keep")
