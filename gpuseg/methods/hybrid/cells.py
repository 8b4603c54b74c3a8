"""The sample as a grid of described cells, which texture classes are learned from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.linear import FULL_WEIGHT
from gpuseg.base.sampling import quantile
from gpuseg.methods.base import Sample
from gpuseg.methods.hybrid import features
from gpuseg.methods.hybrid.features import Pyramid

# A cell is learned from if its valid share is near that of the fuller cells, whatever that is.
FULL_QUANTILE, NEARLY_FULL = 0.75, 0.85


@dataclass(frozen=True)
class CellGrid:
    """The sample's cells, without its patches' margins."""

    sample: Sample
    pyramid: Pyramid
    features: Array  # (d, h, w) int16, on the backend
    trust: Array | None  # (h, w) uint8, on the backend
    known: Array  # (h, w) bool, on the host: valid enough to learn from

    @property
    def period(self) -> int:
        """Cells a side that were neighbours in the image; they start at its multiples."""
        return self.sample.side // self.pyramid.scale or max(self.known.shape)

    @classmethod
    def of(cls, sample: Sample, pyramid: Pyramid, shape: tuple[int, int]) -> Self:
        """Describe a sample. `shape` is a whole image's, unpadded."""
        backend, cell = pyramid.backend, pyramid.scale
        described = backend.xp.ascontiguousarray(
            sample.inner(features.cell_features(pyramid), cell)
        )
        trust, shares = None, np.full(described.shape[1:], FULL_WEIGHT, np.uint8)
        if pyramid.shares is not None:
            inner = backend.xp.ascontiguousarray(sample.inner(pyramid.shares, cell))
            trust, shares = features.trust(inner), backend.download(inner).copy()
        if not sample.side:  # the mirrored padding would count some cells twice
            shares[-(-shape[0] // cell) :] = shares[:, -(-shape[1] // cell) :] = 0
        least = NEARLY_FULL * quantile(shares[shares > 0], FULL_QUANTILE) if shares.any() else 0
        return cls(sample, pyramid, described, trust, shares >= least)
