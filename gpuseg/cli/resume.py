"""`--skip-existing`: which label files an earlier run of the same command made."""

import glob
import hashlib
import json
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import gpuseg
from gpuseg.cli import inputs
from gpuseg.cli.inputs import STEM, Input
from gpuseg.io import fingerprints
from gpuseg.io.destinations import zarr_metadata
from gpuseg.io.image import Image, ImageStack
from gpuseg.io.outputs import Outputs
from gpuseg.model import Model

DIGITS = 16  # of the settings' fingerprint, and as many for the image's stamp after them
MOST_DIGESTED = 8 << 20  # bytes; reading a larger image an extra time would slow its labelling


def fingerprint(images: Sequence[Input], args: Namespace, options: dict[str, Any]) -> str:
    """A digest of the model, or of the fit's `options`, and of all else that decides the labels."""
    settings = inputs.reading(args) | {"min_size": args.min_size or 0}
    settings["mask"] = args.mask and Path(args.mask).name
    settings |= {"exclude": Path(args.exclude).name} if args.exclude else {}
    if args.hints:  # the images share one fit, so each of them bears on all the labels
        hints = {inputs.filled(args.hints, image) for image in images}
        parts = {*hints, *(path.with_suffix(".dbf") for path in hints)}  # a shapefile's classes
        settings["hints"] = sorted(_digest(path) for path in parts if path.is_file())
        settings |= {"field": args.hints_field, "images": [image.stem for image in images]}
        settings["stamps"] = [_stamp_now(image, args, None) for image in images]
    if args.model:
        settings["model"] = _digest(args.model)
    else:
        settings |= {name: repr(value) for name, value in options.items() if name != "backend"}
        settings["version"] = gpuseg.__version__
    return _short_digest(settings)


def stamp(image: Image | ImageStack) -> str:
    """A digest that changes with any file that an image or its masks are read from."""
    folders = {path.parent for path in image.files if path in zarr_metadata(path.parent)}
    chunks = sorted(path for folder in folders for path in folder.rglob("*"))
    files = list(filter(Path.is_file, [*image.files, *chunks]))
    states = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
    small = sum(size for size, _ in states) <= MOST_DIGESTED
    return _short_digest(list(map(_digest, files)) if small else states)


def _stamp_now(given: Input, args: Namespace, model: Model | None) -> str | None:
    """A bad file and its notices are reported in their turn."""
    with (
        suppress(Exception),
        warnings.catch_warnings(action="ignore"),
        inputs.open_image(given, args, model) as image,
    ):
        return stamp(image)
    return None


def _short_digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:DIGITS]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def still_to_do(
    jobs: dict[Input, Outputs], template: str, wanted: str, args: Namespace, model: Model | None
) -> dict[Input, Outputs]:
    """Drop the images that are done. Raise ValueError if other labels would stay among the new."""
    done = set()
    for image, out in (job for job in jobs.items() if job[1].labels.exists()):
        found = fingerprints.read(out.labels) or ""
        if found[:DIGITS] != wanted:
            problem = "was not made with this model and these settings"
            problem += ", or its hints or one of the images has changed" * bool(args.hints)
        elif found[DIGITS:] and found[DIGITS:] != _stamp_now(image, args, model):
            problem = f"was made before {image.path} or its mask was changed"
        else:
            done.add(image)
            continue
        if not args.overwrite:
            raise ValueError(
                f"{out.labels} {problem}: add --overwrite to do such images again, or write to "
                "another folder"
            )
    ours = {path.resolve() for out in jobs.values() for path in out.paths}
    pattern = glob.escape(template).replace(STEM, "*")
    for name in sorted(glob.glob(pattern)) if STEM in template else ():  # noqa: PTH207 (absolute)
        other = None if Path(name).resolve() in ours else fingerprints.read(Path(name))
        if other is not None and other[:DIGITS] != wanted:
            raise ValueError(
                f"{name} was made with another model or other settings, and would stay among the "
                "new labels: remove it, or write to another folder"
            )
    return {
        image: out
        for image, out in jobs.items()
        if image not in done or not all(map(Path.exists, out.paths))
    }
