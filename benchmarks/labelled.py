"""Sets of images with a ground truth: a data folder's, and generated ones.

A data folder has a folder for each set, of images NAME.png, .jpg or .tif beside NAME_gt.png.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from skimage.io import imread

from benchmarks import inputs
from gpuseg import scenes
from gpuseg.base.arrays import Array

UNLABELLED = 255
TRUTH, GREY, GENERATED = "_gt.png", "-grey", "generated"
ALSO_GREY = ("prague", GENERATED)
MOSAICS = ("prague", "prague-grey", "outex", "brodatz-mosaics")
REAL = (
    *("steel", "aerial", "radar", "photos", "land-cover"),
    *("sandstone", "superalloy", "lung", "brain", "axons"),
)
GENERATED_SIDE, GENERATED_COUNTS = 512, (2, 3, 4, 5, 6, 7, 8, 9)


class Case(NamedTuple):
    image: Array
    truth: Array

    @property
    def n_classes(self) -> int:
        return len(np.setdiff1d(self.truth, UNLABELLED))


def set_names(data: Path | None) -> list[str]:
    """The sets in a data folder, then the generated ones."""
    found = {truth.parent.name for truth in data.glob(f"*/*{TRUTH}")} if data else set()
    if data and not found:
        raise ValueError(f"{data} has no folder of images with their NAME{TRUTH}")
    names = []
    for name in dict.fromkeys([*MOSAICS, *REAL, *sorted(found), GENERATED]):
        if name in found or name == GENERATED:
            names += [name, name + GREY] if name in ALSO_GREY else [name]
    return names


def cases(data: Path | None, name: str) -> Iterator[Case]:
    """The images of one of `set_names(data)`."""
    if name.endswith(GREY) and (colour := name.removesuffix(GREY)) in ALSO_GREY:
        return (Case(inputs.grey(image), truth) for image, truth in cases(data, colour))
    if name == GENERATED:
        return map(_generated, GENERATED_COUNTS)
    return map(_read, sorted((data / name).glob(f"*{TRUTH}")))


def _read(truth: Path) -> Case:
    stem = truth.name.removesuffix(TRUTH)
    for image in sorted(truth.parent.iterdir()):
        if image.stem == stem:
            read = tifffile.imread if image.suffix == ".tif" else imread
            return Case(read(image), imread(truth))
    raise ValueError(f"{truth} has no image called {stem} beside it")


def _generated(count: int) -> Case:
    """Two regions for each texture, so that a class has to be found again in another place."""
    textures = np.random.default_rng(count).choice(scenes.N_TEXTURES, count, replace=False)
    shape = GENERATED_SIDE, GENERATED_SIDE
    return Case(*scenes.mosaic(shape, textures.tolist(), 2 * count, rng=count))
