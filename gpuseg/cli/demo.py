"""`gpuseg demo`."""

import hashlib
import os
import time
from argparse import Namespace
from itertools import count
from pathlib import Path

import numpy as np
import PIL.Image
from PIL.PngImagePlugin import PngInfo

import gpuseg
from gpuseg import backends, metrics, scenes
from gpuseg.base.pictures import Picture
from gpuseg.io.atomic import staged
from gpuseg.io.destinations import Inputs, sidecars

SHAPE, TEXTURES, REGIONS = (512, 512), 5, 8
GAP = 8  # white pixels between the panels
MARK = "gpuseg demo"  # a text chunk with the pixels' digest, by which a rerun knows its own file


def run(args: Namespace) -> int:
    """Segment a mosaic, print the score, and save the image beside the result."""
    path = _free_name()
    with staged([path], Inputs(), overwrite=True) as staged_files:
        image, truth = scenes.mosaic(SHAPE, TEXTURES, REGIONS)
        start = time.perf_counter()
        labels = gpuseg.segment(image)
        seconds = time.perf_counter() - start
        gap = np.full((SHAPE[0], GAP, 3), 255, np.uint8)
        picture = PIL.Image.fromarray(np.hstack([image, gap, Picture(image, labels, 1).overlay()]))
        text = PngInfo()
        text.add_text(MARK, _digest(picture))
        with staged_files.create(path) as file:
            picture.save(file, "PNG", pnginfo=text)
    print(
        f"Segmented a {SHAPE[1]} x {SHAPE[0]} mosaic of {TEXTURES} textures "
        f"in {seconds:.2f} s on the {backends.get().name} backend, with no class count given."
    )
    print(metrics.score(labels, truth))
    print(f"Wrote {path}: the image, and its classes beside it.")
    return 0


def _free_name() -> Path:
    """The first name that is unused, or holds an earlier demo's picture that nobody has edited."""
    names = (Path(f"gpuseg-demo-{n}.png" if n > 1 else "gpuseg-demo.png") for n in count(1))
    unclaimed = (path for path in names if not sidecars(path, Inputs()))
    return next(path for path in unclaimed if not os.path.lexists(path) or _is_ours(path))


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    try:
        with PIL.Image.open(path) as picture:
            return MARK in picture.info and picture.info[MARK] == _digest(picture)
    except (OSError, PIL.Image.DecompressionBombError):
        return False


def _digest(picture: PIL.Image.Image) -> str:
    return hashlib.sha256(picture.tobytes()).hexdigest()
