"""Changes that are made to each pixel on its own as it is read."""

from abc import abstractmethod
from collections.abc import Sequence
from math import isnan

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.windows import Window, probes
from gpuseg.io.readers.raster import equal_to

MOSTLY = 0.5  # the share of negative values that shows an image to be in decibels already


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
    """A pixel is invalid if any band holds `nodata`."""

    def __init__(self, image: Source, nodata: float) -> None:
        super().__init__(image)
        self.nodata = nodata
        if image.dtype.kind in "ui" and not isnan(nodata):
            span = np.iinfo(image.dtype)
            if not (span.min <= nodata <= span.max and nodata == int(nodata)):
                raise ValueError(f"nodata cannot be {nodata:g} in an image of {image.dtype} values")

    def convert(self, values: Array) -> tuple[Array, Array | None]:
        return values, _in_any_band(equal_to(values, self.nodata))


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


def _in_any_band(flags: Array) -> Array:
    """As `any(2)`, which is slow when the bands are side by side in memory."""
    return np.logical_or.reduce(list(flags.transpose(2, 0, 1)))
