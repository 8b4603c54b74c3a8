"""An image turned as its EXIF or TIFF orientation asks, so that it is as a viewer shows it."""

from collections.abc import Sequence

from gpuseg.base.arrays import Array
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.windows import Window


class Upright(Source):
    """The stored image is flipped, and then for orientations 5 to 8 transposed."""

    def __init__(self, stored: Source, orientation: int) -> None:
        self.stored, self.dtype = stored, stored.dtype
        self.flip_rows, self.flip_columns = orientation in (3, 4, 6, 7), orientation in (2, 3, 7, 8)
        self.transposed = orientation >= 5
        height, width, bands = stored.shape
        self.shape = (width, height, bands) if self.transposed else stored.shape

    def read(self, window: Window) -> Pixels:
        return self._turn_pixels(self.stored.read(self._stored_window(window)))

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        patches = self.stored.read_many([self._stored_window(window) for window in windows])
        return [self._turn_pixels(patch) for patch in patches]

    @property
    def may_miss_values(self) -> bool:
        return self.stored.may_miss_values

    def missing(self, windows: Sequence[Window]) -> list[Array]:
        parts = self.stored.missing([self._stored_window(window) for window in windows])
        return [self._turn(part) for part in parts]

    def _stored_window(self, window: Window) -> Window:
        (top, left, bottom, right), (height, width, _) = window, self.stored.shape
        if self.transposed:
            top, left, bottom, right = left, top, right, bottom
        if self.flip_rows:
            top, bottom = height - bottom, height - top
        if self.flip_columns:
            left, right = width - right, width - left
        return Window(top, left, bottom, right)

    def _turn_pixels(self, pixels: Pixels) -> Pixels:
        values, valid = pixels
        return Pixels(self._turn(values), None if valid is None else self._turn(valid))

    def _turn(self, array: Array) -> Array:
        array = array[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]
        return array.swapaxes(0, 1) if self.transposed else array
