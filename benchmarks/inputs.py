"""The images that are timed: one generated scene at any size, and variations on it."""

from functools import cache
from pathlib import Path

import numpy as np

from gpuseg import scenes
from gpuseg.base.arrays import Array

N_CLASSES = 5
# The side of the mosaic that a large scene repeats, and about that of a region in it. No period is
# a power of two, so that the tiles of a scene differ.
BOUNDARIES = {"usual": (2000, 320), "few": (4000, 2000), "many": (720, 64)}
FILE_TILE = 512


def scene(side: int, boundaries: str = "usual") -> Array:
    """An RGB uint8 mosaic of N_CLASSES textures."""
    return _rows(side, boundaries, 0, side)


def grey(image: Array) -> Array:
    """The mean of an RGB image's bands."""
    return image.mean(2).round().astype(np.uint8)


def many_bands(image: Array, count: int) -> Array:
    """12-bit bands, each its own mixture of an RGB image's, with sensor noise."""
    rng = np.random.default_rng(0)
    mixtures = 15 * rng.dirichlet(np.ones(3), count).T.astype(np.float32)
    bands = (image @ mixtures).astype(np.uint16)
    return bands + rng.integers(64, size=bands.shape, dtype=np.uint16)


def disc(side: int) -> Array:
    """A mask that leaves out the corners, a fifth of the pixels."""
    squares = np.linspace(-1, 1, side, dtype=np.float32) ** 2
    return squares[:, None] + squares < 1


def mirrored(image: Array, side: int) -> Array:
    """An image cut or mirrored to a square."""
    room = [(0, max(0, side - length)) for length in image.shape[:2]]
    return np.pad(image[:side, :side], room + [(0, 0)] * (image.ndim - 2), "symmetric")


def write_geotiff(path: Path, side: int, compress: str = "none") -> None:
    """Write `scene(side)` as a tiled GeoTIFF, one row of tiles at a time."""
    import rasterio

    layout = {"width": side, "height": side, "count": 3, "dtype": "uint8", "photometric": "rgb"}
    ground = {"crs": "EPSG:32633", "transform": rasterio.Affine(1, 0, 500_000, 0, -1, 5_000_000)}
    storage = {"tiled": True, "blockxsize": FILE_TILE, "blockysize": FILE_TILE}
    coding = {"compress": compress, "zlevel": 1, "num_threads": "all_cpus"}
    with rasterio.open(path, "w", "GTiff", **layout, **ground, **storage, **coding) as file:
        for top in range(0, side, FILE_TILE):
            bottom = min(side, top + FILE_TILE)
            rows = _rows(side, "usual", top, bottom)
            file.write(rows.transpose(2, 0, 1), window=((top, bottom), (0, side)))


def _rows(side: int, boundaries: str, top: int, bottom: int) -> Array:
    period, region = BOUNDARIES[boundaries]
    rows = _mosaic(min(side, period), region).take(np.arange(top, bottom), 0, mode="wrap")
    return np.pad(rows, ((0, 0), (0, side - rows.shape[1]), (0, 0)), "wrap")


@cache
def _mosaic(side: int, region: int) -> Array:
    return scenes.mosaic((side, side), N_CLASSES, max(N_CLASSES, side**2 // region**2))[0]
