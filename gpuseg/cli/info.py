"""`gpuseg info`."""

import warnings
import zipfile
from argparse import Namespace

from gpuseg.base.missing import empty_bands
from gpuseg.cli import inputs, messages
from gpuseg.io import IMAGE_SUFFIXES
from gpuseg.io.inputs import as_source
from gpuseg.model import Model
from gpuseg.pipeline.suitability import length


def run(args: Namespace) -> int:
    """Describe each image or model. A bad one is reported, and the rest go on."""
    status = 0
    for given in inputs.expand(args):
        path = given.path
        try:
            if path.suffix.lower() not in IMAGE_SUFFIXES and zipfile.is_zipfile(path):
                messages.result(f"{path}: {describe(Model.load(path))}")
                continue
            # The description holds the notices.
            with warnings.catch_warnings(action="ignore"), inputs.open_image(given, args) as image:
                messages.result(image.describe())
                if empty := ", ".join(
                    image.band_names[band] for band in empty_bands(as_source(image))
                ):
                    messages.result(f"  {'left out':14}for holding no value: {empty}")
        except Exception as error:
            messages.failure(error, path)
            status = 1
    return status


def describe(model: Model) -> str:
    """A model in one line, with the reading options that it keeps, and a line for each class."""
    flags = [
        f" --{name.replace('_', '-')}"
        + ("" if value is True else f" {str(value).strip('[]').replace(' ', '')}")
        for name, value in (model.reading or {}).items()
    ]
    shares, names = model.shares, model.names
    classes = [
        f"\n  {n:3}  {_percent(shares.get(n)):>4}  {names.get(n, '')}".rstrip()
        for n in model.classes
    ]
    return (
        f"{model.method} model of {model.n_classes} class{'es' * (model.n_classes != 1)} "
        f"by {model.level}, for {model.n_bands}-band {model.dtype} images"
        + (f" ({', '.join(map(repr, model.band_names))})" if model.band_names else "")
        + (f" at {length(model.pixel_size)}" if model.pixel_size else "")
        + (f" read with{''.join(flags)}" if flags else "")
        + "".join(classes if shares or names else ())
    )


def _percent(share: float | None) -> str:
    return "" if share is None else "<1%" if share < 0.005 else f"{share:.0%}"
