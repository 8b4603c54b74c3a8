"""Li's voting pool and 2-means threshold, as the crf and the hybrid both use them."""

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.pool import Pool, Sweep
from gpuseg.base.operands.random import random_key

RANDOM_VOTERS = 2  # the paper's: half as many as there are neighbours


def over_segment(
    features: Array, valid: Array | None, threshold: int, seed: int, sweeps: int, backend: Backend
) -> Array:
    """Run greedy voting-pool sweeps from one label per site, with no parent and no host sync.

    `features` (d <= 16, h, w) is int16 within +-4095, and `valid` (h, w) bool or None, both on the
    backend. `threshold` is D, a Euclidean distance between features. Returns int32 labels (h, w)
    on the backend: 0 on invalid sites, and elsewhere some of the numbers 1..h*w.
    """
    xp = backend.xp
    labels = own_labels(features.shape[1:], valid, backend)
    limit = xp.full(1, threshold, np.int32)
    pool = new_pool(xp.ascontiguousarray(features), limit, RANDOM_VOTERS, backend)
    changes = xp.zeros(sweeps, np.int32)
    for number in range(sweeps):
        backend.vote.sweep(pool, labels, Sweep(number, random_key(seed, number)), changes)
    return labels


def own_labels(shape: tuple[int, ...], valid: Array | None, backend: Backend) -> Array:
    """One int32 label per site: 1 + its flat index, or 0 where it is not valid."""
    labels = backend.xp.arange(1, shape[0] * shape[1] + 1, dtype=np.int32).reshape(shape)
    return labels if valid is None else labels * valid


def new_pool(features: Array, threshold: Array, random_voters: int, backend: Backend) -> Pool:
    """A pool with no parent, whose sites have yet to meet a most different one."""
    farthest = backend.xp.zeros(features.shape[1:], np.int32) if random_voters else None
    return Pool(features, threshold, random_voters, farthest)
