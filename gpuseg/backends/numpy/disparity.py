"""How far apart sites' features are."""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.grids import FEATURE_LIMIT, PROJECT_SHIFT, Linear


def disparities(features: Array, first: Array, second: Array) -> Array:
    """Return the disparity (Li 2010, eq. 8) of each pair of sites, as int32 (n,).

    `features` is (d, h, w) int16, and `first` and `second` (n,) are int32 flat indices into a
    plane. A disparity is the Euclidean distance, computed in float32 and rounded down; its square
    must fit in int32, as it does for 16 features within +-4095.
    """
    return distance(gather(features, first), gather(features, second))


def project(features: Array, axes: Linear) -> Array:
    """Change the metric: return `axes` of (d, h, w) features, as int16 (up to 16, h, w).

    Each value is shifted down by PROJECT_SHIFT bits and clipped to +-FEATURE_LIMIT.
    """
    values = evaluate(axes, features.reshape(len(features), -1))
    values *= 2.0**-PROJECT_SHIFT
    values = np.floor(values, out=values).clip(-FEATURE_LIMIT, FEATURE_LIMIT, out=values)
    return values.astype(np.int16).reshape(-1, *features.shape[1:])


def evaluate(functions: Linear, vectors: Array) -> Array:
    """The values (k, n) of k functions at vectors (d, n). They are integers, exact in float64."""
    values = functions.weights.astype(float) @ vectors.astype(float)
    values += functions.offsets[:, None]
    return values


def gather(features: Array, sites: Array) -> Array:
    """The features (d, *sites.shape) at flat indices. Indices outside the grid wrap round."""
    return features.reshape(len(features), -1).take(sites, axis=1, mode="wrap")


def squared_distance(ours: Array, theirs: Array) -> Array:
    """Between int16 feature vectors along the first axis, broadcast along the others."""
    steps = (ours - theirs).astype(np.int32)
    steps *= steps
    return steps.sum(0, dtype=np.int32)


def distance(ours: Array, theirs: Array) -> Array:
    """The root of `squared_distance`, rounded down."""
    return np.sqrt(squared_distance(ours, theirs).astype(np.float32)).astype(np.int32)
