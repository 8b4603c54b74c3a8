"""Changes that are made to each pixel on its own as it is read."""

from abc import abstractmethod
from collections.abc import Sequence
from math import isnan

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.windows import Window, probes
from gpuseg.io.nodata import is_nodata

MOSTLY = 0.5  # the share of negative values that shows an image to be in decibels already
MAX_OFFSET_STEPS = 1 << 18  # with 16-bit values, this leaves single precision 5 bits to spare

Scaling = Sequence[tuple[float, float]]  # each band's scale and offset


class Conversion(Source):
    def __init__(self, image: Source) -> None:
        self.image, self.shape, self.dtype = image, image.shape, image.dtype

    @abstractmethod
    def convert(self, values: Array) -> tuple[Array, Array | None]:
        """Return the new values, and which pixels become invalid."""

    def read(self, window: Window) -> Pixels:
        return self._apply(self.image.read(window))

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        return [self._apply(patch) for patch in self.image.read_many(windows)]

    def _apply(self, pixels: Pixels) -> Pixels:
        values, hidden = self.convert(pixels.values)
        if hidden is None or not hidden.any():
            return Pixels(values, pixels.valid)
        return Pixels(values, ~hidden if pixels.valid is None else pixels.valid & ~hidden)


class WithNodata(Conversion):
    """A pixel is invalid if any band holds `nodata`, or in a `colour` picture if all do."""

    def __init__(self, image: Source, nodata: float, colour: bool) -> None:
        super().__init__(image)
        self.nodata, self.colour = nodata, colour
        if image.dtype.kind in "ui" and not isnan(nodata):
            span = np.iinfo(image.dtype)
            if not (span.min <= nodata <= span.max and nodata == int(nodata)):
                raise ValueError(f"nodata cannot be {nodata:g} in an image of {image.dtype} values")

    def convert(self, values: Array) -> tuple[Array, Array | None]:
        found = is_nodata(values, self.nodata)
        return values, ~_in_any_band(~found) if self.colour else _in_any_band(found)

    @property
    def may_miss_values(self) -> bool:
        return not self.colour

    def missing(self, windows: Sequence[Window]) -> list[Array]:
        parts = (patch.values for patch in self.image.read_many(windows))
        return [is_nodata(values, self.nodata) | ~np.isfinite(values) for values in parts]


class Scaled(Conversion):
    """Each band times its scale, plus its offset: what the stored numbers stand for."""

    def __init__(self, image: Source, scaling: Scaling) -> None:
        super().__init__(image)
        self.scaling, self.dtype = scaling, scaled_type(image.dtype, scaling)

    def convert(self, values: Array) -> tuple[Array, Array | None]:
        return scaled(values, self.scaling), None


def scaled_type(stored: np.dtype, scaling: Scaling) -> np.dtype:
    """Single precision, unless that would lose some of the stored values' steps."""
    fits = all(
        1e-20 < abs(s) < 1e20 and abs(offset / s) < MAX_OFFSET_STEPS for s, offset in scaling
    )
    return np.result_type(stored, np.float32 if fits else np.float64)


def scaled(values: Array, scaling: Scaling) -> Array:
    """Apply each band's scale and offset to values (h, w, bands)."""
    scales, offsets = np.array(scaling, scaled_type(values.dtype, scaling)).T
    with np.errstate(over="ignore"):  # fill may be the largest number that there is
        result = values * scales
        result += offsets
    return result


class Decibels(Conversion):
    """10 log10 of each value, which makes radar's speckle additive. 0 or less is invalid."""

    def __init__(self, image: Source) -> None:
        super().__init__(image)
        self.dtype = np.dtype(np.float64 if image.dtype == np.float64 else np.float32)
        if image.dtype.kind in "if":
            patches = image.read_many(probes(image.shape))
            values = np.concatenate([patch.values[patch.usable()] for patch in patches])
            if np.count_nonzero(values < 0) > MOSTLY * values.size:
                raise ValueError(
                    "most values are negative and have no logarithm: leave out log if they are "
                    "decibels already, or give the nodata value"
                )

    def convert(self, values: Array) -> tuple[Array, Array | None]:
        logs, unfit = values.astype(self.dtype), values <= 0
        logs[unfit] = 1
        np.log10(logs, out=logs)
        logs *= 10
        return logs, _in_any_band(unfit)


class ColourCodes(Conversion):
    """One number for each 8-bit colour. A grey's is its own value, so black is 0."""

    def __init__(self, image: Source) -> None:
        super().__init__(image)
        self.shape, self.dtype = (*image.shape[:2], 1), np.dtype(np.uint32)

    def convert(self, values: Array) -> tuple[Array, Array | None]:
        red, green, blue = values.astype(np.uint32).transpose(2, 0, 1)
        return (red | (red ^ green) << 8 | (red ^ blue) << 16)[:, :, None], None

    @staticmethod
    def name(code: int) -> str:
        """The colour that a number stands for, as in HTML."""
        red, green, blue = code.to_bytes(3, "little")
        return f"#{red:02x}{red ^ green:02x}{red ^ blue:02x}"


def _in_any_band(flags: Array) -> Array:
    """As `any(2)`, which is slow when the bands are side by side in memory."""
    return np.logical_or.reduce(list(flags.transpose(2, 0, 1)))
