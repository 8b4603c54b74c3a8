"""Measures of an image that tell at which level its classes are."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.sampling import quantile
from gpuseg.methods import holes
from gpuseg.methods.hybrid import projection
from gpuseg.methods.hybrid.cells import CellGrid
from gpuseg.methods.hybrid.features import CELL
from gpuseg.methods.hybrid.scene import Scene

AMPLE_PIXELS = 512 * 512  # a larger image has no more room for textures
AXES = 4  # of the learned metric, on which cells and blocks are compared
MAX_BLOCKS = 300  # whose pixels are looked at
OCTAVES = 4  # of steps between neighbours, from 1 to 8 pixels
DIRECTIONS = 6  # of the axes that a turn negates, those that vary most


class LevelCues(NamedTuple):
    """Most are logs of ratios. A step's length is in eighths of a large cell."""

    constant: float
    spectral: float  # 1 if the bands are neither grey nor RGB: their colours then say the most
    smallness: float  # the image's pixels against AMPLE_PIXELS
    direction: float  # how far the textures' direction varies across the image
    persistence: float  # steps between blocks 2 apart, against those between neighbours
    fineness: float  # the variance of cells against that of blocks of them
    growth: float  # of contrast from steps of 2 to 4: it goes on growing where there are edges
    busy_growth: float  # the same where the variance is, as in those below
    wide_growth: float  # from steps of 4 to 8
    locality: float  # the variance within blocks against the image's
    typicality: float  # that of the median block against the mean: low where most are flat
    evenness: float  # of steps of 1: high for noise, low for flat areas with edges
    busy_evenness: float  # of steps of 2
    grey: float  # 1 if it has no hues
    fine_growth: float  # of contrast from steps of 1 to 2


def measure(scene: Scene) -> LevelCues:
    """The cues of a scene, from its large cells and from some of its pixels."""
    squares = _squares(*scene.cells(max(scene.scale, CELL)))
    means = squares.mean((1, 2))
    deviations = squares - means[:, None, None]
    within = np.einsum("pijn,pijn->pn", deviations, deviations) / (2 * CELL) ** 2
    variance, totals = within.sum(0) + 1, within.mean(1) + means.var(1)
    power, evenness = np.log(_contrasts(squares))
    growth, busy = np.diff(power, axis=0), variance / variance.sum()
    return LevelCues(
        1,
        scene.sampler.bands not in (1, 3),
        np.log(min(scene.pixels / AMPLE_PIXELS, 1)),
        *_texture_cues(*scene.cells(scene.scale)),
        growth=growth[1].mean(),
        busy_growth=growth[1] @ busy,
        wide_growth=growth[2] @ busy,
        locality=np.log(variance @ busy / (totals.sum() + 1)),
        typicality=np.log(quantile(variance, 0.5) / variance.mean()),
        evenness=evenness[0].mean(),
        busy_evenness=evenness[1] @ busy,
        grey=totals[1:].sum() < 1,
        fine_growth=growth[0].mean(),
    )


def _texture_cues(grid: CellGrid, blocks: projection.Blocks) -> tuple[float, float, float]:
    """`direction`, `persistence` and `fineness`."""
    kept, negated = projection.bases(grid)
    ratios = projection.learn(blocks, negated, 1).ratios[:DIRECTIONS]
    axes = projection.learn(blocks, kept, AXES).weights.astype(np.float32)
    best = blocks._replace(features=np.tensordot(axes, blocks.features, 1))
    steps = (np.square(best.steps(lag)).sum(1) for lag in (1, 2))
    near, far = (quantile(sizes, 0.5) + 0.01 if len(sizes) else 1 for sizes in steps)
    cells, pooled = (
        x.var(1).sum() + 0.01 for x in (axes @ blocks.cells, best.features[:, blocks.known])
    )
    return np.log(ratios.clip(0.5)).mean(), np.log(far / near), np.log(cells / pooled)


def _contrasts(squares: Array) -> Array:
    """For each octave and square (2, OCTAVES, n): the mean squared step, and its evenness to 1."""
    found = []
    for _ in range(OCTAVES):
        upper, lower = squares[:, ::2], squares[:, 1::2]
        steps = squares[:, :, ::2] - squares[:, :, 1::2], upper - lower
        sizes = np.vstack(
            [np.einsum("pijn,pijn->ijn", x, x).reshape(-1, x.shape[3]) for x in steps]
        )
        power = sizes.mean(0) + 1
        found.append([power, (np.sqrt(sizes).mean(0) ** 2 + 1) / power])
        squares = upper + lower
        squares = (squares[:, :, ::2] + squares[:, :, 1::2]) / 4
    return np.stack(found, 1)


def _squares(grid: CellGrid, blocks: projection.Blocks) -> Array:
    """The first planes (P, 16, 16, n) of some of the fullest blocks of cells, in host memory.

    They range evenly from the calmest to the busiest, which steadies the cues.
    """
    pyramid, fullness = grid.pyramid, holes.quad_sums(grid.known.astype(np.uint8))
    backend, site = pyramid.backend, pyramid.scale // CELL
    places = np.flatnonzero(fullness == fullness.max())
    energies = blocks.features[: -2 * len(pyramid.at(1))].sum(0).take(places)
    count = min(len(places), MAX_BLOCKS)
    places = places[energies.argsort()[(2 * np.arange(count) + 1) * len(places) // (2 * count)]]
    squares = holes.blocks(grid.sample.inner(pyramid.at(site)[:3], site), 2 * CELL)
    squares = squares.transpose(2, 3, 4, 0, 1).reshape(*squares.shape[2:], -1)
    return backend.download(squares.take(backend.upload(places), 3)).astype(np.float32)
