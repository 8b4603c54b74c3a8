"""What every method's confidence is made of: belief in the label, and likeness to any class."""

from functools import cache

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import TABLE_SHIFT, Gaussians
from gpuseg.base.operands.mean_field import CERTAIN, WEIGHT_SHIFT
from gpuseg.methods.class_models import RESIDUAL_UNIT, TABLE_SIZE

SURE = 100
# Likeness is a half at this many times d + 2 squared deviations, where a class's own sites have d.
HALF_ALIKE = 8


def beliefs(costs: Array, backend: Backend, gain: int) -> Array:
    """The softmax (K, h, w) int16 in 0..CERTAIN of costs times `gain` <= 3, in steps of NAT."""
    steps = backend.mean_field
    return steps.beliefs(steps.evidence(costs, CERTAIN, None), -gain << WEIGHT_SHIFT, None)


def likeness(features: Array, classes: Gaussians, backend: Backend) -> Array:
    """How like the nearest class each site's features (d, h, w) are, (h, w) int16 in 0..SURE."""
    plain = classes._replace(offset=0 * classes.offset, table=_unlikeness(len(features)))
    return SURE - backend.gaussians.class_costs(features, plain).min(0)


def table_squares() -> Array:
    """The squared deviations that each entry of a `Gaussians`' table stands for."""
    return np.arange(TABLE_SIZE) * (1 << TABLE_SHIFT) / RESIDUAL_UNIT**2


@cache
def _unlikeness(dimensions: int) -> Array:
    odds = np.square(np.square(table_squares() / (HALF_ALIKE * (dimensions + 2))))
    return np.rint(SURE * odds / (1 + odds)).astype(np.int16)
