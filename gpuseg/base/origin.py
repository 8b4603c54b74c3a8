"""What is known of where a source's pixels come from."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gpuseg.base.sources import MaskedSource, Source
from gpuseg.base.stacks import planes_of


def unmasked(source: Source | None) -> Any:
    """The opened file or array under any masks; of a stack, its first plane."""
    source = source and planes_of(source)[0]
    return unmasked(source.image) if isinstance(source, MaskedSource) else source


def reading_of(source: Source | None) -> Mapping[str, Any] | None:
    """The options that a file was opened with and a model keeps, or None for an array."""
    return getattr(unmasked(source), "reading", None)


def georeference_of(source: Source | None) -> Any:
    """Where a file or a DataArray says that its pixels lie, or None."""
    return getattr(unmasked(source), "georeference", None)


def pixel_metres(source: Source) -> float | None:
    """The side of a pixel in metres, if it is known."""
    place = georeference_of(source)
    return place and place.pixel_metres


def files_of(sources: Iterable[Source | None]) -> list[Path]:
    """The files that sources are read from: opened files, their masks, and memory maps."""
    files: list[Path] = []
    for source in (plane for one in sources if one for plane in planes_of(one)):
        if isinstance(source, MaskedSource):
            files += files_of([source.image, source.mask])
        array = getattr(source, "array", None)
        while isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
            array = array.base
        if isinstance(array, np.memmap) and array.filename:
            files.append(Path(array.filename))
        files += getattr(source, "files", ())
    return list(dict.fromkeys(files))
