"""Which two classes are most alike, and how strong the evidence is that they differ."""

from typing import NamedTuple

import numpy as np

from gpuseg.arrays import Array
from gpuseg.methods import class_models
from gpuseg.methods.holes import quad_sums
from gpuseg.methods.hybrid.mixture import Mixture, grouped_moments

SHRINK = 30  # less than for labelling, so that classes keep the shapes that tell them apart
SHORTLIST = 16  # pairs weighed in full, after a first look at their variances alone
SPAN = 3  # sharpness compares the cells this far apart across a border
STARK = 25  # a squared distance at which two classes' cells are hardly ever confused
PRIOR = 4  # pseudo-observations: of a sharp border, and of blocks as steady as independent cells


class Cues(NamedTuple):
    """What tells two textures from two parts of one. Each is a logarithm but `contact`."""

    distance: Array  # between the means, saturating
    shape: Array  # how far the covariances differ
    drift: Array  # how much blocks within the classes vary, beside the gap between them
    sharpness: Array  # the share of that gap that is crossed right at the border
    size: Array
    border: Array  # its length, for classes of this size: parts of one texture interlock
    contact: Array  # from 0 to 1 as they come to share a border at all
    contrast: Array  # how far the distance is past STARK, which lets a small class stand


# Rounded from a logistic regression on pairs of known truth. Their sum is the log evidence.
WEIGHTS = np.array([0.8, 0.25, -0.65, 0.6, 0.45, -0.85, 0.8, 0.3])


class Merge(NamedTuple):
    kept: int
    gone: int
    evidence: float
    cues: Cues


class Judge:
    """Weighs the pairs of a mixture's classes as it changes."""

    def __init__(self, mixture: Mixture) -> None:
        self.mixture, cells = mixture, mixture.cells
        self._touching = (
            cells.known[1:] & cells.known[:-1],
            cells.known[:, 1:] & cells.known[:, :-1],
        )
        self._spanned = cells.joined(SPAN)
        self._whole = quad_sums(cells.known.view(np.uint8)) == 4
        means = quad_sums(cells.features).reshape(len(cells.features), -1).T / 4
        self._blocks = np.hstack([means, np.ones((len(means), 1))])

    def weakest(self) -> Merge:
        """The pair with the least evidence, of two classes or more."""
        mixture = self.mixture
        count, mean, covariance = class_models.estimate(mixture.moments, SHRINK, mixture.noise)
        i, j = np.nonzero(np.arange(len(count))[:, None] < np.arange(len(count)))
        gap, size, border = (
            mean[i] - mean[j],
            1 / (1 / count[i] + 1 / count[j]),
            self._borders()[i, j],
        )
        length = border / np.sqrt(size) + 0.5

        variance = np.einsum("kii->ki", covariance)
        rough = np.log1p((gap * gap / (variance[i] + variance[j])).sum(1) / 2)
        short = np.argsort(rough * np.sqrt(size) / length, kind="stable")[:SHORTLIST]
        i, j, gap, size, border, length = (
            part[short] for part in (i, j, gap, size, border, length)
        )

        pooled = (covariance[i] + covariance[j]) / 2
        axes = np.linalg.solve(pooled, gap[:, :, None])[:, :, 0]
        squared = (gap * axes).sum(1) + 1e-6
        axes /= squared[:, None]  # along them, the two means are 1 apart
        volume = np.linalg.slogdet(covariance)[1]
        steady = self._block_covariances(mean, covariance)
        drift = (((steady[i] + steady[j]) @ axes[:, :, None])[:, :, 0] * axes).sum(1) / 2
        cues = Cues(
            distance=np.log(np.log1p(squared / 4)),
            shape=np.log(np.linalg.slogdet(pooled)[1] - (volume[i] + volume[j]) / 2 + 0.05),
            drift=np.log(drift * squared + 1e-3),
            sharpness=np.log(self._sharpness(i, j, axes).clip(0.05, 1.2)),
            size=np.log(size),
            border=np.log(length),
            contact=border / (border + PRIOR),
            contrast=np.log(squared / STARK).clip(0, 2),
        )
        evidence = WEIGHTS @ np.array(cues)
        best = evidence.argmin()
        found = Cues._make(cue[best] for cue in cues)
        return Merge(int(i[best]), int(j[best]), float(evidence[best]), found)

    def _borders(self) -> Array:
        labels, count = self.mixture.labels, len(self.mixture)
        pairs = []
        for touching, a, b in zip(
            self._touching, (labels[:-1], labels[:, :-1]), (labels[1:], labels[:, 1:]), strict=True
        ):
            differ = touching & (a != b)
            pairs.append(a[differ].astype(np.intp) * count + b[differ])
        table = np.bincount(np.hstack(pairs), minlength=count * count).reshape(count, count)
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
        labels, rows = self.mixture.labels, self.mixture.rows
        width, starts, ends = labels.shape[1], [], []
        down, across = self._spanned
        for grid, spanned, strides in (
            (labels, down, (width, 1)),
            (labels.T, across.T, (1, width)),
        ):
            same = grid[1:] == grid[:-1]
            line, place = np.nonzero(spanned & same[:-2] & ~same[1:-1] & same[2:])
            starts.append(line * strides[0] + place * strides[1])
            ends.append(starts[-1] + SPAN * strides[0])
        start, end = np.hstack(starts), np.hstack(ends)
        numbers = np.full((len(self.mixture),) * 2, -1)
        numbers[i, j] = numbers[j, i] = np.arange(len(i))
        pair = numbers[labels.take(start), labels.take(end)]
        start, end, pair = start[pair >= 0], end[pair >= 0], pair[pair >= 0]
        jumps = np.einsum("ij,ij->i", (rows[start] - rows[end])[:, :-1], axes[pair])
        jumps[labels.take(start) > labels.take(end)] *= -1
        crossings = np.bincount(pair, minlength=len(i))
        return (np.bincount(pair, jumps, len(i)) + PRIOR) / (crossings + PRIOR)
