"""Arrays stored byte for byte: .npy files, and TIFFs that hold one uncompressed array."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from gpuseg.base import limits
from gpuseg.base.band_names import numbered
from gpuseg.base.sources import Pixels
from gpuseg.base.stacks import Stack
from gpuseg.base.windows import Window
from gpuseg.io.array_stacks import Index, split
from gpuseg.io.nodata import is_colour_array
from gpuseg.io.readers.raster import Raster, ReadOptions, damaged, real

MAPPED_BYTES = 1 << 24  # of the file that one mapping touches: its pages count as memory


@dataclass(frozen=True)
class StoredArray:
    """Where an array is in a file."""

    path: Path
    dtype: np.dtype
    offset: int
    shape: tuple[int, ...]
    order: Literal["C", "F"] = "C"
    plane: Index = ()  # the part of it that is meant

    def map(self) -> np.ndarray:
        try:
            return np.memmap(self.path, self.dtype, "r", self.offset, self.shape, self.order)[
                self.plane
            ]
        except ValueError as error:
            raise damaged(self.path, error) from error


def open_npy(path: Path, options: ReadOptions) -> Raster | Stack:
    """Open a .npy file, which may not hold pickled objects."""
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:  # a damaged header fails in many ways
        raise damaged(path, error) from error
    order: Literal["C", "F"] = "C" if array.flags.c_contiguous else "F"
    stored = StoredArray(path, array.dtype, array.offset, array.shape, order)

    def plane(index: Index, channel_axis: int | None) -> Raster:
        if channel_axis is None:
            limits.check_channels_last(array[index].shape)
        axis = -1 if channel_axis is None else channel_axis
        return RawRaster("NumPy array", replace(stored, plane=index), axis, options)

    if options.plane_axis is None or array.ndim == 2:
        return plane((), options.channel_axis)
    return split(array.shape, options.plane_axis, options.channel_axis, plane)


class RawRaster(Raster):
    def __init__(
        self, format: str, stored: StoredArray, channel_axis: int, options: ReadOptions
    ) -> None:
        if stored.map().ndim not in (2, 3) or stored.dtype.kind not in "buifc":
            raise ValueError(
                "the array must hold numbers in 2 dimensions, or 3 with channels, "
                f"not {stored.dtype} in shape {stored.shape}"
            )
        options.check_level(1)
        self.path, self.files, self.format = stored.path, (stored.path,), format
        self._stored, self._channel_axis = stored, channel_axis
        array = self._map()
        names = list(map(numbered, range(array.shape[2])))
        self.bands = options.pick_bands(names)
        self._bands = self.bands if options.bands else slice(None)
        self.set_size(array.shape[:2], len(self.bands), stored.dtype)
        self.band_names = tuple(names[band] for band in self.bands)
        self.colour = is_colour_array(self.dtype, len(names))
        self.levels, self.storage = (self.shape[:2],), "uncompressed, mapped into memory"
        self.block_shape = (1, self.shape[1]) if stored.order == "C" else (self.shape[0], 1)
        self._line_bytes = max(
            array.nbytes // array.shape[stored.order == "F"], array.strides[stored.order == "F"]
        )

    def _map(self) -> np.ndarray:
        array = self._stored.map()
        return np.moveaxis(array, self._channel_axis, 2) if array.ndim == 3 else array[:, :, None]

    def read(self, window: Window) -> Pixels:
        values = np.empty((*window.shape, self.shape[2]), self.dtype)
        slow = 0 if self._stored.order == "C" else 1
        step = max(1, MAPPED_BYTES // self._line_bytes)
        for start in range(0, window.shape[slow], step):
            lines = (slice(None),) * slow + (slice(start, start + step),)
            values[lines] = real(self._map()[window.slices][lines][:, :, self._bands])
        return Pixels(values, None)
