"""Labelled images as another instrument or another frame would show them."""

import numpy as np
from scipy import ndimage

from benchmarks import inputs
from benchmarks.labelled import UNLABELLED, Case

TILED_SIDE = 1536


def halved(case: Case, rng: np.random.Generator) -> Case:
    """At half the resolution."""
    image, truth = case
    height, width = (length // 2 for length in truth.shape)
    squares = image[: 2 * height, : 2 * width].reshape(height, 2, width, 2, *image.shape[2:])
    return Case(squares.mean((1, 3)), truth[: 2 * height : 2, : 2 * width : 2])


def cropped(case: Case, rng: np.random.Generator) -> Case:
    """A part of 50% to 70% each way."""
    shape = np.array(case.truth.shape)
    size = (shape * rng.uniform(0.5, 0.7, 2)).astype(int)
    part = tuple(slice(at, at + n) for at, n in zip(rng.integers(shape - size), size, strict=True))
    return Case(case.image[part], case.truth[part])


def enlarged(case: Case, rng: np.random.Generator, factor: int = 2) -> Case:
    """Interpolated, as at a higher magnification."""
    zoom = (factor, factor, 1)[: case.image.ndim]
    image = ndimage.zoom(
        case.image.astype(np.float32), zoom, order=1, mode="nearest", grid_mode=True
    )
    return Case(image, case.truth.repeat(factor, 0).repeat(factor, 1))


def tiled(case: Case, repeated: bool) -> Case:
    """Repeated or else mirrored, so that it is fitted on patches."""
    parts = (np.tile(x, (3, 3, 1)[: x.ndim]) if repeated else x for x in case)
    return Case(*(inputs.mirrored(part, TILED_SIDE) for part in parts))


def fewer_bands(case: Case, rng: np.random.Generator) -> Case:
    """Three of many bands, or else the mean of them all."""
    image = np.atleast_3d(case.image)
    if image.shape[2] <= 3:
        return Case(image.mean(2), case.truth)
    return Case(image[:, :, np.linspace(1, image.shape[2] - 2, 3).astype(int)], case.truth)


def mounted(case: Case, rng: np.random.Generator) -> Case:
    """In a round holder that is too noisy to be a surround, and is not scored."""
    image, (height, width) = np.atleast_3d(case.image).astype(np.float32), case.truth.shape
    rows, columns = np.indices((height, width))
    outside = np.hypot(rows / height - 0.5, columns / width - 0.5) > rng.uniform(0.42, 0.55)
    ground = np.quantile(image, rng.choice([0.01, 0.99]), axis=(0, 1))
    grain = ndimage.gaussian_filter(
        rng.normal(size=(height, width, 1)), rng.uniform(0, 1.5), axes=(0, 1)
    )
    holder = ground + rng.uniform(0.1, 0.25) * image.std((0, 1)) * grain / grain.std()
    return Case(
        np.where(outside[..., None], holder, image), np.where(outside, UNLABELLED, case.truth)
    )
