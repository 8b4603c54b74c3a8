"""A bounded sample of one level's sites. Every decision on the host is made from one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array

SITES = 4096  # all the top sites of a 1024 x 1024 image; a class that covers 1% has 40
PAIRS = 300  # the paper's, for D


@dataclass(frozen=True)
class SiteSample:
    """Valid sites of a grid, in random order."""

    sites: Array  # flat indices, on the host
    shape: tuple[int, ...]
    backend: Backend

    @classmethod
    def draw(cls, valid: Array, rng: np.random.Generator, backend: Backend) -> Self:
        """Take up to SITES of the valid sites."""
        every = backend.xp.flatnonzero(valid)
        picks = rng.choice(len(every), min(SITES, len(every)), replace=False)
        return cls(backend.download(every.take(backend.upload(picks))), valid.shape, backend)

    def read(self, planes: Array) -> Array:
        """Download the values (..., n) that planes (..., h, w) have at the sites."""
        return self._take(planes, self.sites)

    def around(self, planes: Array, offsets: list[tuple[int, int]]) -> tuple[Array, Array]:
        """Download values (..., offsets, n) near the sites, and say which lie inside the grid."""
        rows, columns = (
            np.array(np.divmod(self.sites, self.shape[1]))[:, None]
            + np.transpose(offsets)[:, :, None]
        )
        inside = (rows >= 0) & (rows < self.shape[0]) & (columns >= 0) & (columns < self.shape[1])
        sites = np.where(inside, rows * self.shape[1] + columns, self.sites)
        return self._take(planes, sites), inside

    def threshold(self, features: Array, rng: np.random.Generator) -> Array:
        """D (Li 2010, eq. 9) of random pairs of the sites, as int32 (1,) on the backend."""
        first, second = self.backend.upload(rng.choice(self.sites, (2, PAIRS)).astype(np.int32))
        disparities = self.backend.disparity.disparities(features, first, second)
        return self.backend.two_means.threshold(disparities)

    def _take(self, planes: Array, sites: Array) -> Array:
        flat = planes.reshape(*planes.shape[:-2], -1)
        return self.backend.download(flat.take(self.backend.upload(sites), axis=-1))
