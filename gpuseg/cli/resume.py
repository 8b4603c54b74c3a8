"""`--skip-existing`: which label files an earlier run of the same command made."""

import glob
import hashlib
import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gpuseg
from gpuseg.cli import inputs
from gpuseg.cli.inputs import STEM, Input
from gpuseg.io import fingerprints
from gpuseg.io.outputs import Outputs

DIGITS = 16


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
    if args.model:
        settings["model"] = _digest(args.model)
    else:
        settings |= {name: repr(value) for name, value in options.items() if name != "backend"}
        settings["version"] = gpuseg.__version__
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:DIGITS]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def still_to_do(
    jobs: dict[Input, Outputs], template: str, wanted: str, overwrite: bool
) -> dict[Input, Outputs]:
    """Drop the images that are done. Raise ValueError if other labels would stay among the new."""
    made = {
        out.labels: fingerprints.read(out.labels) for out in jobs.values() if out.labels.exists()
    }
    stale = [path for path, found in made.items() if found != wanted]
    if stale and not overwrite:
        raise ValueError(
            f"{stale[0]} was not made with this model and these settings: add --overwrite to do "
            "such images again, or write to another folder"
        )
    ours = {path.resolve() for out in jobs.values() for path in out.paths}
    pattern = glob.escape(template).replace(STEM, "*")
    for name in sorted(glob.glob(pattern)) if STEM in template else ():  # noqa: PTH207 (absolute)
        if Path(name).resolve() not in ours and fingerprints.read(Path(name)) not in (None, wanted):
            raise ValueError(
                f"{name} was made with another model or other settings, and would stay among the "
                "new labels: remove it, or write to another folder"
            )
    return {
        image: out
        for image, out in jobs.items()
        if made.get(out.labels) != wanted or not all(map(Path.exists, out.paths))
    }
