"""Several files, or a file's variables, as the bands of one image on the finest grid."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.band_names import NUMBERED, identify
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.stacks import Stack, sizes
from gpuseg.base.windows import Window
from gpuseg.io.aligned import aligned
from gpuseg.io.placement import Placement, transformed
from gpuseg.io.readers.bands import UNSCALED
from gpuseg.io.readers.raster import Raster, ReadOptions

OVERLAP_POINTS = 17  # a side, at which one file is looked for in another


class Part(NamedTuple):
    """One file or variable."""

    title: str  # for messages
    name: str  # for its band
    open: Callable[[ReadOptions], Raster | Stack]


def open_parts(parts: Sequence[Part], options: ReadOptions) -> Raster | Stack:
    """Join parts band by band. If some are stacks, so is the result."""
    plain = replace(options, bands=None, level=0, plane=None)
    opened = [part.open(plain) for part in parts]
    firsts = [one.planes[0] if isinstance(one, Stack) else one for one in opened]
    _check(parts, firsts)
    finest = min(range(len(parts)), key=lambda n: _fineness(firsts[n]))
    options.check_level(len(firsts[finest].levels))
    names = _names(parts, firsts)
    stored = [(n, band) for n, raster in enumerate(firsts) for band in raster.bands]
    picked = options.pick_bands(names)

    def reopened(n: int, bands: list[int]) -> Raster | Stack:
        level = min(options.level, len(firsts[n].levels) - 1)
        chosen = None if bands == firsts[n].bands else tuple(band + 1 for band in bands)
        changed = replace(plain, bands=chosen, level=level)
        return opened[n] if changed == plain else parts[n].open(changed)

    runs = groupby((stored[band] for band in picked), lambda pair: pair[0])
    members = [reopened(finest, firsts[finest].bands)]
    members += [reopened(n, [band for _, band in run]) for n, run in runs]
    files = tuple(file for raster in firsts for file in raster.files)

    def plane(index: int) -> Raster:
        grid, *rasters = (m.planes[index] if isinstance(m, Stack) else m for m in members)
        joined = BandStack(grid, rasters)
        joined.bands, joined.band_names = picked, tuple(names[band] for band in picked)
        joined.files = files
        return joined

    stacks = {p.title: one for p, one in zip(parts, opened, strict=True) if isinstance(one, Stack)}
    if len({sizes(stack.axes) for stack in stacks.values()}) > 1:
        raise ValueError(f"{', '.join(stacks)} have different numbers of planes")
    for stack in stacks.values():
        return Stack(stack.axes, [plane(index) for index in range(len(stack.planes))])
    return plane(0)


class BandStack(Raster):
    """A coarser member gives each pixel its value at that pixel's centre."""

    def __init__(self, grid: Raster, members: Sequence[Raster]) -> None:
        self._members, self.path, self.levels = members, grid.path, grid.levels
        self.georeference, self.orientation = grid.georeference, grid.orientation
        self._aligned = [aligned(one, grid.georeference, grid.shape[:2]) for one in members]
        dtype = np.result_type(*(one.dtype for one in members))
        self.set_size(grid.shape[:2], sum(one.shape[2] for one in members), dtype)
        self.format = ", ".join(dict.fromkeys(one.format for one in members))
        moved = sum(a is not b for a, b in zip(self._aligned, members, strict=True))
        self.block_shape = grid.block_shape
        self.storage = grid.storage + f"; {moved} resampled to this grid" * bool(moved)
        marks = [mark for one in members for mark in one.invalid]
        self.invalid = tuple(dict.fromkeys(marks + ["beyond any band's extent"] * bool(moved)))
        self.notices = tuple(dict.fromkeys(notice for one in members for notice in one.notices))
        self.lossy = any(one.lossy for one in members)
        if any(one.scaling for one in members):
            self.scaling = tuple(s for m in members for s in m.scaling or [UNSCALED] * m.shape[2])

    def read(self, window: Window) -> Pixels:
        return self._joined([window], lambda member: [member.read(window)])[0]

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        return self._joined(windows, lambda member: member.read_many(windows))

    @property
    def may_miss_values(self) -> bool:
        return any(member.may_miss_values for member in self._members)

    def missing(self, windows: Sequence[Window]) -> list[Array]:
        parts = [_missing(member, windows) for member in self._aligned]
        return [np.dstack(flags) for flags in zip(*parts, strict=True)]

    def close(self) -> None:
        for member in self._members:
            member.close()

    def _joined(
        self, windows: Sequence[Window], read: Callable[[Source], list[Pixels]]
    ) -> list[Pixels]:
        """Read member by member, so that only one is ever held twice."""
        bands = [np.empty((self.shape[2], *window.shape), self.dtype) for window in windows]
        masks: list[Array | None] = [None] * len(windows)
        first = 0
        for member in self._aligned:
            for index, (values, valid) in enumerate(read(member)):
                bands[index][first : first + member.shape[2]] = values.transpose(2, 0, 1)
                if valid is not None:
                    masks[index] = valid if (mask := masks[index]) is None else mask & valid
            first += member.shape[2]
        return [Pixels(b.transpose(1, 2, 0), mask) for b, mask in zip(bands, masks, strict=True)]


