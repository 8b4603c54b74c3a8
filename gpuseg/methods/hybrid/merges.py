"""Which two classes are most alike, and how strong the evidence is that they differ."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.methods import class_models
from gpuseg.methods.holes import quad_sums
from gpuseg.methods.hybrid.mixture import Mixture, grouped_moments

SHRINK = 70  # less than for labelling, so that classes keep the shapes that tell them apart
SHORTLIST = 16  # pairs weighed in full, after a first look at their variances alone
SPAN = 3  # sharpness compares the cells this far apart across a border
SEAM = 0.4  # what a border between two patches counts for: they were near, but not neighbours
FADING = 0.4  # a border less sharp than this is hardly one
AMPLE = 3000  # cells; past this, more of them only make slighter differences significant
STARK = 25  # a squared distance at which two classes' cells are hardly ever confused
SHADE, UNSEEN = 10, 1.0  # blank classes within 1% of the levels have at most this much evidence
PRIOR = 4  # pseudo-observations: of a sharp border, and of blocks as steady as independent cells


class Cues(NamedTuple):
    """What tells two textures from two parts of one. Each is a logarithm but `contact`."""

    distance: Array  # between the means, saturating
    shape: Array  # how far the covariances differ
    drift: Array  # how much of the variation across the gap is left in blocks of 2 x 2 cells
    sharpness: Array  # the share of the gap that is crossed right at the border
    fading: Array  # how far that is below FADING, as it is along a ramp of light
    size: Array  # saturating at AMPLE
    border: Array  # its length, for classes of this size: parts of one texture interlock
    contact: Array  # from 0 to 1 as they come to share a border at all
    contrast: Array  # how far the distance is past STARK, which lets a small class stand


# Of each cue in the log evidence: from a logistic regression on pairs of known truth, then tuned.
WEIGHTS = np.array([0.65, 0.3, -0.68, 0.6, 1.0, 0.45, -0.85, 0.8, 0.3])


class Merge(NamedTuple):
    kept: int
    gone: int
    evidence: float
    cues: Cues


class Judge:
    """Weighs the pairs of a mixture's classes as it changes."""

    def __init__(self, mixture: Mixture) -> None:
        self.mixture, cells = mixture, mixture.cells
        self._touching, self._spanning = cells.links(1, SEAM), cells.links(SPAN, SEAM)
        self._whole = quad_sums(cells.known.view(np.uint8)) == 4
        means = quad_sums(cells.features).reshape(len(cells.features), -1).T / 4
        self._blocks = np.hstack([means, np.ones((len(means), 1))])

    def weakest(self) -> Merge:
        """The pair with the least evidence, of two classes or more."""
        mixture = self.mixture
        count, mean, covariance = class_models.estimate(mixture.moments, SHRINK, mixture.noise)
        sizes, borders = 1 / (1 / count[:, None] + 1 / count), self._borders()
        lengths = borders / np.sqrt(sizes) + 0.5
        alike = self._blank_alike()
        i, j = _shortlist(mean, covariance, np.where(alike, 0, np.sqrt(sizes) / lengths))

        gap, pooled = mean[i] - mean[j], (covariance[i] + covariance[j]) / 2
        axes = np.linalg.solve(pooled, gap[:, :, None])[:, :, 0]
        squared = (gap * axes).sum(1) + 1e-6
        axes /= squared[:, None]  # along them, the two means are 1 apart
        volume = np.linalg.slogdet(covariance)[1]
        steady = self._block_covariances(mean, covariance)
        drift = (((steady[i] + steady[j]) @ axes[:, :, None])[:, :, 0] * axes).sum(1) / 2
        sharpness = self._sharpness(i, j, axes).clip(0.05, 1.2)
        cues = Cues(
            distance=np.log(np.log1p(squared / 4)),
            shape=np.log(np.linalg.slogdet(pooled)[1] - (volume[i] + volume[j]) / 2 + 0.05),
            drift=np.log(drift * squared + 1e-3),
            sharpness=np.log(sharpness),
            fading=np.log(sharpness / FADING).clip(max=0),
            size=-np.log(1 / sizes[i, j] + 1 / AMPLE),
            border=np.log(lengths[i, j]),
            contact=borders[i, j] / (borders[i, j] + PRIOR),
            contrast=np.log(squared / STARK).clip(0, 2),
        )
        evidence = WEIGHTS @ np.array(cues)
        evidence = np.where(alike[i, j], np.minimum(evidence, UNSEEN), evidence)
        best = evidence.argmin()
        found = Cues._make(cue[best] for cue in cues)
        return Merge(int(i[best]), int(j[best]), float(evidence[best]), found)

    def _blank_alike(self) -> Array:
        """Which pairs (K, K) are blank and of one colour to the eye, like parts of bare glass."""
        cells, sizes = self.mixture.cells, self.mixture.sizes
        blank = cells.blank & cells.known
        labels = self.mixture.labels[blank]
        counts = np.bincount(labels, minlength=len(sizes))
        mostly = counts > sizes / 2
        if mostly.sum() < 2:
            return np.zeros((len(sizes), len(sizes)), bool)
        sums = np.array([np.bincount(labels, tone[blank], len(sizes)) for tone in cells.tones])
        colours = sums / np.maximum(counts, 1)
        gaps = np.abs(colours[:, :, None] - colours[:, None]).max(0)
        return mostly[:, None] & mostly & (gaps < SHADE)

    def _borders(self) -> Array:
        """The length (K, K) of the border between each two classes."""
        labels, count = self.mixture.labels, len(self.mixture)
        table = np.zeros((count, count))
        for grid, weights in zip((labels, labels.T), self._touching, strict=True):
            differ = grid[:-1] != grid[1:]
            pairs = grid[:-1][differ].astype(np.intp) * count + grid[1:][differ]
            table += np.bincount(pairs, weights[differ], count * count).reshape(count, count)
        return table + table.T

    def _block_covariances(self, mean: Array, covariance: Array) -> Array:
        """Of the means of 2 x 2 cells of one class, about that class's mean."""
        labels = self.mixture.labels
        corner = labels[::2, ::2]
        pure = self._whole & (corner == labels[1::2, ::2])
        pure &= (corner == labels[::2, 1::2]) & (corner == labels[1::2, 1::2])
        moments = grouped_moments(self._blocks, np.flatnonzero(pure), corner[pure], len(mean))
        count, sums = moments[:, -1:, -1:], moments[:, -1:, :-1]
        cross = mean[:, :, None] * (sums - count * mean[:, None] / 2)
        scatter = moments[:, :-1, :-1] - cross - cross.transpose(0, 2, 1)
        return (scatter + PRIOR * covariance / 2) / (count + PRIOR)

    def _sharpness(self, i: Array, j: Array, axes: Array) -> Array:
        """The mean step along each pair's axis, where two cells of one meet two of the other."""
        labels, rows = self.mixture.labels, self.mixture.rows
        numbers = np.full((len(self.mixture),) * 2, len(i))  # one past the last: not asked about
        numbers[i, j] = numbers[j, i] = np.arange(len(i))
        places = np.arange(labels.size).reshape(labels.shape)
        steps, crossings = np.full((2, len(i)), float(PRIOR))
        for grid, at, links in zip(
            (labels, labels.T), (places, places.T), self._spanning, strict=True
        ):
            same = grid[1:] == grid[:-1]
            crossed = (links > 0) & same[:-2] & ~same[1:-1] & same[2:]
            start, end, weight = at[:-SPAN][crossed], at[SPAN:][crossed], links[crossed]
            pair = numbers[labels.take(start), labels.take(end)]
            start, end, weight, pair = (part[pair < len(i)] for part in (start, end, weight, pair))
            jumps = np.einsum("ij,ij->i", (rows[start] - rows[end])[:, :-1], axes[pair])
            jumps[labels.take(start) > labels.take(end)] *= -1
            steps += np.bincount(pair, weight * jumps, len(i))
            crossings += np.bincount(pair, weight, len(i))
        return steps / crossings


def _shortlist(mean: Array, covariance: Array, bulk: Array) -> tuple[Array, Array]:
    """The pairs i < j that look most alike by their variances, for their `bulk` (K, K)."""
    i, j = np.nonzero(np.arange(len(mean))[:, None] < np.arange(len(mean)))
    variance = np.einsum("kii->ki", covariance)
    distance = np.log1p(((mean[i] - mean[j]) ** 2 / (variance[i] + variance[j])).sum(1) / 2)
    short = np.argsort(distance * bulk[i, j], kind="stable")[:SHORTLIST]
    return i[short], j[short]
