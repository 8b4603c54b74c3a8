"""The arguments of the voting sweep, which both backends take."""

from typing import NamedTuple

from gpuseg.base.arrays import Array

MAX_RANDOM_VOTERS = 8  # the kernel keeps a site's pool in registers
HEAT_ONE = 1 << 12  # the unit of `Sweep.heat`
HEAT_SHIFT = 21  # the bits of HEAT_ONE and GUMBEL_ONE, and one as energy is twice the support


class Pool(NamedTuple):
    """Who votes on the sites of one grid, besides their four neighbours."""

    features: Array  # (d, h, w) int16
    threshold: Array  # D, int32 (1,) on the backend
    random_voters: int = 0
    # With random voters: int32 (h, w), 1 + the flat index of the most different one seen, or 0.
    farthest: Array | None = None
    parent: tuple[Array, Array] | None = None  # the features and labels of the level above
    unused_from: int = 0  # if not 0, a random label from this to 255 is a candidate with no votes
    abstain: bool = False  # a site keeps its label if the support for every candidate is negative


class Sweep(NamedTuple):
    """What changes from one sweep to the next."""

    number: int  # from 0
    key: int  # of its random numbers
    heat: int = 0  # the temperature in units of D / HEAT_ONE; 0 is greedy
    boundary_only: bool = False  # update only the sites that have a neighbour of another label
    settled: int = -1  # do nothing if the sweep before changed no more sites than this
