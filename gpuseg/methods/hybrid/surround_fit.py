"""Find the surround in a sample: a large area that is far flatter than the rest, and ends."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.morphology import dilated, pieces
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.base.operands.linear import FULL_WEIGHT
from gpuseg.base.operands.surround import BLOCK
from gpuseg.base.sampling import quantile
from gpuseg.methods import planes
from gpuseg.methods.base import Tile
from gpuseg.methods.hybrid.surround import Surround

FLATTER = 5  # times than the rest of the image, at least
TYPICAL = (0.5, 0.75, 0.9, 0.97)  # quantiles of contrast, tried in turn as that of the rest
MIN_SHARE = 0.02  # of the image, in one piece
MIN_SEED = 0.005  # of the image, in one flat piece: writing cuts a caption bar into several
MIN_REST = 0.01  # of the image, and at least MIN_BLOCKS, away from the surround's rim
MIN_BLOCKS = 16
MAX_FLAT_RIM = 0.3  # the share of the blocks just beyond a surround that may be as flat as it
TAIL, MARGIN = 0.01, 0.25  # a box spans these quantiles of the colours, and so much more each way
MAX_WIDTH = 0.18  # of that span, against the rest's variation between blocks or within them
DUST = 0.8  # a box round a noisy colour grows up to this width, to take faint marks with it
MAX_STRAY = 0.005  # the share of the rest that a surround may take
MIN_PURITY = 0.9  # of the area of a noisy surround has its colour, or it is a texture's ground
MAX_UNEVEN = 3  # times, its contrast from place to place: more, and it is two calm things
GREY_STEP = 4  # levels to one of an 8-bit image
MAX_CHANCE = 0.08  # the share of the rest's pixels that may have a noisy surround's colour
RADII = (0, 1, 3)  # tried in turn


class _Blocks(NamedTuple):
    """Host arrays over a tile's blocks."""

    contrast: Array  # the range of brightness in a block, or its step to the next if greater
    middle: Array  # of that range
    usable: Array  # wholly valid, and not set aside

    @property
    def outermost(self) -> Array:
        """The blocks at or near the edge of the usable ones."""
        near = np.ones(self.usable.shape, bool)
        near[3:-3, 3:-3] = False
        return near if self.usable.all() else near | dilated(~self.usable, 3)


def find(tile: Tile, backend: Backend) -> Iterator[Surround]:
    """The surrounds of a tile of planes, one after another."""
    blocks = _measure(tile, backend)
    while blocks.usable.any():
        tries = (_try(tile, blocks, piece, backend) for piece in _flat_pieces(blocks))
        if (result := next(filter(None, tries), None)) is None:
            return
        yield result[0]
        blocks = blocks._replace(usable=result[1])


def set_aside(tile: Tile, surrounds: Sequence[Surround], backend: Backend) -> Tile:
    """The tile without the surrounds, nor their rims and the ink or dust on them."""
    for surround in surrounds:
        taken = surround.pixels(tile, backend)
        tile = planes.without(tile, taken | backend.upload(_covered(_shares(taken, backend))))
    return tile


