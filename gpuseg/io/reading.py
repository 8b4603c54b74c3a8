"""Open a file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpuseg.io.image import Image


def open(
    path: str | os.PathLike[str],
    *,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    level: int = 0,
    plane: int | None = None,
    mask: Any = None,
    log: bool = False,
    skip_glass: bool = False,
    channel_axis: int | None = None,
) -> Image:
    """Open an image file. `bands` count from 1; `level` and `plane` from 0."""
    return Image(Path(path))


def open_labels(path: str | os.PathLike[str]) -> Image:
    """Open a label image or a mask: one band, and a palette's indices rather than its colours."""
    return Image(Path(path))
