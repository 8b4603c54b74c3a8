"""Which files each image of `gpuseg segment` is written to, all settled before any work."""

import os
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gpuseg.cli import resume
from gpuseg.cli.inputs import STEM, Input, filled, is_folder, named_files, open_image
from gpuseg.io import IMAGE_SUFFIXES
from gpuseg.io.destinations import Inputs, check_apart, check_destinations, folder_of
from gpuseg.io.outputs import SUFFIXES, ZARR, Outputs, has_suffix
from gpuseg.model import Model

NAMES_IN_A_FOLDER = {
    "labels": f"{STEM}.tif",
    "regions": f"{STEM}_regions.tif",
    "overlay": f"{STEM}_overlay.png",
    "csv": f"{STEM}.csv",
    "polygons": f"{STEM}.geojson",
    "confidence": f"{STEM}_confidence.tif",
}


class Plan(NamedTuple):
    outputs: dict[Input, Outputs]  # of every image
    to_do: list[Input]
    table: Path | None  # one for all the images


def plan(images: Sequence[Input], args: Namespace, fingerprint: str, model: Model | None) -> Plan:
    """Settle each image's outputs, and make the folders that a batch needs."""
    folders = [path for path in args.inputs if is_folder(path)]
    several = len(images) > 1 or bool(folders and not args.stack)
    given, table = vars(args) | {"labels": args.output}, None
    if several and args.csv and STEM not in args.csv and has_suffix(Path(args.csv), ".csv"):
        table = Path(given.pop("csv"))
    templates = {
        kind: _template(given[kind], kind, several)
        for kind in NAMES_IN_A_FOLDER
        if given.get(kind) is not None
    }
    jobs = everything = {
        image: Outputs(**{kind: filled(template, image) for kind, template in templates.items()})
        for image in images
    }
    _check_stems(jobs)
    paths = [path for outputs in jobs.values() for path in outputs.paths]
    paths += [table] if table else []
    inputs = Inputs(named_files(images, args))
    if args.overwrite and any(path.exists() for path in paths):
        inputs = Inputs([*named_files(images, args), *_indirect_inputs(images, args)])
    check_apart(paths, inputs)
    _check_outside(paths, Inputs(folders))
    if args.skip_existing:
        jobs = resume.still_to_do(jobs, templates["labels"], fingerprint, args, model)
    for outputs in jobs.values():
        for kind in (kind for kind, template in templates.items() if STEM in template):
            getattr(outputs, kind).parent.mkdir(parents=True, exist_ok=True)
        check_destinations(outputs.paths, inputs, args.overwrite)
    check_destinations([table] if table else [], inputs, args.overwrite)
    return Plan(everything, list(jobs), table)


def _template(text: str, kind: str, several: bool) -> str:
    """Turn a folder into a name with `{stem}`, and refuse one name for several images."""
    path = Path(text)
    names_a_file = has_suffix(path, *SUFFIXES[kind], *IMAGE_SUFFIXES)
    if (text.endswith(("/", os.sep)) and not has_suffix(path, ZARR)) or is_folder(path):
        return str(path / NAMES_IN_A_FOLDER[kind])
    if not several or STEM in text:
        return text
    if names_a_file or path.exists():
        example = path.with_name(f"{STEM}_{path.name}")
        raise ValueError(
            f"several images cannot all be written to {text}: give a folder, or '{example}'"
        )
    return str(path / NAMES_IN_A_FOLDER[kind])


def _check_stems(jobs: dict[Input, Outputs]) -> None:
    owners: dict[Path, Input] = {}
    for image, outputs in jobs.items():
        if (other := owners.setdefault(outputs.labels, image)) != image:
            raise ValueError(
                f"{other.path} and {image.path} would both be written to {outputs.labels}: "
                "rename one, or segment them apart"
            )


def _check_outside(paths: Sequence[Path], folders: Inputs) -> None:
    for path in paths:
        if path.suffix.lower() in IMAGE_SUFFIXES and folder_of(path) in folders:
            raise ValueError(
                f"{path} would be in the folder of images, and a rerun would take it for one: "
                "write to another folder"
            )


def _indirect_inputs(images: Sequence[Input], args: Namespace) -> list[Path]:
    """Files that the images are read from besides their own, such as a mosaic's parts."""
    files: list[Path] = []
    for given in images:
        # A bad file and its notices are reported in their turn.
        with (
            suppress(Exception),
            warnings.catch_warnings(action="ignore"),
            open_image(given, args) as image,
        ):
            files += image.files
    return files