def _missing(member: Source, windows: Sequence[Window]) -> list[Array]:
    if isinstance(member, Raster) and member.shape[2] > 1:
        return member.missing(windows)
    unusable = (~patch.usable()[:, :, None] for patch in member.read_many(windows))
    return [flags.repeat(member.shape[2], 2) for flags in unusable]


def _fineness(raster: Raster) -> tuple[float, int]:
    """The smallest pixels come first, and of those the most."""
    size = raster.georeference.pixel_metres or 0
    return float(f"{size:.6g}"), -raster.shape[0] * raster.shape[1]


def _names(parts: Sequence[Part], rasters: Sequence[Raster]) -> list[str]:
    own = [name for raster in rasters for name in raster.band_names]
    if identify(own) and not any(map(NUMBERED.fullmatch, own)):
        return own
    return [
        part.name if raster.shape[2] == 1 else f"{part.name} {name}"
        for part, raster in zip(parts, rasters, strict=True)
        for name in raster.band_names
    ]


def _check(parts: Sequence[Part], rasters: Sequence[Raster]) -> None:
    """Raise ValueError, with their names, unless the parts can lie over each other."""
    placed = [raster.georeference.on_map for raster in rasters]
    if any(placed) and not all(placed):
        mapped, plain = (parts[placed.index(kind)].title for kind in (True, False))
        raise ValueError(f"{mapped} is georeferenced and {plain} is not: they cannot be stacked")
    finest = min(range(len(parts)), key=lambda n: _fineness(rasters[n]))
    grid = rasters[finest]
    for part, raster in zip(parts, rasters, strict=True):
        pair = f"{parts[finest].title} and {part.title}"
        if raster.orientation != grid.orientation:
            raise ValueError(f"{pair} have different orientation tags: they cannot be stacked")
        if not any(placed) and raster.shape[:2] != grid.shape[:2]:
            raise ValueError(
                f"{pair} have {grid.shape[:2]} and {raster.shape[:2]} pixels, and no "
                "georeferencing to align them by"
            )
        if any(placed) and not (covered_share(grid, raster) or covered_share(raster, grid)):
            raise ValueError(f"{pair} do not overlap, so they are not bands of one image")


def covered_share(one: Raster, other: Raster) -> float:
    """About how much of one georeferenced raster lies within another."""
    here, there = Placement(one.georeference), Placement(other.georeference)
    x, y = (np.linspace(0.5, length - 0.5, OVERLAP_POINTS) for length in one.shape[1::-1])
    points = here(np.stack(np.meshgrid(x, y), -1).reshape(-1, 2))
    if here.crs and there.crs and here.crs != there.crs:
        points = transformed(here.crs, there.crs, points)[:, :2]
    pixels = there.pixels_at(points)
    return float(((pixels >= 0) & (pixels < other.shape[1::-1])).all(1).mean())
