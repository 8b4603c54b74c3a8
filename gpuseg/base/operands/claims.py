"""Boxes of colours, by which a class takes sites far from its coarse regions."""

from typing import NamedTuple

from gpuseg.base.arrays import Array


class Claims(NamedTuple):
    """Host arrays: a box of colours for each class, and whom it may take sites from."""

    low: Array  # (K, P) int16
    high: Array  # (K, P) int16
    allowed: Array  # (K, K) bool: [label, claimant]
