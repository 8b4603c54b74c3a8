"""What happens across the borders between classes, for the fit."""

import numpy as np

from gpuseg.base.arrays import Array


def crossings(features: Array, labels: Array, count: int, lag: int, period: int) -> Array:
    """Total the steps between sites of different classes that are `lag` rows or columns apart.

    `features` is (d >= 0, h, w) int16 and `labels` (h, w) uint8; a label of `count` or more takes
    no part. Two sites are a pair only within one square of `period` sites a side. Entry [a, b] of
    the int64 result (count, count, d + 1) holds the sum of the features in a less those in b, for
    the pairs whose first site is in a, and then their number.
    """
    (height, width), flat = labels.shape, labels.ravel()
    starts, known = [], labels < count
    for axis, length in enumerate(labels.shape):
        near, far = ((slice(None),) * axis + (part,) for part in (np.s_[:-lag], np.s_[lag:]))
        within = np.arange(max(0, length - lag)) % period + lag < period
        crossed = np.zeros((height, width), bool)
        crossed[near] = (labels[near] != labels[far]) & known[near] & known[far]
        crossed[near] &= within if axis else within[:, None]
        starts.append(np.flatnonzero(crossed))
    first, second = (
        np.concatenate(starts),
        np.concatenate([starts[0] + lag * width, starts[1] + lag]),
    )
    pairs = flat.take(first).astype(np.intp) * count + flat.take(second)
    totals = np.zeros((count * count, len(features) + 1), np.int64)
    totals[:, -1] = np.bincount(pairs, minlength=len(totals))
    if len(features) and len(pairs):
        order, used = np.argsort(pairs.astype(np.uint16), kind="stable"), totals[:, -1] > 0
        planes = features.reshape(len(features), -1)
        steps = planes.take(first.take(order), 1) - planes.take(second.take(order), 1)
        ends = np.cumsum(totals[used, -1])
        totals[used, :-1] = np.add.reduceat(steps, ends - totals[used, -1], 1, np.int64).T
    return totals.reshape(count, count, -1)
