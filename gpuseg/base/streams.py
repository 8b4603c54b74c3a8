"""Labels that are computed tile by tile, as they are consumed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gpuseg.base.arrays import Array
from gpuseg.base.sources import NoValidPixelError, Source
from gpuseg.base.windows import Window


@dataclass(frozen=True)
class LabelStream:
    """An image's labels, computed as they are iterated over: (window, labels), row by row."""

    shape: tuple[int, int]
    n_classes: int
    tiles: Callable[[], Iterator[tuple[Window, Array]]]
    source: Source | None = None  # so that a writer can copy its georeferencing, and spare it
    settings: Mapping[str, Any] = field(default_factory=dict)  # for a file's tags

    def __iter__(self) -> Iterator[tuple[Window, Array]]:
        any_valid = False
        for window, labels in self.tiles():
            any_valid = any_valid or bool(labels.any())
            yield window, labels
        if not any_valid:
            raise NoValidPixelError
