"""Sums over the classes of a pixel sample, and what they say of how well the classes suit it."""

from typing import NamedTuple, Self

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.methods.hybrid.pixel_sample import PixelSample

MIN_RESIDUAL = 2e-3  # of the image's variance: explaining more than this gains nothing
AMPLE_BORDER = 0.002  # of the pairs of pixels; a softer border counts no more for being longer
RGB_AXES = 3  # a scene with more is multispectral
COVERS = 7  # so many classes cost only their borders in a multispectral scene
LIGHTS = 4  # patterns of light: an even one, a ramp each way, and a vignette


class CountCues(NamedTuple):
    """How well a set of classes describes an image."""

    residual: float  # the log volume of the colours within classes, against that of all
    unlit: float  # the same, once each class has lost what a ramp of light or a vignette explains
    border: float  # the share of neighbouring pixels in different classes
    softness: float  # borders that lie on no edge, such as along a ramp of light, per class
    classes: float  # beyond COVERS, if there are more than three colours to go by
    single: float  # 1 for one class, which has no border to pay for


class Terms(NamedTuple):
    """What each point adds to the totals, times its weight."""

    covariance: Array  # (D, D), of all the colours
    lit: Array  # (n, LIGHTS (LIGHTS + D)): each light, times the lights and the centred colour
    steps: Array  # (1 + D, 2 n): 1, and the step to the point further down, then further across

    @classmethod
    def of(cls, sample: PixelSample) -> Self:
        weights, (down, across) = sample.weights, sample.positions
        centred = sample.points - weights @ sample.points
        lights = np.column_stack([np.ones_like(down), down, across, down**2 + across**2])
        lit = (weights[:, None] * lights)[:, :, None] * np.hstack([lights, centred])[:, None]
        steps = np.concatenate(sample.further - sample.points).T
        steps = np.vstack([np.ones(2 * len(weights)), steps]) * np.tile(weights / 2, 2)
        return cls((centred.T * weights) @ centred, lit.reshape(len(lit), -1), steps)


class Totals(NamedTuple):
    """Of K classes. They add up when classes are joined."""

    covariance: Array
    lit: Array  # (K, LIGHTS, LIGHTS + D)
    pairs: Array  # (2 + D, K, K): the shares of neighbours, then `Terms.steps`, from class to class

    @classmethod
    def of(cls, terms: Terms, own: Array, beside: Array, further: Array) -> Self:
        """From the classes of the points (n,), of their neighbours (2, n) and of those further."""
        count = int(own.max()) + 1
        lit = (own == np.arange(count)[:, None]).astype(float) @ terms.lit
        near, far = ((own * count + theirs).ravel() for theirs in (beside, further))
        parts = [(near, terms.steps[0]), *((far, axis) for axis in terms.steps)]
        pairs = np.array([np.bincount(*part, count * count) for part in parts])
        return cls(
            terms.covariance, lit.reshape(count, LIGHTS, -1), pairs.reshape(-1, count, count)
        )

    @property
    def sizes(self) -> Array:
        return self.lit[:, 0, 0]

    @property
    def means(self) -> Array:
        """(K, D), less the mean of all."""
        return self.lit[:, 0, LIGHTS:] / self.sizes[:, None]

    def joined(self, classes: Array) -> Self:
        """The totals when each class becomes the one that `classes` (K,) gives."""
        into = np.eye(classes.max() + 1)[classes]
        return self._replace(
            lit=np.tensordot(into.T, self.lit, 1), pairs=into.T @ self.pairs @ into
        )

    def weigh(self) -> tuple[CountCues, Array]:
        """The cues, and the sharpness (K, K) of each border above the diagonal, or 1 for none."""
        total, means, count = self.covariance, self.means, len(self.lit)
        gram, cross = self.lit[:, :, :LIGHTS], self.lit[:, :, LIGHTS:]
        lit = np.einsum("kld,kle->de", cross, np.linalg.solve(gram + 1e-6 * np.eye(LIGHTS), cross))
        floored = total + np.eye(len(total)) * (MIN_RESIDUAL * np.trace(total) + 1e-6)
        left = np.stack([floored, floored - (means.T * self.sizes) @ means, floored - lit])
        volume, within, unlit = np.linalg.slogdet(left)[1]

        near, far, *steps = self.pairs
        gaps = means - means[:, None]
        crossed = np.einsum("dij,ijd->ij", steps, gaps) / (np.square(gaps).sum(2) + 1e-9)
        lengths, sharpness = np.triu(far + far.T, 1), np.ones((count, count))
        np.divide(crossed + crossed.T, lengths, out=sharpness, where=lengths > 0)
        sharpness = sharpness.clip(0, 1)
        cues = CountCues(
            residual=within - volume,
            unlit=unlit - volume,
            border=near.sum() - near.trace(),
            softness=np.sum(np.square(1 - sharpness) * lengths / (lengths + AMPLE_BORDER)) / count,
            classes=max(0, count - COVERS * (len(total) > RGB_AXES)),
            single=count == 1,
        )
        return cues, sharpness
