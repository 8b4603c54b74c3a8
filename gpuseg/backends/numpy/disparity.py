"""How far apart sites' features are."""

import numpy as np

from gpuseg.arrays import Array


def disparities(features: Array, first: Array, second: Array) -> Array:
    """Return the disparity (Li 2010, eq. 8) of each pair of sites, as int32 (n,).

    `features` is (d, h, w) int16, and `first` and `second` (n,) are int32 flat indices into a
    plane. A disparity is the Euclidean distance, computed in float32 and rounded down; its square
    must fit in int32, as it does for 16 features within +-4095.
    """
    return distance(gather(features, first), gather(features, second))


def gather(features: Array, sites: Array) -> Array:
    """The features (d, *sites.shape) at flat indices. Indices outside the grid are clipped."""
    return features.reshape(len(features), -1).take(sites, axis=1, mode="clip")


def squared_distance(ours: Array, theirs: Array) -> Array:
    """Between int16 feature vectors along the first axis, broadcast along the others."""
    steps = (ours - theirs).astype(np.int32)
    steps *= steps
    return steps.sum(0, dtype=np.int32)


def distance(ours: Array, theirs: Array) -> Array:
    """The root of `squared_distance`, rounded down."""
    return np.sqrt(squared_distance(ours, theirs).astype(np.float32)).astype(np.int32)
