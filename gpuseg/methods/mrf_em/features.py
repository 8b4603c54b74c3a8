"""From a tile to its sites' features: smoothed colour, and smoothed filter magnitudes."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gabor import MAX_MAGNITUDE, Filtering
from gpuseg.methods import planes
from gpuseg.methods.base import Tile
from gpuseg.methods.mrf_em import filters
from gpuseg.methods.mrf_em.filters import Octave
from gpuseg.methods.mrf_em.settings import Settings

WAVELENGTHS = (0.375, 0.75, 1.5)  # of the bank, in scales
MAX_COLOURS = 7  # brightness and six hues, which with the filters make the most features allowed
HUE_TEXTURES = 2  # hue planes that get the centre-surround filter, at all but the longest wave
GAIN = 2  # planes span this many times the levels, so that mixing loses no precision
NOISE_FLOOR = 32  # one step of an 8-bit image; fainter magnitudes are all much alike
LOG_UNIT = 256  # steps of a feature to an e-fold of magnitude


@dataclass(frozen=True, eq=False)
class Describer:
    """Describes the sites of a tile: squares of about half the scale."""

    settings: Settings
    scale: int
    mixing: Array  # (planes, bands) int32, from `planes.fit_mixing`

    @property
    def site(self) -> int:
        return 1 << max(0, self.scale.bit_length() - 2)

    @property
    def colours(self) -> int:
        """How many features are plane means. They come first."""
        return 0 if self.settings.features in ("gabor", "filter") else len(self.mixing)

    @cached_property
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

    @cached_property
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
        features[self.colours :] = backend.upload(_logarithms()).take(features[self.colours :])
        return features, weights

    def responses(self, tile: Tile, backend: Backend) -> tuple[Array, Array | None]:
        """Like `describe`, before the smoothing and the logarithm."""
        taps = filters.gaussian_taps(self._filter_blocks / filters.TAP_SUPPORT)
        mixed = planes.mixed(tile, self.mixing, self.align, taps, backend)
        halvings = backend.pyramid.halvings(mixed, self.align.bit_length() - 1)
        pyramid = {1 << n: level for n, level in enumerate(halvings)}
        result = backend.xp.empty((self.dimensions, *pyramid[self.site].shape[1:]), np.int16)
        result[: self.colours], rest = pyramid[self.site][: self.colours], result[self.colours :]
        jobs, resized = [], []
        for plane, (shrink, stride, weights) in self.octaves:
            out, rest, step = rest[: len(weights)], rest[len(weights) :], shrink * stride
            if self.site not in (step, 2 * step):
                shape = (length // step for length in mixed.shape[1:])
                final, out = out, backend.xp.empty((len(weights), *shape), np.int16)
                resized.append((out, step, final))
            jobs.append(Filtering(pyramid[shrink][plane], weights, stride, out))
        backend.gabor.magnitudes(jobs)
        for out, step, final in resized:
            pooled = planes.shrunk(out, self.site // step, backend)
            final[...] = planes.grown(pooled, step // self.site)
        return result, None if tile.valid is None else planes.valid_shares(tile.valid, self.site)


@cache
def _logarithms() -> Array:
    return np.rint(LOG_UNIT * np.log1p(np.arange(MAX_MAGNITUDE + 1) / NOISE_FLOOR)).astype(np.int16)
