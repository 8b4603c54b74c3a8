"""Generated images with known classes, for the demo, the tests and the benchmarks."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.spatial import KDTree
from skimage import data

from gpuseg.base.arrays import Array

STRIPE_MEANS, STRIPE_SIGMA = (80, 100, 80), 10  # Li 2010, figure 3
TINTS = ((1.0, 0.8, 0.7), (0.75, 1.0, 0.7), (0.9, 0.9, 1.0), (1.0, 0.95, 0.65), (0.7, 0.9, 0.95))
N_TEXTURES = 10


def stripes(
    edges: tuple[int, int] = (96, 160), size: int = 256, rng: int = 0
) -> tuple[Array, Array]:
    """Li's test image, two dark noisy stripes beside a bright one, and its classes (1 and 2)."""
    stripe = np.broadcast_to(np.searchsorted(edges, np.arange(size), "right"), (size, size))
    image = np.random.default_rng(rng).normal(np.take(STRIPE_MEANS, stripe), STRIPE_SIGMA)
    return image.round().clip(0, 255).astype(np.uint8), (stripe % 2 + 1).astype(np.uint8)


def texture(index: int, shape: tuple[int, int], colour: bool = True) -> Array:
    """One of N_TEXTURES textures made of scikit-image's bundled pictures, mirrored to `shape`."""
    if index not in range(N_TEXTURES):
        raise ValueError(f"textures are numbered from 0 to {N_TEXTURES - 1}, not {index!r}")
    swatch = _swatches()[index]
    if colour:
        swatch = (swatch[:, :, None] * np.array(TINTS[index % len(TINTS)])).astype(np.uint8)
    padding = [
        (0, max(0, wanted - have)) for wanted, have in zip(shape, swatch.shape, strict=False)
    ]
    return np.pad(swatch, padding + [(0, 0)] * colour, "symmetric")[: shape[0], : shape[1]]


def regions(shape: tuple[int, int], n_classes: int, n_regions: int, rng: int = 0) -> Array:
    """Voronoi regions of similar size, with the classes 1..n_classes dealt out among them."""
    if not 1 <= n_classes <= n_regions:
        raise ValueError(f"there must be at least one class, and n_regions of {n_classes} or more")
    generator = np.random.default_rng(rng)
    points = generator.random((64 * n_regions, 2)) * shape
    centres = points[:n_regions]
    for _ in range(3):  # Lloyd's steps, which leave no slivers
        owner = KDTree(centres).query(points)[1]
        centres = np.array([points[owner == region].mean(0) for region in range(n_regions)])
    rows, columns = (np.arange(length, dtype=np.float32) for length in shape)
    nearest, truth = np.full(shape, np.inf, np.float32), np.zeros(shape, np.uint8)
    for region, (y, x) in enumerate(centres.astype(np.float32)):
        distance = ((rows - y) ** 2)[:, None] + (columns - x) ** 2
        truth[distance < nearest] = region % n_classes + 1
        np.minimum(nearest, distance, out=nearest)
    return truth


def mosaic(
    shape: tuple[int, int] = (512, 512),
    textures: int | Sequence[int] = 4,
    n_regions: int | None = None,
    colour: bool = True,
    rng: int = 0,
) -> tuple[Array, Array]:
    """A uint8 mosaic and its classes (from 1), from the first few textures or the listed ones."""
    chosen = range(textures) if isinstance(textures, int) else textures
    truth = regions(shape, len(chosen), n_regions or len(chosen), rng)
    image = np.empty((*shape, 3) if colour else shape, np.uint8)
    for label, index in enumerate(chosen, 1):
        inside = truth == label
        np.copyto(
            image, texture(index, shape, colour), where=inside[..., None] if colour else inside
        )
    return image, truth


@cache
def _swatches() -> list[Array]:
    def shrunk(picture: Array, factor: int) -> Array:
        side = len(picture) // factor
        return picture.reshape(side, factor, side, factor).mean((1, 3))

    brick, grass, gravel = data.brick(), data.grass(), data.gravel()
    rows, columns = np.indices((256, 256))
    grain = np.random.default_rng(0).normal(0, 1, (3, 256, 256))
    swatches = (
        shrunk(brick, 2),
        grass,
        gravel,
        150 + 18 * grain[0],
        120 + 45 * np.cos((rows + 0.5) * np.pi / 4) + 12 * grain[1],
        255 - shrunk(grass, 2),
        shrunk(gravel, 4),
        255 - shrunk(brick, 4).T,
        110
        + 50 * np.cos((rows + 0.5) * np.pi / 8) * np.cos((columns + 0.5) * np.pi / 8)
        + 8 * grain[2],
        0.4 * gravel + 20,
    )
    return [np.clip(swatch, 0, 255).astype(np.uint8) for swatch in swatches]
