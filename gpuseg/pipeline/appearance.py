"""What fitted images look like, in a few numbers that do not depend on the method.

A spot is a few pixels a side, described by each band's mean, its brightness and its contrast.
Values in other units give themselves away: they lie elsewhere, or they vary on another scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from math import ceil
from typing import NamedTuple, Self

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.sampling import by_band
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.windows import Window
from gpuseg.pipeline.value_map import FARTHEST, NARROWEST, ValueMap

SPOT_SIDE = 16
SPOT_STEP = 7  # between the pixels that stand for a spot, in reading order
SMALL_SIDE = 8  # a fit looks at these too, for the classes that come only in small pieces
FITTED_SPOTS = 1024  # of each side, from one sample
FITTED_VALUES = 1 << 15  # which bounds that number times the bands
MAX_PROTOTYPES = 256
# How far a spot may be from a prototype. Another day's light or exposure stays within these.
MEAN_TOLERANCE = 0.2  # of each band's range, as the root mean square over the bands
CONTRAST_TOLERANCE = 3.0  # as a factor either way
BRIGHTNESS_TOLERANCE = 2.0  # likewise
DARK = 0.01  # of the range: nearer to 0 than this, brightness is compared by its difference
EXTRAS = 2  # the numbers after a spot's means: its brightness and its contrast
COVERAGE = 0.4  # of the tolerance: prototypes are added until every fitted spot is this near one
FLAT = 1e-9  # of the range: less contrast than this is rounding
SQUASHED = 1 / 200  # of the range: values that all lie within this, and yet vary
FAR = 1e30  # in ranges, where values saturate so that their squares are finite

Shapes = tuple[tuple[int, ...], ...]


class Spots(NamedTuple):
    """Spots' values (bands, pixels, n), and which of those pixels are valid (pixels, n)."""

    values: Array
    valid: Array

    @classmethod
    def of(
        cls, patches: Sequence[Pixels], count: int, sides: tuple[int, ...] = (SPOT_SIDE,)
    ) -> Self:
        """About `count` of each side, drawn evenly from the valid pixels; perhaps none."""
        shapes = tuple(patch.values.shape[:2] for patch in patches)
        masks = [
            None if p.valid is None and p.values.dtype.kind != "f" else p.usable() for p in patches
        ]
        if all(mask is None for mask in masks):
            parts, rows, columns = _unmasked_layout(shapes, count, sides)
        else:
            parts, rows, columns = _layout(shapes, masks, count, sides)
        values, valid = [], np.ones(rows.shape, bool)
        for patch, usable, part in zip(patches, masks, parts, strict=True):
            values.append(by_band(patch.values, rows[..., part], columns[..., part]))
            if usable is not None:
                valid[..., part] = usable[rows[..., part], columns[..., part]]
        shape = len(valid), valid[0].size
        return cls(np.concatenate(values, -1).reshape(len(values[0]), *shape), valid.reshape(shape))

    def pixels(self) -> Array:
        """One valid pixel (n, bands) of each."""
        return self.values[:, 0].T.astype(float).clip(-FARTHEST, FARTHEST)

    def described(self, value_map: ValueMap) -> Array:
        """Each spot's means and extras (n, bands + EXTRAS), in units of the fitted range."""
        values = (
            self.values
            if self.valid.all()
            else np.where(self.valid, self.values, self.values[:, :1])
        )
        shares = _in_ranges(np.ascontiguousarray(values).T, value_map).T
        means = shares.mean(1)
        shares -= means[:, None]
        contrast = np.abs(shares, out=shares).mean((0, 1))
        brightness = (means.T - _in_ranges(np.zeros(len(means)), value_map)).mean(1)
        extras = np.arcsinh(brightness / DARK), np.log(np.maximum(contrast, FLAT))
        return np.vstack([np.arcsinh(means - 0.5), *extras]).T


def _layout(
    shapes: Shapes, masks: Sequence[Array | None], count: int, sides: tuple[int, ...]
) -> tuple[list[slice], Array, Array]:
    """Which spots each patch has, and the rows and columns (pixels, sides, n) of all."""
    down, across = np.divmod(np.arange(0, SPOT_SIDE**2, SPOT_STEP), SPOT_SIDE)
    pairs = zip(shapes, masks, strict=True)
    sizes = np.array([h * w if mask is None else np.count_nonzero(mask) for (h, w), mask in pairs])
    counts = np.ceil(sizes * (count / max(1, sizes.sum()))).astype(int)
    parts = [slice(*ends) for ends in pairwise([0, *np.cumsum(counts).tolist()])]
    places = np.random.default_rng(0).integers(np.repeat(sizes, counts))
    for part, usable, size in zip(parts, masks, sizes, strict=True):
        if usable is not None and size < usable.size:
            places[part] = np.flatnonzero(usable)[places[part]]
    heights, widths = np.repeat(shapes, counts, 0).T
    y, x = np.divmod(places, widths)
    rows, columns = _spanned(y, heights, down, sides), _spanned(x, widths, across, sides)
    rows[0], columns[0] = y, x  # so that each starts with a valid pixel
    return parts, rows, columns


