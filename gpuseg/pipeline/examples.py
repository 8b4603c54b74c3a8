"""Choose a bounded number of valid pixels from each class's strokes, spread over all of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.limits import MAX_SIDE
from gpuseg.base.sources import Source
from gpuseg.base.strokes import InvalidClassError, Strokes
from gpuseg.base.windows import Window
from gpuseg.methods.hints.fit import spread_out
from gpuseg.pipeline.sample import RAW_BYTES

BLOCK = 64  # strokes are read in aligned squares of this side
MIN_BLOCKS = 3  # that a class may use, however many classes there are
PER_CLASS, MAX_EXAMPLES = 1000, 9600
RETRIES = 3  # rounds of choosing blocks in place of those whose strokes are invalid
SEARCH_BLOCKS = 256  # read at a time, in search of a class's first valid pixel
IMAGE_PITCH = 2 * MAX_SIDE  # rows from one image to the next, in the plane that holds them all


class Examples(NamedTuple):
    """Labelled, valid pixels."""

    places: Array  # (n, 2) int64: rows, with IMAGE_PITCH for each image before, and columns
    classes: Array  # (n,) int64 from 0
    values: Array  # (n, bands)


def choose(
    sources: Sequence[Source], strokes: Sequence[Strokes | None], blocks: int, seed: int
) -> Examples:
    """Draw examples from about so many `blocks`, or raise InvalidClassError.

    The blocks lie as far apart as they can and give equally many pixels, so that a dab beside a
    huge polygon is not lost.
    """
    given = [(index, one) for index, one in enumerate(strokes) if one is not None]
    rows = np.hstack([one.rows + index * IMAGE_PITCH for index, one in given])
    places = np.column_stack([rows, np.hstack([one.columns for _, one in given])])
    classes = np.hstack([one.classes for _, one in given])
    count, rng = int(classes.max()), np.random.default_rng(seed)
    quota, most = max(MIN_BLOCKS, blocks // count), min(PER_CLASS, MAX_EXAMPLES // count)
    found = [_search(sources, places[classes == k + 1], quota, most, rng) for k in range(count)]
    if lost := [k + 1 for k, parts in enumerate(found) if not parts]:
        raise InvalidClassError(lost)
    examples = []
    for k, parts in enumerate(found):
        turns = np.hstack([np.arange(len(pixels)) for pixels, _ in parts])
        kept = np.sort(np.argsort(turns, kind="stable")[:most])
        pixels, values = (np.concatenate(part)[kept] for part in zip(*parts, strict=True))
        examples.append((pixels, np.full(len(kept), k), values))
    return Examples(*map(np.concatenate, zip(*examples, strict=True)))


def _search(
    sources: Sequence[Source], places: Array, quota: int, most: int, rng: np.random.Generator
) -> list[tuple[Array, Array]]:
    """The places and values of up to `most` valid pixels from each of up to `quota` blocks."""
    keys = places // BLOCK @ [IMAGE_PITCH, 1]
    order = np.argsort(keys, kind="stable")
    places, bounds = places[order], np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
    left, found, rounds = np.arange(max(0, len(bounds) - 1)), list[tuple[Array, Array]](), 0
    while len(left) and len(found) < quota and (rounds < RETRIES or not found):
        if rounds < RETRIES:
            tried = np.sort(spread_out(places[bounds[left]], quota - len(found)))
        else:
            tried = np.arange(min(len(left), SEARCH_BLOCKS))
        groups = [places[bounds[block] : bounds[block + 1]] for block in left[tried]]
        for pixels, values in _valid(sources, groups):
            some = rng.permutation(len(pixels))[:most]
            found += [(pixels[some], values[some])] if len(some) else []
        left, rounds = np.delete(left, tried), rounds + 1
    return found[:quota]


def _valid(sources: Sequence[Source], groups: list[Array]) -> Iterator[tuple[Array, Array]]:
    """For each group of places within a block, the valid ones and their values."""
    images = np.array([group[0, 0] // IMAGE_PITCH for group in groups])
    for image in np.unique(images).tolist():
        source, origin = sources[image], (image * IMAGE_PITCH, 0)
        own = [groups[index] - origin for index in np.flatnonzero(images == image)]
        step = max(1, RAW_BYTES // (BLOCK**2 * source.shape[2] * source.dtype.itemsize))
        for start in range(0, len(own), step):
            batch = own[start : start + step]
            boxes = [Window(*one.min(0).tolist(), *(one.max(0) + 1).tolist()) for one in batch]
            for one, box, pixels in zip(batch, boxes, source.read_many(boxes), strict=True):
                usable = one[pixels.usable()[*(one - box[:2]).T]]
                yield usable + origin, pixels.values[*(usable - box[:2]).T]
