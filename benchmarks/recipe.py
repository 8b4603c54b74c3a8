"""The Gabor and k-means recipe, which the CPU peer and the GPU peer both follow.

Each pixel is described by its Lab colour and by the root of 12 Gabor magnitudes of its lightness.
Those planes are blurred and standardised, and k-means on a sample of pixels gives the classes.
"""

from collections.abc import Iterator

import numpy as np

from gpuseg.base.arrays import Array

WAVELENGTHS = (3, 6, 12)
ORIENTATIONS = 4
ENVELOPE = 0.56  # the Gaussian's deviation in wavelengths, for a bandwidth of one octave
BLUR = 12  # pixels
COLOUR_WEIGHT = 2  # beside 1 for a Gabor plane, as those outnumber the colours
SAMPLE = 20_000
STARTS = 4  # of k-means


def gabor_bank() -> Iterator[Array]:
    """Square complex64 filters of mean 0, the largest last."""
    for wavelength in WAVELENGTHS:
        deviation = ENVELOPE * wavelength
        reach = int(3 * deviation)
        y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        envelope = np.exp(-(x**2 + y**2) / (2 * deviation**2))
        for angle in np.linspace(0, np.pi, ORIENTATIONS, endpoint=False):
            along = x * np.cos(angle) + y * np.sin(angle)
            weights = envelope * np.exp(2j * np.pi * along / wavelength)
            yield (weights - weights.mean()).astype(np.complex64)


def sample(pixels: int, seed: int) -> Array:
    """The flat indices of the pixels that k-means is fitted on."""
    return np.random.default_rng(seed).integers(pixels, size=SAMPLE)