@lru_cache(4)  # every `predict` of a batch looks at the same places
def _unmasked_layout(
    shapes: Shapes, count: int, sides: tuple[int, ...]
) -> tuple[list[slice], Array, Array]:
    return _layout(shapes, [None] * len(shapes), count, sides)


def _spanned(starts: Array, lengths: Array, offsets: Array, sides: tuple[int, ...]) -> Array:
    """The lines (pixels, sides, n) of spots, moved back from a patch's end where it has room."""
    side = np.array(sides)[:, None]
    lines = np.minimum(starts, np.maximum(0, lengths - side)) + offsets[:, None, None] % side
    return lines if (lengths >= side).all() else lines % lengths


def _in_ranges(values: Array, value_map: ValueMap) -> Array:
    low, high, shares = value_map.low, value_map.high, values.astype(float)
    span = np.maximum(np.where(high > low, high - low, np.abs(low) + 1), NARROWEST)
    with np.errstate(over="ignore"):
        shares -= low
        shares /= span
    return shares.clip(-FAR, FAR, out=shares)


class Recorder(Source):
    """A source that keeps spots of all that is sampled from it, so a fit reads nothing more."""

    def __init__(self, source: Source, share: float) -> None:
        """`share` is this image's, among those of one fit."""
        self.source, self.spots = source, list[Spots]()
        self.shape, self.dtype, self.on_device = source.shape, source.dtype, source.on_device
        self._count = ceil(share * min(FITTED_SPOTS, FITTED_VALUES / source.shape[2]))

    def read(self, window: Window) -> Pixels:
        return self.source.read(window)

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        patches = self.source.read_many(windows)
        if patches:  # later draws mostly repeat the first, and get ever fewer
            count = ceil(self._count / (1 + len(self.spots)))
            spots = Spots.of(patches, count, (SPOT_SIDE, SMALL_SIDE))
            self.spots += [spots] if spots.values.size else []
        return patches


@dataclass(frozen=True)
class Appearance:
    """Prototypes (n, bands + EXTRAS) that cover the fitted spots. With none, the range does."""

    prototypes: Array
    reach: float = 1.0  # in tolerances; more where the prototypes were too few to cover all spots

    @classmethod
    def fit(cls, spots: Sequence[Spots], value_map: ValueMap) -> Self:
        """Choose prototypes by farthest-point sampling, so that a rare class gets its own."""
        described = np.concatenate([part.described(value_map) for part in spots])
        scaled, chosen = _in_tolerances(described), list[int]()
        gaps = np.full(len(described), np.inf)  # squared
        while gaps[farthest := int(gaps.argmax())] > COVERAGE**2 and len(chosen) < MAX_PROTOTYPES:
            chosen.append(farthest)
            steps = np.square(scaled - scaled[:, farthest, None])
            steps[-1 - EXTRAS] = steps[:-EXTRAS].sum(0)
            np.minimum(gaps, steps[-1 - EXTRAS :].max(0), out=gaps)
        return cls(described[chosen], max(1.0, float(gaps.max()) ** 0.5 + COVERAGE))

    def unlike_share(self, spots: Spots, value_map: ValueMap) -> float:
        """The share of spots that resemble nothing that was fitted."""
        if not len(self.prototypes):
            return _share_out_of_range(spots, value_map)
        described = spots.described(value_map)
        a, b = _in_tolerances(described), _in_tolerances(self.prototypes)
        brightness, contrasts = np.square(a[-EXTRAS:, None] - b[-EXTRAS:, :, None])
        # A saturated or filled spot says nothing of contrast, so it goes by its means alone.
        contrasts *= described[:, -1] > np.log(FLAT)
        a, b = a[:-EXTRAS], b[:-EXTRAS]
        means = (a * a).sum(0) + (b * b).sum(0)[:, None] - 2 * np.einsum("jk,ji->ki", b, a)
        gaps = np.maximum(np.maximum(means, brightness), contrasts).min(0)
        return float(np.mean(gaps > self.reach**2))


def _in_tolerances(described: Array) -> Array:
    """Spots (bands + EXTRAS, n), whose distance is the greatest of the means' and each extra's."""
    bands = described.shape[1] - EXTRAS
    extras = np.log([BRIGHTNESS_TOLERANCE, CONTRAST_TOLERANCE])
    return np.ascontiguousarray(
        (described / np.append([MEAN_TOLERANCE * bands**0.5] * bands, extras)).T
    )


def _share_out_of_range(spots: Spots, value_map: ValueMap) -> float:
    shares = _in_ranges(spots.pixels(), value_map)
    if 0 < np.ptp(shares, axis=0).max() < SQUASHED:
        return 1.0
    beyond = shares - shares.clip(0, 1)
    return float(np.mean(np.sqrt((beyond**2).mean(1)) > MEAN_TOLERANCE))
