"""The images that a command was given, and how they are opened."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gpuseg
from gpuseg.io import IMAGE_SUFFIXES
from gpuseg.io.image import Image
from gpuseg.io.outputs import OME, has_suffix
from gpuseg.model import Model

STEM = "{stem}"
READING = (
    "bands",
    "nodata",
    "level",
    "plane",
    "channel_axis",
    "log",
    "skip_glass",
    "raw",
    "pixel_size",
)


def expand(paths: Sequence[Path]) -> list[Path]:
    """Replace each folder by the images directly in it, in order of name. None comes twice."""
    found = []
    for path in paths:
        inside = sorted(filter(_is_image, path.iterdir())) if path.is_dir() else [path]
        if not inside:
            raise ValueError(f"{path} holds no image file; its subfolders are not searched")
        found += inside
    return list(dict.fromkeys(found))


def _is_image(path: Path) -> bool:
    hidden = path.name.startswith(".")
    return path.suffix.lower() in IMAGE_SUFFIXES and not hidden and not path.is_dir()


def filled(template: str, image: Path) -> Path:
    """A name with `{stem}` replaced by the image's name, less its suffix."""
    stem = Path(image.stem).stem if has_suffix(image, *OME) else image.stem
    return Path(template.replace(STEM, stem))


def open_image(path: Path, args: Namespace, model: Model | None = None) -> Image:
    """Open an image with the reading options that were given, and otherwise with the model's."""
    mask = filled(args.mask, path) if args.mask else None
    return (model.open if model else gpuseg.open)(path, mask=mask, **reading(args))


def reading(args: Namespace) -> dict[str, Any]:
    """The reading options that were given, the mask apart."""
    return {name: value for name in READING if (value := getattr(args, name)) is not None}


def named_files(images: Sequence[Path], args: Namespace) -> list[Path]:
    """The images with their masks and the model: the inputs that are known without opening any."""
    masks = [filled(args.mask, image) for image in images if args.mask]
    model = getattr(args, "model", None)
    return [*images, *masks, *([model] if model else [])]
