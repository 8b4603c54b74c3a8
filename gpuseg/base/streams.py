"""Labels that are computed tile by tile, as they are consumed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from gpuseg.base.arrays import Array
from gpuseg.base.sources import NoValidPixelError, Source
from gpuseg.base.threads import cpu_workers, ordered_map
from gpuseg.base.windows import Window

Tiles: TypeAlias = Iterable[tuple[Window, Array]]
SMALL_PIXELS = 1 << 21  # an image with fewer has too few tiles to occupy every core


@dataclass(frozen=True)
class LabelStream:
    """An image's labels, computed as they are iterated over: (window, labels), row by row."""

    shape: tuple[int, int]
    n_classes: int
    tiles: Callable[[], Iterator[tuple[Window, Array]]]
    source: Source | None = None  # so that a writer can copy its georeferencing, and spare it
    settings: Mapping[str, Any] = field(default_factory=dict)  # for a file's tags
    classes: tuple[int, ...] = ()  # their numbers, if those need not be 1 to `n_classes`
    names: Mapping[int, str] = field(default_factory=dict)
    confidence: "LabelStream | None" = None  # of these labels; it costs nothing until it is read

    def __iter__(self) -> Iterator[tuple[Window, Array]]:
        for tiles in by_plane([self]):
            yield from tiles


@dataclass(frozen=True)
class StackStream:
    """A stack's labels, computed as they are iterated over: (plane, window, labels)."""

    planes: Sequence[LabelStream]
    source: Source

    def __iter__(self) -> Iterator[tuple[int, Window, Array]]:
        for plane, tiles in enumerate(by_plane(self.planes)):
            for window, labels in tiles:
                yield plane, window, labels


Stream: TypeAlias = LabelStream | StackStream


def plane_streams(stream: Stream) -> Sequence[LabelStream]:
    """A stream for each plane."""
    return stream.planes if isinstance(stream, StackStream) else [stream]


def by_plane(streams: Sequence[LabelStream]) -> Iterator[Tiles]:
    """Each plane's tiles, to be used up in turn. Raises at the end if no pixel had a label."""
    any_valid = False

    def watched(tiles: Tiles) -> Tiles:
        nonlocal any_valid
        for window, labels in tiles:
            any_valid = any_valid or bool(labels.any())
            yield window, labels

    first = streams[0]
    planes: Iterable[Tiles] = (stream.tiles() for stream in streams)
    on_device = first.source is not None and first.source.on_device
    if len(streams) > 1 and first.shape[0] * first.shape[1] < SMALL_PIXELS and not on_device:
        planes = ordered_map(lambda stream: list(stream.tiles()), streams, cpu_workers())
    yield from map(watched, planes)
    if not any_valid:
        raise NoValidPixelError
