"""Fit pixel classes: k-means at each count, and the one that gives the most for its borders."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.limits import MAX_CLASSES
from gpuseg.base.operands.pixels import Centres
from gpuseg.methods import k_means
from gpuseg.methods.hybrid import calibration
from gpuseg.methods.hybrid.pixel_classes import PixelClasses
from gpuseg.methods.hybrid.pixel_sample import PixelSample
from gpuseg.methods.hybrid.pixel_totals import RGB_AXES, CountCues, Terms, Totals
from gpuseg.methods.ward import ward

TEMPER = 0.4  # k-means weighs points by this power of their share, so that rare colours count
FLAT = 0.4  # and by half where the step to nearby pixels is this share of the mean, when squared
# k-means takes points in cubes. Their side, in deviations of the colours, along 1 to 5 axes:
POOLINGS = (0.005, 0.04, 0.1, 0.12, 0.12)
SOFT = 0.5  # two classes may be one if less than this share of their gap is crossed at the border
MAX_COVER = 0.8  # of a multispectral scene, in such a class: its covers grade into each other
DETAIL = 2  # the log of the gain on explained colour, for one of the `detail` setting
PATIENCE = 3  # further centres that are tried after the best count so far
FREE_BORDER = 0.004  # and more while they add no more than this: many plain colours pay together
SPARE_CENTRES = 2  # beyond a given count: k-means halves a wide class before it finds a slight one


class Candidate(NamedTuple):
    centres: Centres
    cues: CountCues

    @classmethod
    def of(cls, colours: Array, classes: Array, cues: CountCues) -> Self:
        return cls(Centres(colours.astype(np.int16), classes.astype(np.uint8)), cues)

    @property
    def size(self) -> int:
        return int(self.centres.classes.max()) + 1

    def score(self, detail: float = 0) -> float:
        """The log odds, up to a constant, that these are the right classes."""
        gain = np.exp(DETAIL * detail)
        cues = self.cues._replace(residual=gain * self.cues.residual, unlit=gain * self.cues.unlit)
        return calibration.weigh(calibration.table(), "pixel count", cues)


def fit(sample: PixelSample, count: int | None, detail: float) -> PixelClasses:
    """The best classes, or the best `count` of them if there are so many colours."""
    if count is None:
        tried, chosen = search(sample, detail)
        best = tried[chosen]
    else:
        groups = islice(candidates(sample, count), count + SPARE_CENTRES)
        found = [one for group in groups for one in group]
        best = max(found, key=lambda one: (-abs(one.size - count), one.score()))
    return sample.classes(best.centres)


def search(sample: PixelSample, detail: float) -> tuple[list[Candidate], int]:
    """The best candidate for 1, 2, 3 ... centres, and the index of the best of those.

    Where there is no noise every colour is a class, however little it covers.
    """
    groups = islice(candidates(sample), 1 if sample.white_noise else MAX_CLASSES)
    if not sample.passes:
        tried = [group[0] for group in groups]
        return tried, len(tried) - 1
    tried, chosen = [], 0
    for index, group in enumerate(groups):
        tried.append(max(group, key=lambda one: one.score(detail)))
        if tried[index].score(detail) > tried[chosen].score(detail):
            chosen = index
        added = group[0].cues.border - tried[chosen].cues.border
        if index - chosen >= PATIENCE and added > FREE_BORDER:
            break
    return tried, chosen


def candidates(sample: PixelSample, count: int | None = None) -> Iterator[list[Candidate]]:
    """For 1, 2, 3 ... centres: a class for each, and then with the softest borders removed.

    More centres than `count` are also joined into so many classes by their colours.
    """
    points, terms = sample.points, Terms.of(sample)
    steps = np.square(sample.further - points).mean(0).sum(1)
    weights = sample.weights**TEMPER / (1 + steps / (FLAT * sample.weights @ steps + 1e-6))
    step = POOLINGS[points.shape[1] - 1] * np.sqrt(points.var(0).sum()) if sample.passes else 0
    pooled = k_means.pooled(points, weights, max(1, step))
    for centres in islice(k_means.growing(*pooled), MAX_CLASSES + 1):
        centres = centres[np.argsort(centres[:, 0], kind="stable")].round()
        nearest = [
            k_means.nearest_centres(part, centres)
            for part in (points, sample.neighbours, sample.further)
        ]
        if np.count_nonzero(np.bincount(nearest[0])) < len(centres):
            return
        totals, classes, group = Totals.of(terms, *nearest), np.arange(len(centres)), []
        while True:
            cues, sharpness = totals.joined(classes).weigh()
            group.append(Candidate.of(centres, classes, cues))
            kept, gone = np.unravel_index(sharpness.argmin(), sharpness.shape)
            lumped = totals.sizes @ np.isin(classes, (kept, gone)) > MAX_COVER
            if sharpness.min() >= SOFT or (lumped and points.shape[1] > RGB_AXES):
                break
            classes = np.where(classes == gone, kept, classes - (classes > gone))
        if count and len(centres) > count:
            classes = ward(totals.sizes, totals.means, count)
            cues = totals.joined(classes).weigh()[0]
            group.append(Candidate.of(centres, classes, cues))
        yield group
