"""The arguments of the operations that take scores from sites to pixels."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import Gaussians

MAX_SCORE = 1023  # times the weights within a site of 64 pixels, this is exact in float32
BLURS = 2  # of `smoothed`, by one site each


class Mixtures(NamedTuple):
    """K classes, each of which costs what the cheapest of its components does."""

    components: Gaussians  # class by class
    starts: Array  # (K + 1,) int32, rising: each class's first component, and then their number

    def least(self, costs: Array) -> Array:
        """The classes' costs (K, ...) from the components' on the host, which are overwritten."""
        count = len(self.starts) - 1
        if len(costs) > count:
            for k, (first, stop) in enumerate(zip(self.starts, self.starts[1:], strict=False)):
                costs[k] = costs[first]
                for other in range(first + 1, stop):
                    np.minimum(costs[k], costs[other], out=costs[k])
        return costs[:count]
