"""The map from pixel values to small integers, which makes depth and gain irrelevant."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.base.sampling import by_band, quantile
from gpuseg.base.sources import Pixels
from gpuseg.methods import planes
from gpuseg.methods.base import Tile
from gpuseg.pipeline import extremes
from gpuseg.pipeline.extremes import TAIL

RANGE_PIXELS, NEIGHBOURHOODS = 1 << 15, 1 << 13  # that are looked at
ROOM = 1 / 8  # of the range, left between ordinary values and extreme ones
RELATED = 8  # bands share one map while each spans at least 1 / RELATED of their joint range
# Just over a half, so that 8-bit values never fall on a tie that their float copies round away.
ROUNDING = 0.501
RUNGS, WOBBLE = 256, 0.1  # 8-bit values in any units: so many, this near to evenly spaced
# Values saturate beyond FARTHEST and a range is at least NARROWEST, so that nothing overflows.
FARTHEST, NARROWEST = 1e307, 1e-305
FUSED_SIDE = 8  # pixels of the squares that `quantise.mixed` works on


@dataclass(frozen=True)
class ValueMap:
    """Values from `low` to `high`, per band, become levels from 0 to TOP_LEVEL."""

    low: Array
    high: Array
    fences: Array | None = None  # (2, bands): scattered values beyond these are replaced

    @property
    def halo(self) -> int:
        """How many pixels away a value bears on a level."""
        return 0 if self.fences is None else extremes.REACH

    @classmethod
    def fit_sample(cls, sample: Pixels) -> Self:
        """Fit to a sample on the host. Extreme values get the first or last level to themselves."""
        rows, columns = sample.places(RANGE_PIXELS)
        values = by_band(sample.values, rows, columns).T
        ordered = _ordered(values)

        @cache
        def around() -> Array:
            """The flat places (9, n) of whole neighbourhoods."""
            (height, width, _), near = sample.values.shape, np.array([[-1], [0], [1]])
            some = slice(None, None, 1 + len(rows) // NEIGHBOURHOODS)
            y, x = (
                (rows[some] + near).clip(0, height - 1),
                (columns[some] + near).clip(0, width - 1),
            )
            places, usable = (y[:, None] * width + x).reshape(9, -1), sample.usable()
            return places if usable.all() else places.compress(usable.take(places).all(0), 1)

        def fences(band: int) -> extremes.Fences:
            plane = sample.values[:, :, band]
            return extremes.find(
                _finite(ordered[band]), lambda: _finite(plane.reshape(-1)[around()]).T
            )

        lows, highs, scattered = np.array([fences(band) for band in range(len(ordered))]).T
        if (ordered[:, 0] > lows).all() and (ordered[:, -1] < highs).all():
            return cls._fit_ordered(ordered)
        ordinary = ((values > lows) & (values < highs)).all(1)
        if not ordinary.any():
            return cls._fit_ordered(ordered)
        fitted = cls.fit(values[ordinary])
        room = (fitted.high - fitted.low) * ROOM
        low, high = (
            fitted.low - room * (values <= lows).any(),
            fitted.high + room * (values >= highs).any(),
        )
        limits = np.where(scattered, [lows, highs], [[-np.inf], [np.inf]]).clip(-FARTHEST, FARTHEST)
        return cls(low, high, limits if (np.abs(limits) < FARTHEST).any() else None)

    @classmethod
    def fit(cls, values: Array) -> Self:
        """Fit to valid pixels (n, bands)."""
        return cls._fit_ordered(_ordered(values))

    @classmethod
    def _fit_ordered(cls, bands: Array) -> Self:
        low, high = np.clip([_robust_range(band) for band in bands], -FARTHEST, FARTHEST).T
        spans = (high - low)[high > low]
        if (spans >= (high.max() - low.min()) / RELATED).all():
            joint = _on_whole_levels(bands.ravel(), low.min(), high.max())
            return cls(np.full_like(low, joint[0]), np.full_like(high, joint[1]))
        return cls(*np.array(list(map(_on_whole_levels, bands, low, high))).T)

    def apply(
        self, pixels: Pixels, align: int, backend: Backend, origin: tuple[int, int] = (0, 0)
    ) -> Tile:
        """Move pixels to the backend as levels, padded to a multiple of `align`."""
        values, valid = backend.upload(pixels.values), pixels.valid
        levels, valid = backend.quantise.quantise(
            values,
            None if valid is None else backend.upload(valid),
            *self._low_and_gain(values.dtype),
            _padded(values.shape, align),
        )
        if self.fences is not None:
            extreme = backend.xp.zeros(values.shape[:2], bool)
            for side, band in np.argwhere(np.abs(self.fences) < FARTHEST).tolist():
                plane, fence = values[:, :, band], self.fences[side, band]
                extreme |= plane >= fence if side else plane <= fence
            room = [
                (0, padded - length)
                for padded, length in zip(levels.shape[1:], extreme.shape, strict=True)
            ]
            levels = extremes.mended(
                levels, backend.xp.pad(extreme, room, "symmetric"), valid, backend
            )
        return Tile(levels, valid, origin)

    def apply_mixed(
        self,
        pixels: Pixels,
        align: int,
        backend: Backend,
        origin: tuple[int, int],
        mixing: Array,
        scale: int,
    ) -> Tile:
        """`apply` for a method that starts with `planes.mixed`, and halves the planes to `scale`.

        Where there can be no hole to fill or value to mend first, all that is one operation.
        """
        whole = pixels.valid is None and pixels.values.dtype.kind != "f" and self.fences is None
        if not whole or align % FUSED_SIDE:
            return self.apply(pixels, align, backend, origin)
        values = backend.upload(pixels.values)
        pyramid = backend.quantise.mixed(
            values,
            *self._low_and_gain(values.dtype),
            _padded(values.shape, align),
            planes.with_offsets(mixing),
            min(scale, FUSED_SIDE).bit_length() - 1,
        )
        return planes.HalvedTile(pyramid[0], None, origin, True, tuple(pyramid))

    def _low_and_gain(self, dtype: np.dtype) -> tuple[Array, Array]:
        return self._by_width[np.can_cast(dtype, np.float32)]

    @cached_property
    def _by_width(self) -> list[tuple[Array, Array]]:
        """`quantise`'s low and gain, for values that need float64 and for those that do not."""
        span = np.where(self.high > self.low, self.high - self.low, np.abs(self.low) + 1)
        gain = TOP_LEVEL / np.maximum(span, NARROWEST)
        low, narrow = self.low - ROUNDING / gain, ((span > 1e-20) & (span < 1e30)).all()
        with np.errstate(over="ignore"):
            reals = np.float64, np.float32 if narrow else np.float64
            return [(low.astype(real), gain.astype(real)) for real in reals]


