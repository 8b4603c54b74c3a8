"""Choose the size of a cell from how the image's contrast grows from one octave to the next."""

from math import log2

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.methods.holes import quad_sums
from gpuseg.methods.hybrid.features import CELL, Pyramid

SCALES = (2, 4, 8, 16, 32, 64)
BLOCK, BLOCKS = 2 * CELL, 768  # the side and the number of the blocks that are measured
# Contrast that grows by this many doublings in an octave is interpolation or blur, not texture.
SMOOTH = np.array([0.655, 0.6, 0.66])
CRAMPED, DOUBT = 3000, np.array([0.06, 0.18, 0.1])  # more, if it would leave under so many cells
NOISE = 0.5  # at most this share of the finest contrast is put down to sensor noise
SPREAD = 0.6  # texture's 80th percentile of contrast is over this times the mean; edges' is not
FEWEST_CELLS = 1000  # a coarser scale has to leave this many
TINY = {2: 40**2, 4: 112**2}  # up to this many pixels, only this scale leaves enough cells
SMALL = 450**2  # up to this many, finer cells suit an image of objects rather than of textures
OBJECTS = -0.25  # there, contrast grows at the coarsest octave nearly as it does at the finest


def nearest(scale: int) -> int:
    """The supported scale nearest to one that was asked for."""
    if scale > max(SCALES):
        raise ValueError(
            f"the hybrid's scale is {max(SCALES)} at most, not {scale}: "
            "for coarser textures, segment a reduced copy or a coarser level of the image"
        )
    return max(min(SCALES), 1 << round(log2(scale)))


def choose(pyramid: Pyramid, pixels: int) -> int:
    """The scale for an image of so many `pixels`, from its sample's pyramid at the usual scale."""
    for scale, most in TINY.items():
        if pixels <= most:
            return scale
    growth, spread = octaves(_blocks(pyramid))
    cells = pixels / (2 * CELL << np.arange(len(growth))) ** 2
    smooth = np.flatnonzero((growth > SMOOTH + DOUBT * (cells < CRAMPED)) & spread)
    if len(smooth):
        return CELL << int(min(smooth[-1] + 1, np.count_nonzero(cells >= FEWEST_CELLS)))
    return CELL // 2 if pixels <= SMALL and growth[-1] - growth[0] > OBJECTS else CELL


def octaves(blocks: Array) -> tuple[Array, Array]:
    """For three steps up in octave: the log2 growth of contrast, and whether it is widespread."""
    contrast, spread = [], []
    for octave in range(4):
        rows = blocks[:, ::2] - blocks[:, 1::2]
        columns = blocks[:, ::2] + blocks[:, 1::2]
        steps = np.abs([rows[..., ::2] + rows[..., 1::2], columns[..., ::2] - columns[..., 1::2]])
        if not octave:  # white noise is as strong along the diagonal, where blur leaves nothing
            noise = np.median(np.abs(rows[..., ::2] - rows[..., 1::2]).mean((1, 2)))
        power = steps.mean() ** 2
        contrast.append(max(power - (noise / 2**octave) ** 2, (1 - NOISE) * power, 1e-6))
        spread.append(octave and np.quantile(steps, 0.8) > SPREAD * steps.mean())
        blocks = quad_sums(blocks) / 4
    return np.diff(np.log2(contrast)) / 2, np.array(spread[1:])


def _blocks(pyramid: Pyramid) -> Array:
    """The brightness (n, BLOCK, BLOCK) of blocks spread over the most valid parts of the sample."""
    backend, plane = pyramid.backend, pyramid.at(1)[0]
    grid = plane.reshape(-1, BLOCK, plane.shape[1] // BLOCK, BLOCK)
    shares = np.ones(grid.shape[::2])
    if pyramid.shares is not None:
        shares = quad_sums(backend.download(pyramid.shares))
    places = np.random.default_rng(0).permutation(np.argwhere(shares >= 0.9 * shares.max()))
    row, column = (backend.upload(index) for index in places[:BLOCKS].T)
    return backend.download(grid.transpose(0, 2, 1, 3)[row, column]).astype(np.float32)
