"""The sample as a grid of described cells, which the classes are learned from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.linear import FULL_WEIGHT
from gpuseg.methods.base import Sample
from gpuseg.methods.class_models import whitener
from gpuseg.methods.hybrid import features
from gpuseg.methods.hybrid.features import Pyramid

# A cell is learned from if its valid share is near that of the fuller cells, whatever that is.
FULLER, NEAR = 0.75, 0.85
APART = 2  # filters reach half a cell beyond their own, so cells this far apart share no pixel


@dataclass(frozen=True)
class Cells:
    """The sample's cells, on the host."""

    features: Array  # (d, h, w) int16
    trust: Array | None  # (h, w) uint8
    known: Array  # (h, w) bool: valid enough to learn from
    patch: int  # cells a side that were neighbours in the image; they start at its multiples
    tones: Array  # (P, h, w): mean levels
    blank: Array  # (h, w) bool: with no texture that anyone could see

    def links(self, lag: int, seam: float = 0) -> list[Array]:
        """How each cell is linked to the one `lag` below it: in the grid, and in its transpose.

        Known cells have a link of 1 within a patch and of `seam` from one patch to the next.
        """
        strength = np.where(
            np.arange(max(self.known.shape)) % self.patch + lag < self.patch, 1, seam
        )
        pairs = (known[:-lag] & known[lag:] for known in (self.known, self.known.T))
        return [both * strength[: len(both), None] for both in pairs]

    def likeness(self, noise: Array) -> float:
        """How alike cells that share no pixel are, where chance alone gives about 1.

        It is the greatest correlation of any mix of their features, over what random ones reach.
        """
        x = self.features.transpose(1, 2, 0).astype(np.float32)
        x -= x[self.known].mean(0)
        pairs = list(zip((x, x.swapaxes(0, 1)), self.links(APART), strict=True))
        first = np.vstack([grid[:-APART][links > 0] for grid, links in pairs])
        second = np.vstack([grid[APART:][links > 0] for grid, links in pairs])
        white = whitener((first.T @ first + second.T @ second) / 2 + (len(first) + 1) * noise)
        shared = white @ (first.T @ second + second.T @ first) @ white.T / 2
        return float(np.linalg.eigvalsh(shared)[-1] * np.sqrt(len(first) / (2 * len(noise))))

    @classmethod
    def of(cls, sample: Sample, pyramid: Pyramid, shape: tuple[int, int]) -> Self:
        """Describe a sample, without its patches' margins. `shape` is a whole image's, unpadded."""

        def inner(grid: Array) -> Array:
            return np.ascontiguousarray(sample.inner(pyramid.backend.download(grid), pyramid.scale))

        described = inner(features.cell_features(pyramid))
        patch = sample.side // pyramid.scale or max(described.shape[1:])
        shares = np.full(described.shape[1:], FULL_WEIGHT, np.uint8)
        if pyramid.shares is not None:
            shares = inner(pyramid.shares)
        trust, real = None if pyramid.shares is None else features.trust(shares), shares.copy()
        if not sample.side:  # the mirrored padding would count some cells twice
            real[-(-shape[0] // pyramid.scale) :] = real[:, -(-shape[1] // pyramid.scale) :] = 0
        least = NEAR * np.quantile(real[real > 0], FULLER) if real.any() else 0
        tones, blank = inner(pyramid.at(pyramid.scale)), features.blank(described)
        return cls(described, trust, real >= least, patch, tones, blank)
