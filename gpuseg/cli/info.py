"""`gpuseg info`."""

import warnings
import zipfile
from argparse import Namespace

from gpuseg.cli import inputs, messages
from gpuseg.io import IMAGE_SUFFIXES
from gpuseg.model import Model


def run(args: Namespace) -> int:
    """Describe each image or model. A bad one is reported, and the rest go on."""
    status = 0
    for path in inputs.expand(args.inputs):
        try:
            if path.suffix.lower() not in IMAGE_SUFFIXES and zipfile.is_zipfile(path):
                print(f"{path}: {describe(Model.load(path))}")
                continue
            # The description holds the notices.
            with warnings.catch_warnings(action="ignore"), inputs.open_image(path, args) as image:
                print(image.describe())
        except Exception as error:
            messages.failure(error, path)
            status = 1
    return status


def describe(model: Model) -> str:
    """A model in one line, with the reading options that it keeps."""
    flags = [
        f" --{name.replace('_', '-')}"
        + ("" if value is True else f" {str(value).strip('[]').replace(' ', '')}")
        for name, value in (model.reading or {}).items()
    ]
    return (
        f"{model.method} model of {model.n_classes} class{'es' * (model.n_classes != 1)} "
        f"at scale {model.scale}, for {model.n_bands}-band {model.dtype} images"
        + (f" read with{''.join(flags)}" if flags else "")
    )
