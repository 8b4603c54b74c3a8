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
from gpuseg.methods.ward import ward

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
SPARE_CENTRES = 2  # beyond a given count: k-means halves a wide class before it finds a slight one
FREE_BORDER = 0.004  # and more while they add no more than this: many plain colours pay together


class CountCues(NamedTuple):
    """How well a set of classes describes an image."""

    residual: float  # the log volume of the colours within classes, against that of all
    unlit: float  # the same, once each class has lost what a ramp of light or a vignette explains
    border: float  # the share of neighbouring pixels in different classes
    softness: float  # borders that lie on no edge, such as along a ramp of light, per class
    classes: float  # beyond COVERS, if there are more than three colours to go by
    single: float  # 1 for one class, which has no border to pay for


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
    points, terms = sample.points, _Terms.of(sample)
    steps = np.square(terms.steps).sum(0).reshape(2, -1).mean(0)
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
        classes, group = np.arange(len(centres)), []
        while True:
            cues, sharpness = _weigh(terms, *(classes.take(part) for part in nearest))
            group.append(Candidate.of(centres, classes, cues))
            if sharpness.min() >= SOFT:
                break
            kept, gone = np.unravel_index(sharpness.argmin(), sharpness.shape)
            classes = np.where(classes == gone, kept, classes - (classes > gone))
        if count and len(centres) > count:
            sizes = np.bincount(nearest[0], sample.weights)
            sums = k_means.sums(nearest[0], points, sample.weights, len(sizes))
            classes = ward(sizes, sums / sizes[:, None], count)
            cues = _weigh(terms, *(classes.take(part) for part in nearest))[0]
            group.append(Candidate.of(centres, classes, cues))
        yield group


class _Terms(NamedTuple):
    """What every candidate's cues are summed from, with the axes first for speed."""

    weights: Array  # (n,)
    weighed: Array  # (D, n): the points less their mean, times their weights
    total: Array  # (D, D): their covariance
    steps: Array  # (D, 2 n): to the points further down, and then to those further across
    lights: Array  # (4, n): 1, a ramp each way, and a vignette

    @classmethod
    def of(cls, sample: PixelSample) -> Self:
        centred = np.ascontiguousarray((sample.points - sample.weights @ sample.points).T)
        weighed, steps = centred * sample.weights, np.concatenate(sample.further - sample.points)
        down, across = sample.positions
        lights = np.stack([np.ones_like(down), down, across, down**2 + across**2])
        total, steps = weighed @ centred.T, np.ascontiguousarray(steps.T)
        return cls(sample.weights, weighed, total, steps, lights)


def _weigh(terms: _Terms, own: Array, beside: Array, further: Array) -> tuple[CountCues, Array]:
    """The cues of the points' classes, and the sharpness (K, K) of each border, or 1 for none."""
    weights, total, count = terms.weights, terms.total, int(own.max()) + 1
    sums = np.array([np.bincount(own, axis) for axis in terms.weighed])
    means = sums / np.bincount(own, weights)
    within = total - sums @ means.T
    floor = np.eye(len(total)) * (MIN_RESIDUAL * np.trace(total) + 1e-6)

    members = (own == np.arange(count)[:, None, None]) * terms.lights
    cross = members @ terms.weighed.T
    gram = members @ (terms.lights * weights).T + 1e-6 * np.eye(4)
    lit = np.einsum("kld,kle->de", cross, np.linalg.solve(gram, cross))
    across = np.flatnonzero(further != own)
    ours, theirs = own.take(across, mode="wrap"), further.take(across)
    gaps = means.take(theirs, 1) - means.take(ours, 1)
    crossed = (terms.steps.take(across, 1) * gaps).sum(0) / np.square(gaps).sum(0)
    pairs = np.minimum(ours, theirs) * count + np.maximum(ours, theirs)
    shares = weights.take(across, mode="wrap") / 2
    lengths = np.bincount(pairs, shares, count * count)
    steps = np.bincount(pairs, shares * crossed, count * count)
    sharpness = np.divide(steps, lengths, out=np.ones(count * count), where=lengths > 0).clip(0, 1)
    cues = CountCues(
        residual=np.linalg.slogdet(within + floor)[1] - np.linalg.slogdet(total + floor)[1],
        unlit=np.linalg.slogdet(total - lit + floor)[1] - np.linalg.slogdet(total + floor)[1],
        border=((beside != own) @ weights).mean(),
        softness=np.square(1 - sharpness) @ (lengths / (lengths + AMPLE_BORDER)) / count,
        classes=max(0, count - COVERS * (len(total) > 3)),
        single=count == 1,
    )
    return cues, sharpness.reshape(count, count)