def _flat_pieces(blocks: _Blocks) -> Iterator[Array]:
    """The largest flat piece that reaches the edge, for ever lower limits on its contrast."""
    contrasts, outermost = blocks.contrast[blocks.usable], blocks.outermost
    least = max(MIN_SEED * len(contrasts), MIN_BLOCKS / 2)
    for limit in sorted({0, *(quantile(contrasts, q) // FLATTER for q in TYPICAL)}, reverse=True):
        flat = blocks.usable & (blocks.contrast <= limit)
        parts = pieces(flat)
        sizes, outer = np.bincount(parts[flat]), np.unique(parts[flat & outermost])
        if not len(outer) or sizes[outer].max() < least:
            return
        yield parts == outer[sizes[outer].argmax()]


def _try(
    tile: Tile, blocks: _Blocks, piece: Array, backend: Backend
) -> tuple[Surround, Array] | None:
    """The surround that holds a flat piece, and the usable rest."""
    total = np.count_nonzero(blocks.usable)
    low, high = np.quantile(_colours(tile, piece, backend), (TAIL, 1 - TAIL), axis=1)
    others = blocks.usable & ~dilated(piece, 2)
    if np.count_nonzero(others) < max(MIN_REST * total, MIN_BLOCKS):
        return None
    spread = max(blocks.middle[others].std(), np.median(blocks.contrast[others]))
    width = high[0] - low[0]
    if width > MAX_WIDTH * spread:
        return None
    spare = (DUST * _colours(tile, others, backend).std(1) - (high - low)) / 2
    room = np.maximum(MARGIN * (high - low), np.minimum(2 * width, spare))
    low, high = np.clip([np.floor(low - room), np.ceil(high + room)], 0, TOP_LEVEL).astype(np.int16)
    if width and not _distinct(tile, Surround(low, high, 0), blocks, backend):
        return None
    for radius in RADII:
        surround = Surround(low, high, radius)
        shares = _shares(surround.pixels(tile, backend), backend)
        parts = pieces(shares >= FULL_WEIGHT // 2)
        large = np.bincount(parts.ravel()) >= MIN_SHARE * total
        body = large[parts] & (parts > 0)
        rest = blocks.usable & ~dilated(body, 2)
        if shares[rest].sum() <= MAX_STRAY * FULL_WEIGHT * np.count_nonzero(rest):
            break
    rim, contrast = rest & dilated(body, 3), blocks.contrast
    if not body.any() or np.count_nonzero(rest) < max(MIN_REST * total, MIN_BLOCKS):
        return None
    if width and shares[body].mean() < MIN_PURITY * FULL_WEIGHT:
        return None
    own = np.median(contrast[piece])
    if np.median(contrast[rest]) <= FLATTER * own or not rim.any():
        return None
    if np.mean(contrast[rim] <= 2 * own) > MAX_FLAT_RIM:
        return None
    return surround, rest & (shares < FULL_WEIGHT // 2)


def _distinct(tile: Tile, anywhere: Surround, blocks: _Blocks, backend: Backend) -> bool:
    """Whether a noisy colour is of one calm thing, and seldom occurs by chance in the rest."""
    shares = _shares(anywhere.pixels(tile, backend), backend)[blocks.usable] / FULL_WEIGHT
    if (own := shares >= 0.5).all() or not own.any():
        return False
    calmer, rougher = np.quantile(
        blocks.contrast[blocks.usable][shares >= shares.max() * 0.9], (0.2, 0.8)
    )
    return rougher <= MAX_UNEVEN * (calmer + GREY_STEP) and shares[~own].mean() <= MAX_CHANCE


def _measure(tile: Tile, backend: Backend) -> _Blocks:
    xp, low = backend.xp, tile.levels[0]
    high = low
    for _ in range(BLOCK.bit_length() - 1):
        low, high = xp.minimum(low[::2], low[1::2]), xp.maximum(high[::2], high[1::2])
    for _ in range(BLOCK.bit_length() - 1):
        low, high = xp.minimum(low[:, ::2], low[:, 1::2]), xp.maximum(high[:, ::2], high[:, 1::2])
    low, high = backend.download(xp.stack([low, high]))
    contrast, middle = high - low, (high + low) // 2
    for near, far in ((contrast, middle), (contrast.T, middle.T)):
        near[:-1] = np.maximum(near[:-1], np.abs(np.diff(far, axis=0)))
    if tile.valid is None:
        return _Blocks(contrast, middle, np.ones(contrast.shape, bool))
    return _Blocks(contrast, middle, _shares(~tile.valid, backend) == 0)


def _colours(tile: Tile, piece: Array, backend: Backend) -> Array:
    """The colours (P, n) of some pixels of a piece."""
    rng = np.random.default_rng(0)
    rows, columns = BLOCK * rng.choice(np.argwhere(piece), 4096).T + rng.integers(
        BLOCK, size=(2, 4096)
    )
    return backend.download(tile.levels[:, backend.upload(rows), backend.upload(columns)])


def _shares(pixels: Array, backend: Backend) -> Array:
    return backend.download(planes.valid_shares(pixels, BLOCK))


def _covered(shares: Array) -> Array:
    """The pixels of the blocks that lie among blocks of mostly surround."""
    padded = np.pad(shares, 1, "edge")
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return planes.grown(rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:] >= 0.6 * 9 * FULL_WEIGHT, BLOCK)
