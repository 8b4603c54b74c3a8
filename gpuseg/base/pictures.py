"""An image and its labels as something to look at, shrunk to a bounded size."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.band_names import COLOURS
from gpuseg.base.patches import draw_patches, grid_shape
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.windows import Window, cover
from gpuseg.palette import PALETTE

MAX_SIDE = 4096  # keeps a phone's photograph at full size
READ_SIDE = 1024
PATCH, PATCHES = 32, 64  # the sample that the contrast is chosen on
STRETCH = (2, 98)  # the percentiles that become black and white, as in GIS viewers
TINT = 0.4  # the class colour's share: classes stand out and the texture still shows
OUTLINE = (255, 255, 255)
OUTLINE_SIDE = 1024  # an outline gains a pixel of width for each this many of the picture


class Picture(NamedTuple):
    """An image as 8-bit RGB, and its labels, with one pixel for each `step` x `step`."""

    rgb: Array
    labels: Array
    step: int

    def coloured(self) -> Array:
        """The labels alone, in their colours."""
        return PALETTE[self.labels]

    def outlined(self) -> Array:
        """The image with the boundaries between classes drawn on it."""
        return self._with_outlines(self.rgb.copy(), least=2)  # with no tint, they must stand out

    def overlay(self) -> Array:
        """The image tinted by class, and outlined. Invalid pixels are left as they are."""
        rgb = self.rgb.copy()
        for window in cover(self.labels.shape, READ_SIDE):
            labels, part = self.labels[window.slices], rgb[window.slices]
            mixed = part * np.float32(1 - TINT) + (PALETTE * np.float32(TINT)).take(labels, 0)
            np.copyto(part, mixed, "unsafe", where=labels[:, :, None] > 0)
        return self._with_outlines(rgb, least=1)

    def _with_outlines(self, rgb: Array, least: int) -> Array:
        width = max(least, round(max(self.labels.shape) / OUTLINE_SIDE))
        rgb[boundaries(self.labels, width)] = OUTLINE
        return rgb


def boundaries(labels: Array, width: int = 1) -> Array:
    """The pixels within `width` before a change from one class to another."""
    edges = np.zeros(labels.shape, bool)
    for grid, marks in ((labels, edges), (labels.T, edges.T)):
        here, there = grid[:-width], grid[width:]
        marks[:-width] |= (here != there) & (here > 0) & (there > 0)
    return edges


def shrink(image: Source, labels: Source, max_side: int = MAX_SIDE) -> Picture:
    """Read an image and its labels by window."""
    shape = image.shape[:2]
    step = -(-max(shape) // max_side)
    small = (-(-shape[0] // step), -(-shape[1] // step))
    picture = Picture(np.empty((*small, 3), np.uint8), np.empty(small, np.uint8), step)
    bands = _shown_bands(image)
    low, high = _contrast(image, bands)
    for window in cover(shape, max(1, READ_SIDE // step) * step):
        place = Window(*(-(-edge // step) for edge in window)).slices
        values, seen = _thinned(image.read_many([window])[0], bands, step)
        shown = ((values - low) * (255 / (high - low)) + 0.5).clip(0, 255)
        picture.rgb[place] = np.moveaxis(shown * seen, 0, 2)
        picture.labels[place] = labels.read_many([window])[0].values[::step, ::step, 0]
    return picture


def _shown_bands(image: Source) -> list[int]:
    """Red, green and blue where a file names them; else the first three, or the first as grey."""
    names = [name.lower() for name in image.band_names]
    if set(COLOURS) <= set(names):
        return [names.index(colour) for colour in COLOURS]
    return [0, 1, 2] if image.shape[2] >= 3 else [0]


def _thinned(pixels: Pixels, bands: list[int], step: int) -> tuple[Array, Array]:
    """Bands first: the mean of up to four valid pixels in each square, which tames speckle."""
    usable, values = pixels.usable(), np.moveaxis(pixels.values, 2, 0)[bands]
    total = np.zeros(values[:, ::step, ::step].shape, np.result_type(values.dtype, np.float32))
    count = np.zeros(total.shape[1:], np.uint8)
    for down in {0, step // 2}:
        for across in {0, step // 2}:
            part, valid = values[:, down::step, across::step], usable[down::step, across::step]
            tall, wide = valid.shape
            for plane, band in zip(total, part, strict=True):
                plane[:tall, :wide] += band if valid.all() else np.where(valid, band, 0)
            count[:tall, :wide] += valid
    return total / np.maximum(count, 1), count > 0


def _contrast(image: Source, bands: list[int]) -> tuple[Array, Array]:
    """The values, per band, that become black and white. 8-bit images are shown as they are."""
    low, high = np.zeros(1, np.float32), np.full(1, 255, np.float32)
    if image.dtype == np.uint8:
        return low, high
    grid = grid_shape(image.shape[:2], PATCH, PATCHES)
    patches = draw_patches(image, PATCH, 1, grid, np.random.default_rng(0))
    if not patches:
        return low, high
    values = np.concatenate([patch.values[patch.usable()][:, bands] for patch in patches])
    low, high = np.percentile(values.astype(float), STRETCH, axis=0)
    margin = (high == low) * (np.abs(low) + 1)
    return (low - margin)[:, None, None], (high + margin)[:, None, None]
