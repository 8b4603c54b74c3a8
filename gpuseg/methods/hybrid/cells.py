"""The sample as a grid of described cells, which the classes are learned from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuseg.arrays import Array
from gpuseg.methods.base import Sample
from gpuseg.methods.hybrid import features
from gpuseg.methods.hybrid.features import Pyramid

# A cell is learned from if its valid share is near that of the fuller cells, whatever that is.
FULLER, NEAR = 0.75, 0.85


@dataclass(frozen=True)
class Cells:
    """The sample's cells, on the host."""

    features: Array  # (d, h, w) int16
    trust: Array | None  # (h, w) uint8
    known: Array  # (h, w) bool: valid enough to learn from
    patch: int  # cells a side that were neighbours in the image; they start at its multiples

    def joined(self, lag: int) -> tuple[Array, Array]:
        """Which cells are known and in one patch with the known one `lag` below, and to the right."""
        near = np.arange(max(self.known.shape)) % self.patch + lag < self.patch
        down, across = (
            self.known[:-lag] & self.known[lag:],
            self.known[:, :-lag] & self.known[:, lag:],
        )
        return down & near[: len(down), None], across & near[: across.shape[1]]

    @classmethod
    def of(cls, sample: Sample, pyramid: Pyramid) -> Self:
        """Describe a sample, and leave out its patches' margins."""

        def inner(grid: Array) -> Array:
            return np.ascontiguousarray(sample.inner(pyramid.backend.download(grid), pyramid.scale))

        described = inner(features.cell_features(pyramid))
        patch = sample.side // pyramid.scale or max(described.shape[1:])
        if pyramid.shares is None:
            return cls(described, None, np.ones(described.shape[1:], bool), patch)
        shares = inner(pyramid.shares)
        least = NEAR * np.quantile(shares[shares > 0], FULLER) if shares.any() else 0
        return cls(described, features.trust(shares), shares >= least, patch)
