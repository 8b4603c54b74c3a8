"""Fill, hot and saturated values so far from the rest that they would flatten it."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.linear import FULL_WEIGHT
from gpuseg.base.sampling import quantile

GAP = 2  # times the range of the rest lies empty between it and extreme values
FAR = 4  # or, with no gap, they are scattered and lie this many of its ranges beyond it
TAIL = 0.005  # the share of values at each end that a range leaves out
STRUCTURE = 0.1  # the correlation of neighbours, above which values show something
RARE = 0.02  # a share of values so small that what they show is not worth the range
LONELY = 0.02  # extremes are scattered if this share of them have none among their neighbours
CUTS = 4  # groups of extremes in one band
REACH = 3  # pixels that `mended` looks at, each way
TAPS = np.array([1, 16, 64, 16, 1], np.int32)  # of the mean that replaces a scattered extreme
CENTRE = 4  # of a neighbourhood's 9 pixels


class Fences(NamedTuple):
    """Values of one band beyond these are extreme."""

    low: float = -np.inf
    high: float = np.inf
    scattered: bool = False


def find(ordered: Array, neighbourhoods: Callable[[], Array]) -> Fences:
    """The fences of a band, from some of its values in order.

    `neighbourhoods` gives 3 x 3 pixels (n, 9) round some more. It is called only if there is doubt.
    """
    quartiles = ordered[[len(ordered) // 4, -1 - len(ordered) // 4]]
    if ordered[-1] - ordered[0] <= 4 * FAR * (quartiles[1] - quartiles[0]) and not _gap(ordered):
        return Fences()
    squares, fences = neighbourhoods(), [-np.inf, np.inf]
    for _ in range(CUTS):
        inside = (squares > fences[0]) & (squares < fences[1])
        ordered = ordered[
            ordered.searchsorted(fences[0], "right") : ordered.searchsorted(fences[1])
        ]
        if not (cut := _cut(ordered, squares, inside) or _far(ordered, squares, inside)):
            break
        fences[cut[0]] = cut[1]
    if not np.isfinite(fences).any():
        return Fences()
    extreme = (squares <= fences[0]) | (squares >= fences[1])
    found = extreme[extreme[:, CENTRE]].sum(1)
    return Fences(fences[0], fences[1], bool(not len(found) or np.mean(found == 1) >= LONELY))


def mended(levels: Array, extreme: Array, valid: Array | None, backend: Backend) -> Array:
    """Levels with the `extreme` pixels (h, w) replaced from round them, unless 3 x 3 are so."""
    xp = backend.xp
    extreme = extreme if valid is None else extreme & valid
    if not extreme.any():
        return levels
    scattered = extreme & ~_spread(~_spread(~extreme, xp), xp)
    sound = ~extreme if valid is None else valid & ~extreme
    return backend.linear.blur_at(levels, TAPS, sound * np.uint8(FULL_WEIGHT), scattered)


def _spread(flags: Array, xp: Any) -> Array:
    """Which pixels have a flag among the 3 x 3 round them."""
    padded = xp.pad(flags, 1)
    rows = padded[:-2] | padded[1:-1] | padded[2:]
    return rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]


def _gap(ordered: Array) -> int:
    """The index just past the widest gap, if that dwarfs the varying values on one side; or 0."""
    if len(ordered) < 2:
        return 0
    past = 1 + int(np.diff(ordered).argmax())
    spans = ordered[past - 1] - ordered[0], ordered[-1] - ordered[past]
    return past * any(0 < span < (ordered[past] - ordered[past - 1]) / GAP for span in spans)


def _cut(ordered: Array, squares: Array, inside: Array) -> tuple[int, float] | None:
    """The side and the fence of values beyond a gap that show nothing, where the rest do."""
    if len(ordered) < 2:
        return None
    past = 1 + int(np.diff(ordered).argmax())
    sides, middle = (ordered[:past], ordered[past:]), ordered[past - 1] / 2 + ordered[past] / 2
    gap = ordered[past] - ordered[past - 1]

    @cache
    def shows(side: int) -> bool:
        members = inside & (squares > middle if side else squares < middle)
        return _correlation(squares, members) > STRUCTURE

    for side, (far, near) in enumerate((sides, sides[::-1])):
        rare, span = len(far) < RARE * len(ordered), near[-1] - near[0]
        if gap <= GAP * span or (not rare and shows(side)):
            continue
        # Fill beyond other fill: the two are alike in being far from whatever else there is.
        if shows(1 - side) or (span and (rare or far[0] == far[-1]) and _gap(near)):
            return side, near[-1] + span if side else near[0] - span
    return None


def _far(ordered: Array, squares: Array, inside: Array) -> tuple[int, float] | None:
    """The side and the fence of values that lie far from what any 2 x 2 pixels reach together."""
    corner = [0, 1, 3, CENTRE]
    fours, whole = squares.T[corner], inside.T[corner].all(0)
    if not whole.any() or not len(ordered):
        return None
    low, high = quantile(fours.max(0)[whole], TAIL), quantile(fours.min(0)[whole], 1 - TAIL)
    fences, tail = (low - FAR * (high - low), high + FAR * (high - low)), int(TAIL * len(ordered))
    for side, beyond in enumerate((ordered[tail] < fences[0], ordered[-1 - tail] > fences[1])):
        fence = (low - (high - low), high + (high - low))[side]
        if low < high and beyond:
            rest = inside & (squares < fence if side else squares > fence)
            if _correlation(squares, rest) > STRUCTURE:
                return side, fence
    return None


def _correlation(squares: Array, members: Array) -> float:
    """Of neighbours that are both members, beyond what chance would give."""
    both = members.T[CENTRE] & members.T[[1, 3]]
    if (count := np.count_nonzero(both)) < 2:
        return 0
    pairs = np.array([squares.T[[CENTRE, CENTRE]][both], squares.T[[1, 3]][both]])
    if not np.ptp(pairs, axis=1).all():
        return 0
    pairs = (pairs - pairs.min()) / np.ptp(pairs)
    first, second = pairs - pairs.mean(1, keepdims=True)
    return float(first @ second / np.sqrt((first @ first) * (second @ second)) - 3 / count**0.5)
