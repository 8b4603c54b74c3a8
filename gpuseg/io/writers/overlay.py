"""The image tinted by class, as an ordinary picture."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from gpuseg.base.arrays import Array
from gpuseg.base.class_names import title
from gpuseg.base.pictures import shrink
from gpuseg.base.sources import Source
from gpuseg.palette import PALETTE

MIN_TEXT, TEXT_PER_WIDTH = 12, 60  # the legend's letters are this high, or this part of the width
JPEG = {"format": "JPEG", "quality": 92}
FORMATS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG", "compress_level": 1},  # more takes far longer, and texture resists it
    ".jpg": JPEG,
    ".jpeg": JPEG,
}


def write(
    file: BinaryIO, path: Path, image: Source, labels: Source, names: Mapping[int, str]
) -> None:
    """Write the picture in the format that `path` names, with its legend underneath."""
    shrunk = shrink(image, labels)
    present = np.flatnonzero(np.bincount(shrunk.labels.ravel())[1:]) + 1
    legend = _legend(sorted({*present.tolist(), *names}), names, shrunk.labels.shape[1])
    picture = PIL.Image.fromarray(np.vstack([shrunk.overlay(), legend]))
    picture.save(_WithoutDescriptor(file), **FORMATS[path.suffix.lower()])  # type: ignore[arg-type]


def _legend(classes: list[int], names: Mapping[int, str], width: int) -> Array:
    """A swatch and a title for each class, in as many lines as they need."""
    size = max(MIN_TEXT, width // TEXT_PER_WIDTH)
    font, gap = ImageFont.load_default(size), size // 2
    entries, x, y = [], gap, gap
    for label in classes:
        text = title(label, names)
        length = size + gap + font.getlength(text)
        if x > gap and x + length > width:
            x, y = gap, y + size + gap
        entries.append((label, text, x, y))
        x += int(length) + 3 * gap
    strip = PIL.Image.new("RGB", (width, y + size + gap), "white")
    draw = ImageDraw.Draw(strip)
    for label, text, x, y in entries:
        draw.rectangle((x, y, x + size, y + size), tuple(PALETTE[label].tolist()))
        draw.text((x + size + gap, y + gap), text, "black", font, "lm")
    return np.asarray(strip)


class _WithoutDescriptor:
    """Given a descriptor, Pillow writes to it directly and can miss a short write."""

    def __init__(self, file: BinaryIO) -> None:
        self.write = file.write
