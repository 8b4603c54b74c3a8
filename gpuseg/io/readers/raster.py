"""What every reader is."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpuseg.base import limits
from gpuseg.base.arrays import Array
from gpuseg.base.sources import Source
from gpuseg.io.georeference import Georeference


@dataclass(frozen=True)
class ReadOptions:
    """Which of a file's pixels to read. The fields are as in `gpuseg.open`."""

    bands: tuple[int, ...] | None = None
    level: int = 0
    plane: int | None = None
    channel_axis: int | None = None
    own_nodata: bool = True  # whether the file's nodata value applies
    stored: bool = False  # whether to give values as stored: palette indices, white as 0

    def pick_bands(self, count: int, usual: list[int] | None = None) -> list[int]:
        """The bands to read of a file's `count`, from 0."""
        if self.bands is None:
            return list(range(count)) if usual is None else usual
        if max(self.bands) > count:
            raise ValueError(f"there is no band {max(self.bands)}: the bands are 1 to {count}")
        return [band - 1 for band in self.bands]

    def check_level(self, count: int) -> None:
        _check_index("level", self.level, count)

    def check_plane(self, count: int) -> None:
        _check_index("plane", self.plane or 0, count)


def _check_index(name: str, index: int, count: int) -> None:
    if index >= count:
        there = f"{name}s 0 to {count - 1}" if count > 1 else f"only {name} 0"
        raise ValueError(f"there is no {name} {index}: the file has {there}")


class Raster(Source):
    """The selected pixels of one file, as they are laid out in it. It holds no open handle."""

    path: Path
    files: tuple[Path, ...]
    format: str
    band_names: tuple[str, ...]
    block_shape: tuple[int, int]
    storage: str  # the layout, in words
    levels: tuple[tuple[int, int], ...]  # the height and width of each
    planes = 1
    georeference = Georeference()
    orientation = 1  # as in EXIF
    white: int | None = None  # full scale, for unsigned integers
    invalid: tuple[str, ...] = ()  # what marks a pixel as invalid, in words
    notices: tuple[str, ...] = ()

    def set_size(self, shape: tuple[int, int], bands: int, stored: np.dtype) -> None:
        """Set `shape`, `dtype` and `white`, and refuse what is past a limit."""
        limits.check_size(*shape, bands)
        self.shape = (*shape, bands)
        self.dtype = real(np.empty(0, stored.newbyteorder("="))).dtype
        self.white = np.iinfo(stored).max if stored.kind == "u" else None

    def close(self) -> None:
        """Release whatever reading has left open or cached."""


def real(values: Array) -> Array:
    """Complex values, as radar has, are read as their magnitude."""
    return np.abs(values) if values.dtype.kind == "c" else values


def equal_to(values: Array, number: float) -> Array:
    """Where `values` hold `number`, once it is rounded to their type if that is floating."""
    if values.dtype.kind in "fc":
        with np.errstate(over="ignore"):
            return values == values.dtype.type(number)
    return values == (int(number) if float(number).is_integer() else number)


def damaged(path: Path, cause: object) -> OSError:
    """The error for a file that its decoder gave up on."""
    return OSError(f"{path} is damaged, cut short or in an encoding that cannot be read: {cause}")
