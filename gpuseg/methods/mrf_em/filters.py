"""The filters as whole numbers, built on the host: Gabor, centre-surround and Gaussian."""

from functools import lru_cache
from math import ceil, floor, log2
from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.gabor import FILTER_SUM

BANDWIDTH = 0.56  # sigma over wavelength, which passes one octave
PAPER_ASPECT = 0.5
BANK_ASPECT = 0.7  # with which the bank's orientations just cover the circle
ORIENTATIONS = 6
SHORTEST = 3  # pixels to a wave, below which a pyramid level is too coarse for it
SURROUND = 1 / 3  # sigma over wavelength of the centre-surround filter
SUPPORT = 2.3  # sigmas, beyond which a filter's envelope is cut off
TAP_SUM, TAP_SUPPORT = 1024, 2.5  # the same for Gaussian taps, which are rounded to about this sum


class Octave(NamedTuple):
    """Filters that are applied together, to one level of a plane's pyramid."""

    shrink: int  # image pixels to a pixel of that level
    stride: int
    filters: Array  # as in a `Filtering`

    @property
    def reach(self) -> int:
        """In image pixels."""
        return self.shrink * (self.filters.shape[-1] // 2)


@lru_cache
def bank(wavelength: float, site: int) -> Octave:
    """Gabor filters at every orientation, and a centre-surround one for spots and grain."""
    shrink, stride = _level(wavelength, site)
    wavelength /= shrink
    places = _places(BANDWIDTH * wavelength / BANK_ASPECT, stride)
    angles = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
    filters = [_gabor(places, wavelength, angle, BANK_ASPECT) for angle in angles]
    return Octave(shrink, stride, np.stack([*filters, _spot(places, wavelength, stride)]))


@lru_cache
def spots(wavelength: float, site: int) -> Octave:
    """The centre-surround filter alone."""
    shrink, stride = _level(wavelength, site)
    places = _places(SURROUND * wavelength / shrink, stride)
    return Octave(shrink, stride, _spot(places, wavelength / shrink, stride)[None])


@lru_cache
def single(frequency: float, orientation: float, site: int) -> Octave:
    """The paper's filter (equations 1 and 2), by cycles a pixel and degrees."""
    shrink, stride = _level(1 / frequency, site)
    wavelength = 1 / frequency / shrink
    places = _places(BANDWIDTH * wavelength / PAPER_ASPECT, stride)
    weights = _gabor(places, wavelength, np.radians(orientation), PAPER_ASPECT)
    return Octave(shrink, stride, weights[None])


@lru_cache
def gaussian_taps(sigma: float) -> Array:
    """Equation 3, as `linear.blur` takes it. Too small a sigma gives one tap."""
    radius = round(TAP_SUPPORT * sigma)
    bell = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma or 1)) ** 2)
    return np.maximum(np.rint(TAP_SUM * bell / bell.sum()), 1).astype(np.int32)


def _level(wavelength: float, site: int) -> tuple[int, int]:
    """The coarsest level that resolves a wavelength, and the stride: magnitudes vary slowly."""
    shrink = 1 << max(0, floor(log2(wavelength / SHORTEST)))
    return shrink, 2 if shrink < site else 1


def _places(sigma: float, stride: int) -> Array:
    """The rows and columns (2, n, n) of a filter's weights, from the centre of its block."""
    size = 2 * ceil(SUPPORT * sigma - stride / 2) + stride
    return np.indices((size, size)) - (size - 1) / 2


def _gabor(places: Array, wavelength: float, angle: float, aspect: float) -> Array:
    rows, columns = places
    across = columns * np.cos(angle) + rows * np.sin(angle)
    along = rows * np.cos(angle) - columns * np.sin(angle)
    envelope = _bell(across, aspect * along, BANDWIDTH * wavelength)
    phase = 2 * np.pi * across / wavelength
    return np.stack([_whole(envelope * wave(phase), envelope) for wave in (np.cos, np.sin)])


def _spot(places: Array, wavelength: float, stride: int) -> Array:
    """A pixel less its surroundings, at the block's first pixel and at its last."""
    parts = []
    for offset in ((1 - stride) / 2, (stride - 1) / 2):
        rows, columns = places - offset
        centre = 0.5 * ((rows == 0) & (columns == 0))
        parts.append(_whole(centre, _bell(rows, columns, SURROUND * wavelength)))
    return np.stack(parts)


def _bell(rows: Array, columns: Array, sigma: float) -> Array:
    bell = np.exp(-(rows**2 + columns**2) / (2 * sigma**2))
    return bell / bell.sum()


def _whole(weights: Array, envelope: Array) -> Array:
    """Round weights so that they add up to exactly 0, and brightness gives no response."""
    balanced = weights - weights.sum() * envelope
    rounded = np.rint(0.9 * FILTER_SUM * balanced).astype(np.int16)  # leaves room for the rounding
    rounded.flat[envelope.argmax()] -= rounded.sum()
    return rounded
