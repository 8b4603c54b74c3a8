"""The GPU peer: the recipe of recipe.py in stock CuPy, with no kernel of its own."""

import cupy
import numpy as np
from cupyx.scipy import ndimage
from scipy.fft import next_fast_len

from benchmarks import recipe
from gpuseg.base.arrays import Array

BYTES_PER_PIXEL = 160  # 15 planes of float32, and the transforms with their work space
RGB_TO_XYZ = (  # sRGB's primaries, with D65's white at (1, 1, 1)
    (0.433953, 0.376219, 0.189828),
    (0.212671, 0.715160, 0.072169),
    (0.017758, 0.109477, 0.872765),
)
LLOYD_STEPS = 20  # a fixed number, as a test for convergence would make the host wait
CHUNK = 1 << 24  # pixels that are classified at once


def gabor_k_means(image: Array, n_classes: int, seed: int = 0) -> Array:
    """Label an RGB uint8 image on the device, from 0."""
    height, width, _ = image.shape
    bank, colours = list(recipe.gabor_bank()), _lab(image)
    planes = cupy.empty((len(colours) + len(bank), height, width), np.float32)

    def described(plane: Array, weight: float = 1) -> Array:
        blurred = ndimage.gaussian_filter(plane, recipe.BLUR, mode="mirror")
        blurred -= blurred.mean()
        deviation = cupy.sqrt((blurred * blurred).mean())  # mean() has a fast path that std() lacks
        return blurred * (weight / (deviation + 1e-6))

    for index, plane in enumerate(colours):
        planes[index] = described(plane, recipe.COLOUR_WEIGHT)
    # Filters this large are far quicker through one shared transform, as in OpenCV.
    margin = len(bank[-1]) // 2
    shape = tuple(next_fast_len(length + 2 * margin, real=True) for length in (height, width))
    spectrum = cupy.fft.fft2(cupy.pad(colours[0], margin, "reflect"), shape)
    for index, weights in enumerate(bank, len(colours)):
        response = cupy.fft.ifft2(spectrum * cupy.fft.fft2(cupy.asarray(weights), shape))
        shift = margin + len(weights) // 2
        magnitude = cupy.abs(response[shift : shift + height, shift : shift + width])
        planes[index] = described(cupy.sqrt(magnitude))

    vectors = planes.reshape(len(planes), -1)
    sample = vectors[:, cupy.asarray(recipe.sample(height * width, seed))]
    centres = _k_means(sample, n_classes, np.random.default_rng(seed))
    labels = cupy.empty(height * width, np.uint8)
    for start in range(0, len(labels), CHUNK):
        part = slice(start, start + CHUNK)
        labels[part] = _distances(vectors[:, part], centres).argmin(0)
    return labels.reshape(height, width)


def _lab(image: Array) -> list[Array]:
    """CIE L, a and b, each up to a scale and an offset, which standardising removes."""
    values = np.arange(256) / 255
    linear = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    table = cupy.asarray(linear.astype(np.float32))
    red, green, blue = (table[image[:, :, band].astype(np.int32)] for band in range(3))
    xyz = (r * red + g * green + b * blue for r, g, b in RGB_TO_XYZ)
    x, y, z = (cupy.where(t > 0.008856, cupy.cbrt(t), 7.787 * t + 16 / 116) for t in xyz)
    return [y, x - y, y - z]


def _k_means(sample: Array, n_classes: int, rng: np.random.Generator) -> Array:
    """The best centres (k, d) for vectors (d, n), from several random starts."""
    classes, tries = cupy.arange(n_classes)[:, None], []
    for _ in range(recipe.STARTS):
        centres = sample.T[cupy.asarray(rng.choice(sample.shape[1], n_classes, replace=False))]
        for _ in range(LLOYD_STEPS):
            members = (_distances(sample, centres).argmin(0) == classes).astype(np.float32)
            centres = members @ sample.T / cupy.maximum(members.sum(1, keepdims=True), 1)
        tries.append(centres)
    return min(tries, key=lambda centres: float(_distances(sample, centres).min(0).sum()))


def _distances(vectors: Array, centres: Array) -> Array:
    """Squared distances (k, n), less each vector's own squared length."""
    return (centres * centres).sum(1, keepdims=True) - (2 * centres) @ vectors
