"""Fit pixel classes: k-means at each count, and the one that gives the most for its borders."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.limits import MAX_CLASSES
from gpuseg.base.operands.pixels import Centres
from gpuseg.methods import k_means
from gpuseg.methods.hybrid import calibration
from gpuseg.methods.hybrid.pixel_classes import PixelClasses
from gpuseg.methods.hybrid.pixel_sample import PixelSample

TEMPER = 0.4  # k-means weighs points by this power of their share, so that rare colours count
FLAT = 0.4  # and by half where the step to nearby pixels is this share of the mean, when squared
# k-means takes points in cubes. Their side, in deviations of the colours, along 1 to 5 axes:
POOLINGS = (0.005, 0.04, 0.1, 0.12, 0.12)
MIN_RESIDUAL = 2e-3  # of the image's variance: explaining more than this gains nothing
SOFT = 0.5  # two classes may be one if less than this share of their gap is crossed at the border
AMPLE_BORDER = 0.002  # of the pairs of pixels; a softer border counts no more for being longer
COVERS = 7  # so many classes cost only their borders in a multispectral scene
DETAIL = 2  # the log of the gain on explained colour, for one of the `detail` setting
PATIENCE = 3  # further centres that are tried after the best count so far
FREE_BORDER = 0.004  # and more while they add no more than this: many plain colours pay together


class CountCues(NamedTuple):
    """How well a set of classes describes an image."""

    residual: float  # the log volume of the colours within classes, against that of all
    border: float  # the share of neighbouring pixels in different classes
    softness: float  # borders that lie on no edge, such as along a ramp of light, per class
    classes: float  # beyond COVERS, if there are more than three colours to go by
    single: float  # 1 for one class, which has no border to pay for


class Candidate(NamedTuple):
    centres: Centres
    cues: CountCues

    @property
    def size(self) -> int:
        return int(self.centres.classes.max()) + 1

    def score(self, detail: float = 0) -> float:
        """The log odds, up to a constant, that these are the right classes."""
        cues = self.cues._replace(residual=self.cues.residual * np.exp(DETAIL * detail))
        return calibration.weigh(calibration.table(), "pixel count", cues)


def fit(sample: PixelSample, count: int | None, detail: float) -> PixelClasses:
    """The best classes, or the best `count` of them if there are so many colours."""
    if count is None:
        tried, chosen = search(sample, detail)
        best = tried[chosen]
    else:
        found = [one for group in islice(candidates(sample), count + 1) for one in group]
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


def candidates(sample: PixelSample) -> Iterator[list[Candidate]]:
    """For 1, 2, 3 ... centres: a class for each, and then with the softest borders removed."""
    points, steps = sample.points, np.square(sample.further - sample.points).sum(2).mean(0)
    weights = sample.weights**TEMPER / (1 + steps / (FLAT * sample.weights @ steps + 1e-6))
    step = POOLINGS[points.shape[1] - 1] * np.sqrt(points.var(0).sum()) if sample.passes else 0
    pooled = k_means.pooled(points, weights, max(1, step))
    for centres in islice(k_means.growing(*pooled), MAX_CLASSES + 1):
        centres = centres[np.argsort(centres[:, 0], kind="stable")].round()
        nearest = [
            k_means.nearest_centres(part, centres)
            for part in (points, sample.neighbours, sample.further)
        ]
        if len(np.unique(nearest[0])) < len(centres):
            return
        classes, group = np.arange(len(centres)), []
        while True:
            cues, sharpness = _weigh(sample, *(classes.take(part) for part in nearest))
            group.append(
                Candidate(Centres(centres.astype(np.int16), classes.astype(np.uint8)), cues)
            )
            if sharpness.min() >= SOFT:
                break
            kept, gone = np.unravel_index(sharpness.argmin(), sharpness.shape)
            classes = np.where(classes == gone, kept, classes - (classes > gone))
        yield group


def _weigh(
    sample: PixelSample, own: Array, beside: Array, further: Array
) -> tuple[CountCues, Array]:
    """The cues of the points' classes, and the sharpness (K, K) of each border, or 1 for none."""
    points, weights, count = sample.points, sample.weights, int(own.max()) + 1
    means = k_means.sums(own, points, weights, count) / np.bincount(own, weights)[:, None]
    within, total = ((x.T * weights) @ x for x in (points - means[own], points - weights @ points))
    floor = np.eye(len(total)) * (MIN_RESIDUAL * np.trace(total) + 1e-6)

    way, point = np.nonzero(further != own)
    ours, theirs = own[point], further[way, point]
    gaps = means[theirs] - means[ours]
    crossed = ((sample.further[way, point] - points[point]) * gaps).sum(1) / np.square(gaps).sum(1)
    pairs, shares = np.minimum(ours, theirs) * count + np.maximum(ours, theirs), weights[point] / 2
    lengths = np.bincount(pairs, shares, count * count)
    steps = np.bincount(pairs, shares * crossed, count * count)
    sharpness = np.divide(steps, lengths, out=np.ones(count * count), where=lengths > 0).clip(0, 1)
    cues = CountCues(
        residual=np.linalg.slogdet(within + floor)[1] - np.linalg.slogdet(total + floor)[1],
        border=(beside != own).mean(0) @ weights,
        softness=np.square(1 - sharpness) @ (lengths / (lengths + AMPLE_BORDER)) / count,
        classes=max(0, count - COVERS * (points.shape[1] > 3)),
        single=count == 1,
    )
    return cues, sharpness.reshape(count, count)
