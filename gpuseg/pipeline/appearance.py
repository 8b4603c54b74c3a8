"""What fitted images look like, in a few numbers that do not depend on the method.

A spot is a few pixels a side, described by each band's mean and by its contrast. Values in other
units give themselves away by either: they lie elsewhere, or they vary on another scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.windows import Window
from gpuseg.pipeline.value_map import FARTHEST, NARROWEST, ValueMap

SPOT_SIDE = 4
FITTED_SPOTS = 4096  # that a fit looks at
MAX_PROTOTYPES = 256
# How far a spot may be from a prototype. Another day's light or exposure stays within these.
MEAN_TOLERANCE = 0.15  # of each band's range, as the root mean square over the bands
CONTRAST_TOLERANCE = 4.0  # as a factor either way
COVERAGE = 0.4  # of the tolerance: prototypes are added until every fitted spot is this near one
FLAT = 1e-9  # of the range: less contrast than this is rounding
SQUASHED = 1 / 200  # of the range: values that all lie within this, and yet vary
FAR = 1e30  # in ranges, where values saturate so that their squares are finite


class Spots(NamedTuple):
    """Spots' values (n, pixels, bands), and which of those pixels are valid (n, pixels)."""

    values: Array
    valid: Array

    @classmethod
    def of(cls, patches: Sequence[Pixels], count: int) -> Self:
        """About `count` spots, at valid pixels drawn evenly from some patches; perhaps none."""
        rng, found = np.random.default_rng(0), []
        down, across = np.indices((SPOT_SIDE, SPOT_SIDE)).reshape(2, -1)
        for patch in patches:
            usable = patch.usable()
            places = rng.integers(usable.size, size=-(-count // len(patches)))
            if not usable.flat[places].any():  # its valid pixels are rare, if it has any
                rare = np.flatnonzero(usable)
                places = rng.choice(rare, min(len(rare), len(places)))
            y, x = np.divmod(places[usable.flat[places]], usable.shape[1])
            y = np.minimum(y[:, None] + down, usable.shape[0] - 1)
            x = np.minimum(x[:, None] + across, usable.shape[1] - 1)
            found.append((patch.values[y, x], usable[y, x]))
        return cls(*map(np.concatenate, zip(*found, strict=True)))

    def pixels(self) -> Array:
        """One valid pixel (n, bands) of each."""
        return self.values[:, 0].astype(float).clip(-FARTHEST, FARTHEST)

    def described(self, value_map: ValueMap) -> Array:
        """Each spot's means and then its contrast (n, bands + 1), in units of the fitted range."""
        values = np.where(self.valid[:, :, None], self.values, self.values[:, :1])
        shares = _in_ranges(values, value_map)
        means = shares.mean(1)
        contrast = np.abs(shares - means[:, None]).mean((1, 2))
        return np.column_stack([np.arcsinh(means - 0.5), np.log(np.maximum(contrast, FLAT))])


def _in_ranges(values: Array, value_map: ValueMap) -> Array:
    low, high = value_map.low, value_map.high
    span = np.maximum(np.where(high > low, high - low, np.abs(low) + 1), NARROWEST)
    with np.errstate(over="ignore"):
        return ((values - low) / span).clip(-FAR, FAR)


class Recorder(Source):
    """A source that keeps spots of the first sample that is drawn from it."""

    def __init__(self, source: Source, count: int) -> None:
        self.source, self._count = source, count
        self.shape, self.dtype, self.on_device = source.shape, source.dtype, source.on_device
        self.spots: list[Spots] = []

    def read(self, window: Window) -> Pixels:
        return self.source.read(window)

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        patches = self.source.read_many(windows)
        if patches and sum(len(spots.values) for spots in self.spots) < 2 * self._count:
            self.spots.append(Spots.of(patches, self._count))
        return patches


@dataclass(frozen=True)
class Appearance:
    """Prototypes (n, bands + 1) that cover the fitted spots. With none, only the range is known."""

    prototypes: Array
    reach: float = 1.0  # in tolerances; more where the prototypes were too few to cover all spots

    @classmethod
    def fit(cls, spots: Sequence[Spots], value_map: ValueMap) -> Self:
        """Choose prototypes by farthest-point sampling, so that a rare class gets its own."""
        described = np.concatenate([part.described(value_map) for part in spots])
        chosen, gaps = [0], _distances(described, described[:1])[:, 0]
        while gaps.max() > COVERAGE and len(chosen) < MAX_PROTOTYPES:
            chosen.append(int(gaps.argmax()))
            gaps = np.minimum(gaps, _distances(described, described[chosen[-1:]])[:, 0])
        return cls(described[chosen], max(1.0, float(gaps.max()) + COVERAGE))

    def unlike_share(self, spots: Spots, value_map: ValueMap) -> float:
        """The share of spots that resemble nothing that was fitted."""
        if not len(self.prototypes):
            return _share_out_of_range(spots, value_map)
        described = spots.described(value_map)
        # A saturated or filled spot says nothing of contrast, so it goes by its means alone.
        flat = described[:, -1:] <= np.log(FLAT)
        return float(np.mean(_distances(described, self.prototypes, flat).min(1) > self.reach))


def _distances(spots: Array, prototypes: Array, flat: Array | bool = False) -> Array:
    """(spots, prototypes), in tolerances."""
    a, b = spots[:, :-1], prototypes[:, :-1]
    squares = (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * np.einsum("ij,kj->ik", a, b)
    means = np.sqrt(np.maximum(squares, 0) / a.shape[1]) / MEAN_TOLERANCE
    contrasts = np.abs(spots[:, -1:] - prototypes[:, -1]) / np.log(CONTRAST_TOLERANCE)
    return np.maximum(means, np.where(flat, 0, contrasts))


def _share_out_of_range(spots: Spots, value_map: ValueMap) -> float:
    shares = _in_ranges(spots.pixels(), value_map)
    if 0 < np.ptp(shares, axis=0).max() < SQUASHED:
        return 1.0
    beyond = shares - shares.clip(0, 1)
    return float(np.mean(np.sqrt((beyond**2).mean(1)) > MEAN_TOLERANCE))
