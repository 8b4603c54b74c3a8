"""The images that a command was given, and how they are opened."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gpuseg
from gpuseg.io import IMAGE_SUFFIXES
from gpuseg.io.band_files import check_not_bands, shared_stem
from gpuseg.io.destinations import zarr_metadata
from gpuseg.io.image import Image, ImageStack
from gpuseg.io.outputs import OME, has_suffix
from gpuseg.model import Model

STEM = "{stem}"
LAYERS = ("mask", "exclude")
READING = (
    "bands",
    "nodata",
    "level",
    "plane",
    "channel_axis",
    "plane_axis",
    "log",
    "skip_glass",
    "raw",
    "pixel_size",
)


class Input(NamedTuple):
    """One image: a file, or with `--stack` the files of its bands."""

    path: Path  # what it is called
    bands: tuple[Path, ...] = ()

    @property
    def files(self) -> tuple[Path, ...]:
        return self.bands or (self.path,)

    @property
    def stem(self) -> str:
        if self.bands:
            return self.path.absolute().name
        return (
            Path(self.path.stem).stem
            if has_suffix(self.path, *OME, ".ome.zarr")
            else self.path.stem
        )


def expand(args: Namespace) -> list[Input]:
    """Replace each folder by the images directly in it, in order of name. None comes twice.

    With `--stack`, each folder is one image, and so are the files together.
    """
    folders = {path: _images_in(path) for path in args.inputs if is_folder(path)}
    if args.stack:
        found = [Input(folder, files) for folder, files in folders.items()]
        loose = tuple(dict.fromkeys(path for path in args.inputs if path not in folders))
        return found + ([Input(loose[0].parent / shared_stem(loose), loose)] if loose else [])
    paths = list(dict.fromkeys(f for path in args.inputs for f in folders.get(path, (path,))))
    if args.stack is None and args.command != "info":
        check_not_bands(paths, "pass --stack, or --no-stack if each is an image of its own")
    return list(map(Input, paths))


def is_folder(path: Path) -> bool:
    """Whether this is a folder of images, as a Zarr one is not."""
    return path.is_dir() and not zarr_metadata(path)


def _images_in(folder: Path) -> tuple[Path, ...]:
    if inside := sorted(filter(_is_image, folder.iterdir())):
        # ENVI writes a header for a TIFF too.
        stems = {name for p in inside if not has_suffix(p, ".hdr") for name in (p.stem, p.name)}
        return tuple(p for p in inside if not (has_suffix(p, ".hdr") and p.stem in stems))
    raise ValueError(f"{folder} holds no image file; its subfolders are not searched")


def _is_image(path: Path) -> bool:
    hidden = path.name.startswith(".")
    return path.suffix.lower() in IMAGE_SUFFIXES and not hidden and not is_folder(path)


def filled(template: str, image: Input) -> Path:
    """A name with `{stem}` replaced by the image's name, less its suffix."""
    return Path(template.replace(STEM, image.stem))


def layers(image: Input, args: Namespace, kinds: Sequence[str] = LAYERS) -> dict[str, Path]:
    """The image's masks, or other files of its own, by their options' names."""
    return {kind: filled(name, image) for kind in kinds if (name := getattr(args, kind, None))}


def open_image(image: Input, args: Namespace, model: Model | None = None) -> Image | ImageStack:
    """Open an image with the reading options that were given, and otherwise with the model's."""
    opener: Any = model.open if model else gpuseg.open
    return opener(image.bands or image.path, **layers(image, args) | reading(args))


def reading(args: Namespace) -> dict[str, Any]:
    """The reading options that were given, the masks apart."""
    return {name: value for name in READING if (value := getattr(args, name)) is not None}


def named_files(images: Sequence[Input], args: Namespace) -> list[Path]:
    """The images with their masks, hints and model: the inputs known without opening any."""
    kinds, model = (*LAYERS, "hints"), getattr(args, "model", None)
    files = [file for one in images for file in (*one.files, *layers(one, args, kinds).values())]
    return files + ([model] if model else [])
