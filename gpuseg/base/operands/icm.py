"""The settings of a Potts field."""

from typing import NamedTuple


class Field(NamedTuple):
    """A site's energy with label k is weight * cost[k] - potts * (its four neighbours with k)."""

    weight: int
    potts: int
    heat: int = 0  # the temperature in units of energy; 0 is greedy
    key: int = 0  # of the random numbers
