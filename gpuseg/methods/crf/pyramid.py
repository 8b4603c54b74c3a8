"""The block pyramid (Li 2010, steps 1 and 2): its sizes, and its features tile by tile."""

from math import log2

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.operands.grids import Grid, Moments
from gpuseg.base.windows import Window
from gpuseg.methods import scale
from gpuseg.methods.base import Sampler, Tile

BOTTOM_SITE = 2  # the least whose window is centred on it
TOP_CELLS = 2  # a top site's side in cells; its window then holds a few periods of most textures


def top_site(sampler: Sampler, asked: int | None, backend: Backend) -> int:
    """The top level's site size: `asked` to the nearest power of two, or what suits the image."""
    if asked is not None:
        return max(BOTTOM_SITE, 1 << round(log2(asked)))
    return TOP_CELLS * scale.of_image(sampler, backend)


def allocate(shape: tuple[int, ...], depth: int, top: int, backend: Backend) -> list[Grid]:
    """Empty grids of `depth` features from the bottom level up, over whole top sites."""
    height, width = (round_up(length, top) for length in shape[:2])
    return [
        _empty(depth, height // site, width // site, site, backend)
        for site in (1 << bits for bits in range(1, top.bit_length()))
    ]


def fill(grids: list[Grid], tile: Tile, core: Window, backend: Backend) -> None:
    """Describe the sites that cover the pixels `core`, from a tile a top site larger all round."""
    cells, top = Moments(tile.levels, None, tile.valid, 1), grids[-1].site
    for grid in grids:
        corner = (tile.origin[0] // grid.site, tile.origin[1] // grid.site)
        sites = Window(*(round_up(edge, top) // grid.site for edge in core))
        cells = backend.blocks.describe(cells, grid, corner, sites)


def roughness(grids: list[Grid], backend: Backend) -> Array:
    """Each band's mean, over each top window, of the bottom level's deviations.

    They are pooled as if they were the pixels of an image half the size.
    """
    bottom, bands = grids[0], len(grids[0].features) // 2
    valid = None if bottom.valid.all() else bottom.valid
    cells = Moments(bottom.features[bands:], None, valid, 1)
    for grid in grids[1:]:
        height, width = grid.valid.shape if grid is grids[-1] else (0, 0)
        pooled = _empty(bands, height, width, grid.site // 2, backend)
        cells = backend.blocks.describe(cells, pooled, (0, 0), Window(0, 0, height, width))
    return pooled.features


def _empty(depth: int, height: int, width: int, site: int, backend: Backend) -> Grid:
    xp = backend.xp
    return Grid(xp.empty((depth, height, width), np.int16), xp.empty((height, width), bool), site)
