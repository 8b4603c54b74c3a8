"""From a tile to its sites' features: smoothed colour, and smoothed filter magnitudes."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from gpuseg.arrays import Array
from gpuseg.backends.base import TOP_LEVEL, Backend
from gpuseg.backends.numpy.gabor import MAX_MAGNITUDE
from gpuseg.backends.numpy.linear import FULL_WEIGHT, MIX_SHIFT
from gpuseg.methods import holes
from gpuseg.methods.base import Sample, Tile
from gpuseg.methods.mrf_em import filters
from gpuseg.methods.mrf_em.filters import Octave
from gpuseg.methods.mrf_em.settings import Settings

WAVELENGTHS = (0.375, 0.75, 1.5)  # of the bank, in scales
MAX_COLOURS = 7  # brightness and six hues, which with the filters make the most features allowed
HUE_TEXTURES = 2  # hue planes that get the centre-surround filter, at all but the longest wave
MIX_SUM = 2 << MIX_SHIFT  # of a plane's weights, signs apart: planes then span twice the levels
MIX_PIXELS = 1 << 12  # that the hues are found from
NOISE_FLOOR = 32  # one step of an 8-bit image; fainter magnitudes are all much alike
LOG_UNIT = 256  # steps of a feature to an e-fold of magnitude


@dataclass(frozen=True, eq=False)
class Describer:
    """Describes the sites of a tile: squares of about half the scale."""

    settings: Settings
    scale: int
    mixing: Array  # (planes, bands) int32, from `fit_mixing`

    @property
    def site(self) -> int:
        return 1 << max(0, self.scale.bit_length() - 2)

    @property
    def colours(self) -> int:
        """How many features are plane means. They come first."""
        return 0 if self.settings.features in ("gabor", "filter") else len(self.mixing)

    @property
    def octaves(self) -> list[tuple[int, Octave]]:
        """The filters, each with the plane that it is applied to."""
        settings = self.settings
        if settings.frequency is not None and settings.orientation is not None:
            return [(0, filters.single(settings.frequency, settings.orientation, self.site))]
        if settings.features in ("colour", "intensity"):
            return []
        waves = sorted({max(filters.SHORTEST, wave * self.scale) for wave in WAVELENGTHS})
        hues = range(1, min(len(self.mixing), 1 + HUE_TEXTURES))
        textures = [(hue, filters.spots(wave, self.site)) for hue in hues for wave in waves[:2]]
        return [(0, filters.bank(wave, self.site)) for wave in waves] + textures

    @property
    def dimensions(self) -> int:
        return self.colours + sum(len(octave.filters) for _, octave in self.octaves)

    @property
    def align(self) -> int:
        return max([self.site, *(octave.shrink for _, octave in self.octaves)])

    @property
    def halo(self) -> int:
        """In pixels: holes are filled from as far as the filters reach, and then smoothed."""
        radius = len(self.taps(self.settings.smoothing)) // 2
        return 2 * self._filter_blocks * self.align + radius * self.site

    @property
    def _filter_blocks(self) -> int:
        return -(-max([0, *(octave.reach for _, octave in self.octaves)]) // self.align)

    def taps(self, width: float) -> Array:
        """A Gaussian over sites, whose sigma is `width` scales."""
        return filters.gaussian_taps(width * self.scale / self.site)

    def describe(self, tile: Tile, backend: Backend) -> tuple[Array, Array | None]:
        """Return features (d, h, w) int16, and how much of each site is valid, or None for all."""
        responses, weights = self.responses(tile, backend)
        features = backend.linear.blur(responses, self.taps(self.settings.smoothing), weights)
        logarithm = backend.upload(_logarithms())
        for plane in features[self.colours :]:
            plane[...] = logarithm.take(plane)
        return features, weights

    def responses(self, tile: Tile, backend: Backend) -> tuple[Array, Array | None]:
        """Like `describe`, before the smoothing and the logarithm."""
        pyramid = {1: self._planes(tile, backend)}
        while (shrink := max(pyramid)) < self.align:
            pyramid[2 * shrink] = _shrunk(pyramid[shrink], 2)
        parts = [pyramid[self.site][: self.colours]]
        for plane, (shrink, stride, weights) in self.octaves:
            magnitudes = backend.gabor.magnitudes(pyramid[shrink][plane], weights, stride)
            spacing = shrink * stride
            parts.append(_grown(_shrunk(magnitudes, self.site // spacing), spacing // self.site))
        return backend.xp.concatenate(parts), _valid_shares(tile.valid, self.site)

    def grain(self, sample: Sample, backend: Backend) -> list[float]:
        """The brightness's mean centre-surround magnitude at each of the bank's wavelengths."""
        plane, means = self._planes(sample.tile, backend)[0], []
        shares = _valid_shares(sample.tile.valid, self.site)
        for wave in WAVELENGTHS:
            shrink, stride, weights = filters.spots(wave * self.scale, self.site)
            plane = _shrunk(plane, shrink * len(plane) // sample.tile.levels.shape[1])
            magnitudes = backend.gabor.magnitudes(plane, weights, stride)[0]
            magnitudes = _shrunk(magnitudes, self.site // (shrink * stride))
            magnitudes = sample.inner(
                magnitudes if shares is None else magnitudes * (shares == FULL_WEIGHT), self.site
            )
            means.append(float(magnitudes.sum()))
        return means

    def _planes(self, tile: Tile, backend: Backend) -> Array:
        """Brightness and hues, with holes filled as far as a valid pixel's filters reach."""
        offsets = -TOP_LEVEL * np.minimum(self.mixing, 0).sum(1, dtype=np.int32, keepdims=True)
        levels = holes.filled(tile, self.align, backend)
        planes = backend.linear.mix(levels, np.hstack([self.mixing, offsets]))
        shares = _valid_shares(tile.valid, self.align)
        if shares is None:
            return planes
        taps = filters.gaussian_taps(self._filter_blocks / filters.TAP_SUPPORT)
        around = backend.linear.blur(_shrunk(planes, self.align), taps, shares)
        empty = _grown(shares == 0, self.align)
        return backend.xp.where(empty, _grown(around, self.align), planes)


