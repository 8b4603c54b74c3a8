"""Pixel classes: edge-preserving denoising, the nearest centre, and the removal of specks."""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.pixels import TOP_PEAK, Centres, Pass

STRIP = 1 << 18  # values worked on at a time: few enough for the cache, and not many calls
AROUND = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]


def denoise(planes: Array, rule: Pass) -> Array:
    """Return planes (P <= 5, h, w) int16 in 0..TOP_COLOUR, each pixel averaged with those like it.

    This is the symmetric nearest neighbour filter. A pixel has four pairs of opposite neighbours,
    and the edge pixels repeat outwards. Each pair gives two tenths of the new value: one from each
    if both are within `noise` or equally far, and otherwise two from the closer. A pair that is
    beyond `contrast` gives the pixel's own value instead, unless `sharpen` is set and the two are
    further from each other than from the pixel. Halves round up.
    """
    (count, height, width), step = planes.shape, rule.step
    pitch, result = width + 2 * step, np.empty(planes.shape, np.int16)
    tall = min(height, max(4 * step, STRIP // (count * pitch)))
    padded = np.zeros((count, tall + 2 * step + 1, pitch), np.int16)
    for top in range(0, height, tall):
        rows = min(tall, height - top)
        strip = padded[:, : rows + 2 * step]
        lines = np.arange(top - step, top + rows + step).clip(0, height - 1)
        strip[:, :, step:-step] = planes[:, lines]
        strip[:, :, :step], strip[:, :, -step:] = (
            strip[:, :, step, None],
            strip[:, :, -step - 1, None],
        )
        tenths = _tenths(padded.reshape(count, -1), pitch, rows * pitch, rule)
        tenths //= 10
        part = slice(top, top + rows)
        np.add(
            planes[:, part], tenths.reshape(count, rows, pitch)[..., :width], out=result[:, part]
        )
    return result


def _tenths(flat: Array, pitch: int, size: int, rule: Pass) -> Array:
    """The change, in tenths and with 5 added, of the first `size` pixels inside the padding."""
    first, total = rule.step * (pitch + 1), np.full((len(flat), size), 5, np.int16)
    for offset in rule.step * np.array([1, pitch - 1, pitch, pitch + 1]):
        steps = flat[:, first : first + size + offset] - flat[:, first - offset : first + size]
        lengths = _lengths(steps)
        behind, ahead = lengths[:size], lengths[offset:]
        further = np.maximum(behind, ahead)
        counts = np.minimum(behind, ahead) <= rule.contrast
        if rule.sharpen:
            counts |= _lengths(steps[:, :size] + steps[:, offset:]) > further
        lean = (ahead < behind).view(np.int8) - (ahead > behind).view(np.int8)
        lean *= (further > rule.noise).view(np.int8)
        total += steps[:, offset:] * ((1 + lean) * counts.view(np.int8)).astype(np.int16)
        total -= steps[:, :size] * ((1 - lean) * counts.view(np.int8)).astype(np.int16)
    return total


def _lengths(steps: Array) -> Array:
    sizes = np.abs(steps)
    for plane in sizes[1:]:
        sizes[0] += plane
    return sizes[0]


def peaks(plane: Array, gain: int) -> Array:
    """Return `gain` times each pixel's least second difference of four ways, up to TOP_PEAK.

    That is large on a spot, and 0 along an edge or a line. `plane` is (h, w) int16 in
    0..TOP_COLOUR and repeats its edge outwards, and `gain` is at most TOP_PEAK.
    """
    (height, width), padded = plane.shape, np.pad(plane, 1, "edge")
    twice, least = 2 * plane, np.full(plane.shape, -(-TOP_PEAK // gain), np.int16)
    for y, x in AROUND[:4]:
        step = twice - padded[1 + y : 1 + y + height, 1 + x : 1 + x + width]
        step -= padded[1 - y : 1 - y + height, 1 - x : 1 - x + width]
        np.minimum(least, np.abs(step, out=step), out=least)
    least *= gain
    return np.minimum(least, TOP_PEAK, out=least)


def nearest(planes: Array, centres: Centres) -> Array:
    """Return the class (h, w) uint8 of the centre nearest to each pixel; ties go to the first.

    `planes` is (P <= 5, h, w) int16 in 0..TOP_COLOUR, and the distance is Euclidean.
    """
    flat, colours = planes.reshape(len(planes), -1), centres.colours.astype(float)
    if len(flat) == 1:
        values = np.arange(flat.max() + 1)[:, None]
        return centres.classes[np.abs(values - colours.T).argmin(1)].take(planes[0])
    # The squared distance less the pixel's own square, with the centre's index in the low byte.
    keys = 256 * np.column_stack([-2 * colours, np.square(colours).sum(1)])
    keys[:, -1] += np.arange(len(keys))
    step, found = STRIP // (2 * len(keys) + 8), np.empty(flat.shape[1], np.uint8)
    pixels = np.ones((len(flat) + 1, min(step, flat.shape[1])))
    for start in range(0, flat.shape[1], step):
        part = pixels[:, : flat.shape[1] - start]
        part[:-1] = flat[:, start : start + step]
        found[start : start + step] = (keys @ part).min(0).astype(np.int64)
    if not np.array_equal(centres.classes, np.arange(len(keys))):
        found = centres.classes.take(found)
    return found.reshape(planes.shape[1:])


def despeckle(labels: Array) -> Array:
    """Give a pixel with at most one neighbour of its label the commonest label of the eight.

    `labels` is (h, w) uint8, and repeats its edge outwards. Ties go to the lowest label. A line
    loses only its end.
    """
    padded, (height, width) = np.pad(labels, 1, "edge"), labels.shape
    alike, result = np.zeros(labels.shape, np.uint8), labels.copy()
    for y, x in AROUND:
        alike += (padded[1 + y : 1 + y + height, 1 + x : 1 + x + width] == labels).view(np.uint8)
    specks = np.flatnonzero(alike <= 1)
    places = specks + 2 * (specks // width) + width + 3
    theirs = np.stack([padded.take(places + y * (width + 2) + x) for y, x in AROUND])
    votes = (theirs[:, None] == theirs).view(np.uint8).sum(0, dtype=np.uint8)
    result.put(specks, ~((votes.astype(np.uint16) << 8) | ~theirs).max(0).astype(np.uint8))
    return result
