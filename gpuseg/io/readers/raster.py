"""What every reader is."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpuseg.base import limits
from gpuseg.base.arrays import Array
from gpuseg.base.band_names import find
from gpuseg.base.sources import Source
from gpuseg.io.georeference import Georeference

LOSSY_NODATA = (
    "nodata is ambiguous under lossy compression such as JPEG, which changes values near its "
    "edge: some of that fill will be labelled, and some data not. Give a mask instead"
)


@dataclass(frozen=True)
class ReadOptions:
    """Which of a file's pixels to read, and how. Most fields are as in `gpuseg.open`."""

    bands: tuple[int | str, ...] | None = None
    level: int = 0
    plane: int | None = None
    channel_axis: int | None = None
    plane_axis: int | tuple[int, ...] | None = None
    nodata: float | None = None
    log: bool = False
    skip_glass: bool = False
    raw: bool = False
    pixel_size: tuple[float, str] | None = None  # at level 0, and its unit
    plane_step: float | None = None  # along Z, in micrometres
    stored: bool = False  # whether to give values as stored: palette indices, white as 0
    trust_alpha: bool = False  # whether a band tagged as alpha is that, whatever it holds
    glass_rim: bool = False  # whether skipping glass leaves whole cells of it round the tissue

    def pick_bands(self, names: Sequence[str], usual: list[int] | None = None) -> list[int]:
        """The bands to read, from 0, of a file whose bands have these names."""
        if self.bands is None:
            return list(range(len(names))) if usual is None else usual
        picked = [b - 1 if isinstance(b, int) else find([b], names)[0] for b in self.bands]
        if max(picked) >= len(names):
            raise ValueError(f"there is no band {max(picked) + 1}: the bands are 1 to {len(names)}")
        return picked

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
    bands: list[int]  # which of the file's are read, from 0
    block_shape: tuple[int, int]
    storage: str  # the layout, in words
    levels: tuple[tuple[int, int], ...]  # the height and width of each
    planes = 1
    georeference = Georeference()
    orientation = 1  # as in EXIF
    white: int | None = None  # full scale, for unsigned integers
    invalid: tuple[str, ...] = ()  # what marks a pixel as invalid, in words
    notices: tuple[str, ...] = ()
    colour = False  # whether it is an 8-bit colour picture
    lossy = False  # whether its compression changes values
    alpha_is_data = False  # whether a band that is tagged as alpha was found to hold data
    nodata: tuple[float | None, ...] = ()  # for each band, if one band alone can be nodata
    scaling: tuple[tuple[float, float], ...] = ()  # each band's scale and offset tags, if any

    def set_size(self, shape: tuple[int, int], bands: int, stored: np.dtype) -> None:
        """Set `shape`, `dtype` and `white`, and refuse what is past a limit."""
        limits.check_size(*shape, bands)
        self.shape = (*shape, bands)
        self.dtype = real(np.empty(0, stored.newbyteorder("="))).dtype
        self.white = np.iinfo(stored).max if stored.kind == "u" else None

    @property
    def may_miss_values(self) -> bool:
        return self.dtype.kind == "f" or bool(self.nodata)

    def close(self) -> None:
        """Release whatever reading has left open or cached."""


def real(values: Array) -> Array:
    """Complex values, as radar has, are read as their magnitude."""
    return np.abs(values) if values.dtype.kind == "c" else values


def damaged(path: Path, cause: object) -> OSError:
    """The error for a file that its decoder gave up on."""
    return OSError(f"{path} is damaged, cut short or in an encoding that cannot be read: {cause}")
