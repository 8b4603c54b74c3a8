"""From each cell's class costs to labels, by mean-field sweeps."""

from typing import NamedTuple

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.mean_field import NAT, WEIGHT_SHIFT

TEMPERATURE = 7.5  # a cell's features overlap, so its likelihood overstates what it knows
COST_UNIT = NAT / 2 / TEMPERATURE  # half, as a cell's evidence is added to its surroundings'
RADIUS = 2  # of a cell's neighbourhood


class Smoothing(NamedTuple):
    """Whole-number settings, which a model keeps."""

    weight: int = 48  # of the neighbours: 3 nats when they all agree
    limit: int = 36  # on a cell's cost, 17 nats, so that no outlier overrules its neighbours
    start: int = 3  # times the blurred evidence gives the first beliefs
    sweeps: int = 3

    @property
    def reach(self) -> int:
        """How many cells away a cost can change a label."""
        return 1 + RADIUS * (1 + self.sweeps)


def smooth(
    costs: Array,
    trust: Array | None,
    smoothing: Smoothing,
    backend: Backend,
    beliefs: Array | None = None,
) -> Array:
    """Return labels (h, w) uint8 from 0, starting from `beliefs` or else from the costs alone."""
    steps = backend.mean_field
    evidence = steps.evidence(costs, smoothing.limit, trust, 1)
    if beliefs is None:
        start = -smoothing.start << WEIGHT_SHIFT
        beliefs = steps.beliefs(evidence, start, None, RADIUS)
    for _ in range(smoothing.sweeps - 1):
        beliefs = steps.beliefs(beliefs, smoothing.weight, evidence, RADIUS)
    return steps.winners(beliefs, smoothing.weight, evidence, RADIUS)
