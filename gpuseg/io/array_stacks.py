"""An array with planes along one axis or two, as a stack."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any, TypeAlias

import numpy as np

from gpuseg.base import limits
from gpuseg.base.arrays import is_dask, on_device
from gpuseg.base.sources import Source
from gpuseg.base.stacks import Axis, Stack

PlaneAxis: TypeAlias = int | tuple[int, ...] | None
Index: TypeAlias = tuple[int | slice, ...]


def split(
    shape: tuple[int, ...],
    plane_axis: int | tuple[int, ...],
    channel_axis: int | None,
    open_plane: Callable[[Index, int | None], Source],
) -> Stack:
    """The stack of `open_plane(index, channel axis within the plane)`. Two axes are T and Z."""
    given = plane_axis if isinstance(plane_axis, tuple | list) else (plane_axis,)
    if not 0 < len(given) <= 2 or len(shape) - len(given) not in (2, 3):
        raise ValueError(
            f"plane_axis {plane_axis} must leave rows, columns and any channels of shape {shape}"
        )
    places = [_place("plane_axis", axis, len(shape)) for axis in given]
    rest = [place for place in range(len(shape)) if place not in places]
    if channel_axis is not None:
        channel_axis = _place("channel_axis", channel_axis, len(shape))
    if len({*places, channel_axis}) <= len(places) or (len(rest) == 2 and channel_axis is not None):
        raise ValueError(f"planes, channels, rows and columns each need an axis of shape {shape}")
    sizes = [shape[place] for place in places]
    limits.check_planes(prod(sizes))
    within, planes = None if channel_axis is None else rest.index(channel_axis), []
    for position in np.ndindex(*sizes):
        chosen = dict(zip(places, position, strict=True))
        planes.append(
            open_plane(tuple(chosen.get(n, slice(None)) for n in range(len(shape))), within)
        )
    return Stack(tuple(map(Axis, "TZ"[-len(sizes) :], sizes)), planes)


def _place(name: str, axis: int, ndim: int) -> int:
    return (limits.whole_number(name, axis, -ndim, ndim - 1) or 0) % ndim


def plane_at(array: Any, index: Index) -> Any:
    """`array[index]`, without reading it."""
    lazy = isinstance(array, np.ndarray) or is_dask(array) or on_device(array)
    return array[index] if lazy else _Plane(array, index)


@dataclass(frozen=True)
class _Plane:
    """One plane of an array that reads whatever is sliced from it, as Zarr's and HDF5's do."""

    array: Any
    index: Index

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        pairs = zip(self.array.shape, self.index, strict=True)
        return tuple(size for size, part in pairs if isinstance(part, slice))

    def __getitem__(self, slices: tuple[slice, ...]) -> Any:
        given = iter(slices)
        return self.array[tuple(next(given) if isinstance(p, slice) else p for p in self.index)]
