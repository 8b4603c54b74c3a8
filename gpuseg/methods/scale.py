"""How coarse an image's textures are, which every method sizes its cells by."""

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.linear import FULL_WEIGHT
from gpuseg.base.sampling import quantile
from gpuseg.methods import holes, planes
from gpuseg.methods.base import Sampler, Tile

USUAL_CELL = 8  # pixels a side, for an image that is sharp at the pixel
SMALLEST_CELL = 2
FIRST_DRAW = (64, 8, 16, 16)  # the sample that the value map has read, as `Sampler.draw` takes it
OCTAVES = 3  # that are tested for being only blur, so a cell is at most 64
BLOCK, BLOCKS = 2 << OCTAVES, 768  # the side and the number of the blocks that are measured
# Contrast that grows by this many doublings in an octave is interpolation or blur, not texture.
BLURRED = np.array([0.75, 0.66, 0.66])
NOISE = 0.5  # at most this share of the finest contrast is put down to sensor noise
SPREAD = 0.6  # texture's 80th percentile of contrast is over this times the mean; edges' is not
MIN_CELLS, MIN_ENLARGED_CELLS = 200, 1000  # that the usual scale, and a coarser one, has to leave


def of_image(sampler: Sampler, backend: Backend) -> int:
    """`choose` for a whole image."""
    brightness = planes.mixing_of(sampler, 1)
    height, width = sampler.shape
    return choose(sampler.draw(*FIRST_DRAW, brightness).tile, height * width, backend)


def choose(tile: Tile, pixels: int, backend: Backend) -> int:
    """The cell size, a power of 2, for an image of so many `pixels`.

    `tile` is a sample whose first plane is the brightness, in whole blocks of BLOCK pixels.
    """
    cell = USUAL_CELL
    while cell > SMALLEST_CELL and pixels < MIN_CELLS * cell**2:
        cell //= 2
    if pixels < MIN_ENLARGED_CELLS * (2 * cell) ** 2:
        return cell
    growth, widespread = octaves(_blocks(tile, backend))
    for octave in np.flatnonzero((growth > BLURRED) & widespread):
        while cell < USUAL_CELL << octave + 1 and pixels >= MIN_ENLARGED_CELLS * (2 * cell) ** 2:
            cell *= 2
    return cell


def octaves(blocks: Array) -> tuple[Array, Array]:
    """For each step up in octave: the log2 growth of contrast, and whether it is widespread."""
    contrast, spread = [], []
    for octave in range(OCTAVES + 1):
        rows, columns = blocks[::2] - blocks[1::2], blocks[::2] + blocks[1::2]
        steps = np.abs([rows[:, ::2] + rows[:, 1::2], columns[:, ::2] - columns[:, 1::2]])
        if not octave:  # white noise is as strong along the diagonal, where blur leaves nothing
            noise = quantile(np.abs(rows[:, ::2] - rows[:, 1::2]).mean((0, 1)), 0.5)
        mean = steps.mean()
        contrast.append(max(mean**2 - (noise / 2**octave) ** 2, (1 - NOISE) * mean**2, 1e-6))
        spread.append(octave and quantile(steps, 0.8) > SPREAD * mean)
        blocks = (columns[:, ::2] + columns[:, 1::2]) / 4
    return np.diff(np.log2(contrast)) / 2, np.array(spread[1:])


def _blocks(tile: Tile, backend: Backend) -> Array:
    """The brightness (BLOCK, BLOCK, n) of blocks spread over the most valid parts of a sample."""
    plane = holes.filled(Tile(tile.levels[:1], tile.valid), BLOCK, backend)[0]
    grid = plane.reshape(-1, BLOCK, plane.shape[1] // BLOCK, BLOCK)
    shares = np.full(grid.shape[::2], FULL_WEIGHT)
    if tile.valid is not None:
        shares = backend.download(planes.valid_shares(tile.valid, BLOCK))
    places = np.random.default_rng(0).permutation(np.flatnonzero(shares >= 0.9 * shares.max()))
    blocks = grid.transpose(1, 3, 0, 2).reshape(BLOCK, BLOCK, -1)
    return backend.download(blocks.take(backend.upload(places[:BLOCKS]), 2)).astype(np.float32)
