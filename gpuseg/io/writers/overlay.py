"""The image tinted by class, as an ordinary picture."""

from pathlib import Path
from typing import Any, BinaryIO

import PIL.Image

from gpuseg.base.pictures import shrink
from gpuseg.base.sources import Source

JPEG = {"format": "JPEG", "quality": 92}
FORMATS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG", "compress_level": 1},  # more takes far longer, and texture resists it
    ".jpg": JPEG,
    ".jpeg": JPEG,
}


def write(file: BinaryIO, path: Path, image: Source, labels: Source) -> None:
    """Write the picture in the format that `path` names."""
    picture = PIL.Image.fromarray(shrink(image, labels).overlay())
    picture.save(_WithoutDescriptor(file), **FORMATS[path.suffix.lower()])  # type: ignore[arg-type]


class _WithoutDescriptor:
    """Given a descriptor, Pillow writes to it directly and can miss a short write."""

    def __init__(self, file: BinaryIO) -> None:
        self.write = file.write