def _padded(shape: tuple[int, ...], align: int) -> tuple[int, int]:
    return round_up(shape[0], align), round_up(shape[1], align)


def _ordered(values: Array) -> Array:
    """Each band's values (bands, n) in order, as floats."""
    bands = values.T.astype(np.result_type(values.dtype, np.float32), order="C")
    bands.sort()
    return bands


def _finite(values: Array) -> Array:
    """As float64, with room to add and subtract."""
    wide = values.astype(float)
    return wide.clip(-FARTHEST / 8, FARTHEST / 8, out=wide) if values.itemsize >= 8 else wide


def _robust_range(values: Array) -> tuple[float, float]:
    """The range of values in order, cut short where outliers lie far outside their bulk."""
    tail = int(TAIL * len(values))
    low, high = float(values[tail]), float(values[-1 - tail])
    if low == high:  # nearly constant: the few other values are what there is to see
        others = values[values != values[tail]]
        ends = (low, *_robust_range(others)) if len(others) else (low,)
        return min(ends), max(ends)
    # As much again on either side is kept, so that a rare colour still stands out.
    return max(float(values[0]), 2 * low - high), min(float(values[-1]), 2 * high - low)


def _on_whole_levels(values: Array, low: float, high: float) -> tuple[float, float]:
    """Widen a range so that evenly spaced values, if there are few, each fall on a whole level.

    An 8-bit picture then has the very same levels after being rounded to 12 or 16 bits.
    """
    seen = np.unique(np.append(values[1:][values[1:] != values[:-1]], values[0]))  # quick on runs
    seen = seen[(seen >= np.float64(low)) & (seen <= np.float64(high))].astype(float)
    if not 2 <= len(seen) <= RUNGS or high - low < NARROWEST:
        return low, high
    places = (seen - low) / (high - low)
    gaps = np.diff(places)
    if (usual := quantile(gaps, 0.5)) < 0.5 / RUNGS:
        return low, high
    rungs = np.append(0, np.cumsum(np.rint(gaps / gaps[gaps < 1.5 * usual].mean())))
    centred = rungs - rungs.mean()
    step = centred @ places / (centred @ centred)
    start = places.mean() - step * rungs.mean()
    if np.abs(start + step * rungs - places).max() > WOBBLE * step:
        return low, high
    first = start - step * round(start / step)
    last = first + step * TOP_LEVEL / (TOP_LEVEL // round((1 - first) / step))
    return low + first * (high - low), low + last * (high - low)
