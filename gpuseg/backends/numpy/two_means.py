"""The threshold between the small and the large values of a short list."""

import numpy as np

from gpuseg.base.arrays import Array


def threshold(values: Array) -> Array:
    """Split non-negative int32 `values` (n,) by 2-means, and return D (Li 2010, eq. 9).

    The centroids start at the extremes and are rounded down. D, an int32 array (1,), is midway
    between the greatest small value and the least large one, rounded down: the small values are
    those up to D. Equal values give that value.
    """
    cut = (int(values.min()) + int(values.max())) // 2
    while (large := values[values > cut]).size:
        small = values[values <= cut]
        centroids = [int(part.sum(dtype=np.int64)) // part.size for part in (small, large)]
        if sum(centroids) // 2 == cut:
            return np.array([(int(small.max()) + int(large.min())) // 2], np.int32)
        cut = sum(centroids) // 2
    return np.array([cut], np.int32)
