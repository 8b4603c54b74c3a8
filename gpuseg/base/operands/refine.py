"""The arguments of boundary refinement."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import Gaussians

CERTAIN = 255  # a child's belief in the rival
NAT = 64  # steps of a cost: this slope is the logistic function's at one half


class Children(NamedTuple):
    """What the finer sites are described by."""

    means: Array  # (P, 2h, 2w) int16
    planes: Array | None  # (1, 2h * step, 2w * step) int16, for their `texture.energies`
    step: int  # 2 or 4, or 0 with no planes


class Stage(NamedTuple):
    """How children choose. Each sweep sets every child's belief in its rival at once, to

    clip(128 + (weight * field >> 16) + clip(own cost - rival's cost, +-limit), 0, CERTAIN).
    The field sums TAPS times each neighbour's belief in that rival less its belief in that own
    label. Beliefs start at 0, and in the end a child takes the rival if its belief is over 128.
    """

    classes: Gaussians
    weight: int
    limit: int
    sweeps: int


def on_boundary(labels: Array) -> Array:
    """Which sites have another label among their 8 neighbours."""
    across, down = labels[:, 1:] != labels[:, :-1], labels[1:] != labels[:-1]
    in_row = np.zeros(labels.shape, bool)
    in_row[:, 1:] = across
    in_row[:, :-1] |= across
    down |= in_row[1:]
    down |= in_row[:-1]
    in_row[1:] |= down
    in_row[:-1] |= down
    return in_row