def fit_mixing(tile: Tile, settings: Settings, backend: Backend) -> Array:
    """Weights (planes, bands) for the mean of the bands, and for the main ways they differ."""
    bands = len(tile.levels)
    rows = [np.ones(bands)]
    if bands > 1 and settings.features in ("colour", "colour-gabor"):
        xp, flat = backend.xp, tile.levels.reshape(bands, -1)
        places = None if tile.valid is None else xp.flatnonzero(tile.valid)
        count = flat.shape[1] if places is None else len(places)
        picks = backend.upload(np.random.default_rng(0).integers(count, size=MIX_PIXELS))
        pixels = backend.download(flat[:, picks if places is None else places[picks]])
        hues = np.linalg.svd(np.ones((1, bands)))[2][1:]  # a basis of all but the brightness
        axes = np.linalg.eigh(np.atleast_2d(np.cov(hues @ pixels)))[1]
        rows += list(axes.T[::-1][: MAX_COLOURS - 1] @ hues)
    return np.array([MIX_SUM * row / np.abs(row).sum() for row in rows]).astype(np.int32)


def _valid_shares(valid: Array | None, side: int) -> Array | None:
    """Each block's valid share in 0..FULL_WEIGHT, rounded up so that only an empty one has 0."""
    if valid is None:
        return None
    shares = valid * np.uint8(FULL_WEIGHT)
    for _ in range(side.bit_length() - 1):
        shares = (holes.quad_sums(shares) + 3) >> 2
    return shares


def _shrunk(planes: Array, factor: int) -> Array:
    for _ in range(factor.bit_length() - 1):
        planes = (holes.quad_sums(planes) + 2) >> 2
    return planes


def _grown(planes: Array, factor: int) -> Array:
    return planes.repeat(factor, -1).repeat(factor, -2) if factor > 1 else planes


@cache
def _logarithms() -> Array:
    return np.rint(LOG_UNIT * np.log1p(np.arange(MAX_MAGNITUDE + 1) / NOISE_FLOOR)).astype(np.int16)
