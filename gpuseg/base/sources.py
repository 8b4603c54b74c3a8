"""Images as things that can be read by window: arrays here, files in `gpuseg.io`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from gpuseg.base.arrays import Array, all_to_host, on_device, to_host
from gpuseg.base.windows import Window


class Pixels(NamedTuple):
    """One window's values (h, w, bands), and which pixels are valid (h, w), or None for all.

    Pixels that are not finite are invalid too, whatever `valid` says.
    """

    values: Array
    valid: Array | None

    def usable(self) -> Array:
        """Which pixels are valid and finite, for values on the host."""
        usable = np.ones(self.values.shape[:2], bool) if self.valid is None else self.valid
        if self.values.dtype.kind == "f":
            usable = usable & np.isfinite(self.values).all(2)
        return usable

    def places(self, count: int) -> tuple[Array, Array]:
        """The rows and columns of up to `count` usable pixels, the same ones every time."""
        usable = self.usable()
        total = np.count_nonzero(usable)
        if not total:
            raise NoValidPixelError
        # At random rather than at a stride, which a periodic texture could line up with.
        picks = np.random.default_rng(0).integers(total, size=count)
        picks = np.arange(total) if total <= count else picks
        return np.divmod(
            picks if total == usable.size else np.flatnonzero(usable)[picks], usable.shape[1]
        )

    def some(self, count: int) -> Array:
        """The values (n, bands) at `places`."""
        return self.values[self.places(count)]


class Source(ABC):
    """An image that any thread may read by window."""

    shape: tuple[int, int, int]  # height, width, bands
    dtype: np.dtype[Any]
    on_device = False  # whether `read` returns CuPy arrays
    band_names: tuple[str, ...] = ()  # one for each band, or none

    @abstractmethod
    def read(self, window: Window) -> Pixels:
        """Read a window that lies inside the image. The caller never writes to the result."""

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        """Read small windows into host memory."""
        parts = [self.read(window) for window in windows]
        values = iter(all_to_host([part.values for part in parts]))
        valid = iter(all_to_host([part.valid for part in parts if part.valid is not None]))
        return [Pixels(next(values), None if p.valid is None else next(valid)) for p in parts]

    @property
    def may_miss_values(self) -> bool:
        """Whether one band can lack a value where another has one."""
        return False

    def missing(self, windows: Sequence[Window]) -> list[Array]:
        """For each window, which values (h, w, bands) are nodata, masked or not finite."""
        return [~np.isfinite(patch.values) for patch in self.read_many(windows)]

    def with_bands(self, bands: Sequence[int]) -> "Source":
        """Just these bands, counted from 0. The others no longer make any pixel invalid."""
        raise ValueError(f"bands cannot be chosen from a {type(self).__name__}")


class ArraySource(Source):
    """Anything sliceable: NumPy (masked too), CuPy, Zarr, a memory map."""

    georeference: Any = None  # a `gpuseg.io.georeference.Georeference`, if the array has one
    _bands: list[int] | None = None  # those that are read, if not all

    def __init__(self, array: Any, channel_axis: int = -1) -> None:
        if not all(hasattr(array, name) for name in ("shape", "dtype", "__getitem__")):
            array = np.asarray(array)
        self.dtype = np.dtype(array.dtype).newbyteorder("=")
        if self.dtype.kind not in "buif":
            raise ValueError(
                f"the image must hold real numbers, not {self.dtype}"
                + ("; pass its magnitude, abs(image)" if self.dtype.kind == "c" else "")
            )
        if self.dtype == np.longdouble:
            self.dtype = np.dtype(float)
        sizes = list(array.shape)
        if len(sizes) not in (2, 3):
            raise ValueError(
                f"the image must have 2 dimensions, or 3 with channels, not shape {tuple(sizes)}"
                + "; for a stack, pass plane_axis" * (len(sizes) > 3)
            )
        if len(sizes) == 3 and not (isinstance(channel_axis, Integral) and -3 <= channel_axis < 3):
            raise ValueError(f"channel_axis must be 0, 1, 2 or -1, not {channel_axis!r}")
        self.array = array
        self.channel_axis = channel_axis % 3 if len(sizes) == 3 else None
        bands = 1 if self.channel_axis is None else sizes.pop(self.channel_axis)
        self.shape = (sizes[0], sizes[1], bands)
        self.on_device = on_device(array)

    def index(self, window: Window) -> tuple[slice, ...]:
        """The index that takes a window out of the array."""
        index = list(window.slices)
        if self.channel_axis is not None:
            index.insert(self.channel_axis, slice(None))
        return tuple(index)

    def arrange(self, part: Any) -> Pixels:
        """Put the channels of a part of the array last, and split off its own mask."""
        part = self._bands_last(part)
        hidden = np.ma.getmaskarray(part) if np.ma.isMaskedArray(part) else None
        values = part if self.on_device else _converted(np.asarray(part), self.dtype)
        return Pixels(values, None if hidden is None else ~np.asarray(hidden.any(2)))

    def _bands_last(self, part: Any) -> Any:
        part, axis = part if self.on_device else np.asanyarray(part), self.channel_axis
        if axis is None:
            return part[:, :, None]
        part = part.transpose(*(other for other in range(3) if other != axis), axis)
        return part if self._bands is None else part[:, :, self._bands]

    def read(self, window: Window) -> Pixels:
        return self.arrange(self.array[self.index(window)])

    @property
    def may_miss_values(self) -> bool:
        plain = self.on_device or type(self.array) in (np.ndarray, np.memmap)
        return self.dtype.kind == "f" or not plain

    def missing(self, windows: Sequence[Window]) -> list[Array]:
        parts = self._parts(windows)
        return [np.ma.getmaskarray(part) | ~np.isfinite(np.asarray(part)) for part in parts]

    def _parts(self, windows: Sequence[Window]) -> list[Array]:
        return all_to_host([self._bands_last(self.array[self.index(w)]) for w in windows])

    def with_bands(self, bands: Sequence[int]) -> Source:
        chosen = copy(self)
        chosen.shape = (*self.shape[:2], len(bands))
        chosen.band_names = self.band_names and tuple(self.band_names[band] for band in bands)
        chosen._choose(list(bands))
        return chosen

    def _choose(self, bands: list[int]) -> None:
        self._bands = [self._bands[band] for band in bands] if self._bands else bands


def _converted(values: Array, dtype: np.dtype[Any]) -> Array:
    """Values in native byte order. Long doubles become doubles, and stay finite if they are."""
    if values.itemsize > dtype.itemsize:
        most = np.finfo(dtype).max
        values = np.where(np.isfinite(values), values.clip(-most, most), np.nan)
    return np.asarray(values, dtype)


class MaskedSource(Source):
    """An image whose pixels are valid only where a second image is valid and not zero."""

    def __init__(self, image: Source, mask: Source) -> None:
        if mask.shape != (*image.shape[:2], 1):
            raise ValueError(
                f"the mask has shape {mask.shape[:2] if mask.shape[2] == 1 else mask.shape}, "
                f"but must have one value for each pixel of the image, {image.shape[:2]}"
            )
        self.image, self.mask = image, mask
        self.shape, self.dtype, self.on_device = image.shape, image.dtype, image.on_device
        self.band_names = image.band_names

    def read(self, window: Window) -> Pixels:
        return self._apply(self.image.read(window), self.mask.read(window))

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        return list(map(self._apply, self.image.read_many(windows), self.mask.read_many(windows)))

    @property
    def may_miss_values(self) -> bool:
        return self.image.may_miss_values

    def missing(self, windows: Sequence[Window]) -> list[Array]:
        return self.image.missing(windows)

    def with_bands(self, bands: Sequence[int]) -> Source:
        return MaskedSource(self.image.with_bands(bands), self.mask)

    @staticmethod
    def _apply(image: Pixels, mask: Pixels) -> Pixels:
        keep = kept_by(mask)
        if not on_device(image.values):
            keep = to_host(keep)
        return Pixels(image.values, keep if image.valid is None else keep & image.valid)


def kept_by(mask: Pixels) -> Array:
    """Where a mask is valid and not zero."""
    flags = mask.values[:, :, 0]
    keep = flags if flags.dtype == bool else (flags > 0) | (flags < 0)  # NaN is neither
    return keep if mask.valid is None else keep & mask.valid


class NoValidPixelError(ValueError):
    def __init__(self) -> None:
        super().__init__("the image has no valid pixel: all are masked, nodata or not finite")
