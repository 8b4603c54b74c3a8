"""A slide's bare glass: bright, colourless and wider than any gap within tissue."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from gpuseg.base.arrays import Array, round_up
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.windows import Window

BRIGHT = 0.8  # of white, in every band: scanners show glass at 220 to 255
TINT = 0.07  # of white, the most that glass's bands differ by; pale eosin differs by more
CELL = 4  # pixels a side: glass is decided for cells of a grid that starts at the image's corner
SPECKS = 2  # pixels of a clear cell that may be noise
SPAN = 11  # cells a side of the smallest clear square that counts as glass
DUST = 10  # stained cells in such a square that are still dust: a strand that crosses it has more
INLETS = 12  # cells that the glass goes on for, between strands and into bays too small to count
HALO = (3 * (SPAN // 2) + INLETS + 1) * CELL  # for dust, shrinking and growing, and the inlets


class WithoutGlass(Source):
    """An image whose glass is invalid. A pixel's fate depends only on those within HALO.

    Unless it is `trimmed`, the tissue keeps a rim of whole cells, as version-1 models expect.
    """

    def __init__(self, image: Source, white: int | None, trimmed: bool) -> None:
        if white is None or image.shape[2] not in (1, 3):
            raise ValueError(
                "skipping glass needs a bright-field image, RGB or grey, of unsigned integers, "
                f"not {image.shape[2]} bands of {image.dtype}: use a mask instead"
            )
        self.image, self.white, self.shape, self.dtype = image, white, image.shape, image.dtype
        self.trimmed = trimmed

    def read(self, window: Window) -> Pixels:
        return self._core(window, self.image.read(self._context(window)))

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        contexts = self.image.read_many([self._context(window) for window in windows])
        return list(map(self._core, windows, contexts))

    def _context(self, window: Window) -> Window:
        return window.grown(HALO, CELL, self.shape[:2])

    def _core(self, window: Window, context: Pixels) -> Pixels:
        core = window.within(self._context(window)).slices
        valid = ~self._glass(context)[core]
        if context.valid is not None:
            valid &= context.valid[core]
        return Pixels(context.values[core], None if valid.all() else valid)

    def _glass(self, pixels: Pixels) -> Array:
        height, width, _ = pixels.values.shape
        low = high = pixels.values[:, :, 0]
        for band in pixels.values.transpose(2, 0, 1)[1:]:
            low, high = np.minimum(low, band), np.maximum(high, band)
        stained = (low < int(BRIGHT * self.white)) | (high - low > int(TINT * self.white))
        counts = np.zeros((round_up(height, CELL), round_up(width, CELL)), np.uint8)
        counts[:height, :width] = stained if pixels.valid is None else stained & pixels.valid
        counts = np.add.reduce([counts[row::CELL] for row in range(CELL)], dtype=np.uint8)
        counts = np.add.reduce([counts[:, column::CELL] for column in range(CELL)], dtype=np.uint8)
        near = np.uint8(counts > SPECKS)
        for axis in (0, 1):
            near = ndimage.correlate1d(near, np.ones(SPAN), axis, mode="constant")
        glass = ndimage.grey_opening((counts <= SPECKS) | (near <= DUST), SPAN, mode="nearest")
        if not self.trimmed:
            return _pixels(glass)
        inlets = ndimage.binary_dilation(glass, iterations=INLETS, mask=counts <= CELL * CELL // 4)
        shore = _pixels(ndimage.maximum_filter(inlets, 3))[:height, :width]
        return _pixels(glass)[:height, :width] | (shore & ~stained)


def _pixels(cells: Array) -> Array:
    return cells.repeat(CELL, 1).repeat(CELL, 0)
