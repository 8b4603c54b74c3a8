"""`--skip-existing`: which label files an earlier run of the same command made."""

import glob
import hashlib
import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import gpuseg
from gpuseg.cli import inputs
from gpuseg.cli.inputs import STEM
from gpuseg.io import fingerprints
from gpuseg.io.outputs import Outputs

DIGITS = 16


def fingerprint(args: Namespace, options: dict[str, Any]) -> str:
    """A digest of the model, or of the fit's `options`, and of all else that decides the labels."""
    settings = inputs.reading(args) | {"min_size": args.min_size or 0}
    settings["mask"] = args.mask and Path(args.mask).name
    if args.model:
        settings["model"] = hashlib.sha256(args.model.read_bytes()).hexdigest()
    else:
        settings |= {name: repr(value) for name, value in options.items() if name != "backend"}
        settings["version"] = gpuseg.__version__
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:DIGITS]


def still_to_do(
    jobs: dict[Path, Outputs], template: str, wanted: str, overwrite: bool
) -> dict[Path, Outputs]:
    """Drop the images that are done. Raise ValueError if other labels would stay among the new."""
    made = {
        out.labels: fingerprints.read(out.labels) for out in jobs.values() if out.labels.is_file()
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
        if made.get(out.labels) != wanted or not all(map(Path.is_file, out.paths))
    }
