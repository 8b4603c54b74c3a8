"""Planes of one size along depth or time, which one model labels one by one."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpuseg.base import limits
from gpuseg.base.arrays import Array
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.windows import Window

AXIS_NAMES = dict.fromkeys(("z", "depth", "plane", "slice"), "Z") | {"t": "T", "time": "T"}
UNITS = {"Z": "µm", "T": "s"}


class Axis(NamedTuple):
    """An axis that planes lie along. Its step and start are in its `UNITS`."""

    name: str  # "Z" or "T"
    size: int
    step: float | None = None
    start: float = 0.0

    def __str__(self) -> str:
        apart = f", {self.step:.6g} {UNITS[self.name]} apart" if self.step else ""
        return f"{self.name} ({self.size:,}{apart})"


@dataclass(eq=False, repr=False)
class Stack:
    """Planes in reading order of `axes`. Its shape is the axes' sizes, height, width and bands."""

    axes: tuple[Axis, ...]
    planes: Sequence[Any]  # of Sources

    def __post_init__(self) -> None:
        limits.check_planes(len(self.planes))
        first = self.planes[0]
        height, width, bands = first.shape
        limits.check_size(height, width, bands, len(self.planes))
        self.shape, self.dtype = (*sizes(self.axes), *first.shape), first.dtype
        self.band_names = first.band_names

    def map(self, change: Callable[[Any], Source]) -> "Stack":
        """The stack of what `change` makes of each plane."""
        return Stack(self.axes, [change(plane) for plane in self.planes])

    def with_bands(self, bands: Sequence[int]) -> "Stack":
        """Just these bands, counted from 0."""
        return self.map(lambda plane: plane.with_bands(bands))


def sizes(axes: Sequence[Axis]) -> tuple[int, ...]:
    """How many planes there are along each axis."""
    return tuple(axis.size for axis in axes)


class JoinedPlanes(Source):
    """A stack as one tall image, so that a sample is drawn evenly across its planes."""

    def __init__(self, stack: Stack) -> None:
        self.stack, first = stack, stack.planes[0]
        self._height, width, bands = first.shape
        self.shape, self.dtype = (len(stack.planes) * self._height, width, bands), first.dtype
        self.band_names, self.on_device = first.band_names, first.on_device

    def read(self, window: Window) -> Pixels:
        (index, part), *others = self._parts(window)
        return self.read_many([window])[0] if others else self.stack.planes[index].read(part)

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        return list(map(_joined, self._gather(windows, lambda plane, at: plane.read_many(at))))

    @property
    def may_miss_values(self) -> bool:
        return self.stack.planes[0].may_miss_values

    def missing(self, windows: Sequence[Window]) -> list[Array]:
        return list(map(np.concatenate, self._gather(windows, lambda plane, at: plane.missing(at))))

    def with_bands(self, bands: Sequence[int]) -> Source:
        return JoinedPlanes(self.stack.with_bands(bands))

    def _parts(self, window: Window) -> list[tuple[int, Window]]:
        """Each plane that a window meets, and the rows of it."""
        parts, height = [], self._height
        for index in range(window.top // height, -(-window.bottom // height)):
            top, left, bottom, right = window.moved(-index * height, 0)
            parts.append((index, Window(max(top, 0), left, min(bottom, height), right)))
        return parts

    def _gather(
        self, windows: Sequence[Window], read: Callable[[Source, list[Window]], list[Any]]
    ) -> list[list[Any]]:
        """Each window's parts from the top, with one call for each plane."""
        wanted: dict[int, dict[int, Window]] = defaultdict(dict)
        for number, window in enumerate(windows):
            for index, part in self._parts(window):
                wanted[index][number] = part
        found: list[list[Any]] = [[] for _ in windows]
        for index, parts in sorted(wanted.items()):
            results = read(self.stack.planes[index], list(parts.values()))
            for number, result in zip(parts, results, strict=True):
                found[number].append(result)
        return found


def _joined(parts: list[Pixels]) -> Pixels:
    if len(parts) == 1:
        return parts[0]
    whole = all(part.valid is None for part in parts)
    valid = None if whole else np.concatenate([part.usable() for part in parts])
    return Pixels(np.concatenate([part.values for part in parts]), valid)


def planes_of(source: Source) -> Sequence[Source]:
    """A stack's planes, or an image alone."""
    return source.stack.planes if isinstance(source, JoinedPlanes) else [source]


def axes_of(source: Source | None) -> tuple[Axis, ...]:
    """A stack's axes, or none for an image."""
    return source.stack.axes if isinstance(source, JoinedPlanes) else ()


def label_shape(source: Source) -> tuple[int, ...]:
    """The shape of the labels of an image or a stack."""
    return (*sizes(axes_of(source)), *planes_of(source)[0].shape[:2])


def from_planes(axes: tuple[Axis, ...], planes: Sequence[Source]) -> Source:
    """Undo `axes_of` and `planes_of`."""
    return JoinedPlanes(Stack(axes, planes)) if axes else planes[0]
