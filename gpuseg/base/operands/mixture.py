"""What the steps of a mixture's fit work on, and what they find."""

from typing import NamedTuple

from gpuseg.base.arrays import Array

SPAN = 3  # `Totals.crossings` compares the cells this far apart across a border
SHORTLIST = 16  # pairs weighed in full, after a first look at their variances alone
PRIOR = 4  # pseudo-observations of blocks that are as steady as independent cells
COST_RANGE = 1 << 13  # of the classes' offsets


class Cells(NamedTuple):
    """A grid with even sides, and what all its classes share. The arrays are on the backend."""

    features: Array  # (d, h, w) int16
    blocks: Array  # (d, h / 2, w / 2) int16: the means of 2 x 2 cells
    known: Array  # (h, w) bool: those that are learned from
    period: int  # two cells are a pair only within one square of this side
    noise: Array  # (d, d) float64, which every covariance gains


class Costing(NamedTuple):
    """How moments become `Gaussians`."""

    shrink: float  # as in `estimate`
    unit: float  # steps of cost per nat
    floor: float  # offsets count from this log volume, so that old and new costs compare
    table: Array  # on the backend


class Totals(NamedTuple):
    """Sums over the known cells of K classes, in int64 on the backend.

    `crossings[a, b]` is over the pairs of cells in a and b whose first is above the second, or to
    its left. It has the sum of the first's features less the second's for those SPAN apart, then
    their number, and then the number of those that are neighbours.
    """

    labels: Array  # (h, w) uint8 from 0
    moments: Array  # (K, 2, d + 1, d + 1): of a class's cells, and of the blocks wholly in it
    crossings: Array  # (K, K, d + 2)


class Pairs(NamedTuple):
    """Measures (n,) of some pairs of classes, in float64 on the host."""

    first: Array
    second: Array  # the greater number
    squared: Array  # the Mahalanobis distance between their means, under their mean covariance
    excess: Array  # that covariance's log determinant, less the mean of their own
    drift: Array  # the variance of their blocks, along the axis on which their means are 1 apart
    crossed: Array  # the sum of the steps along that axis, from the first class to the second
    crossings: Array  # the number of those steps
    size: Array  # half the harmonic mean of their sizes
    border: Array  # its length over the root of `size`, and a half more
