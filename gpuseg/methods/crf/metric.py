"""What nearby top sites differ by. They mostly share a class, so it is the noise within one."""

from typing import NamedTuple

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.grids import MAX_AXES, PROJECT_SHIFT, Linear
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.methods import metric
from gpuseg.methods.crf.sample import SiteSample

NEARBY = [(0, 0), (0, 2), (2, 0)]  # a site, and the nearest whose windows do not overlap its own
RIDGE = 2.0  # squared levels: flat colours have no noise, and 8-bit values are 4 levels apart
SHRINK = 2  # pairs per feature that vouch for no correlation, which matters with many bands
ROOT_GAIN, ROOT_OFFSET = 256, 16  # a slope of 1 at a typical deviation, and a finite one at 0
UNIT = 8  # of a whitened axis, so that rounding is small beside the noise
# In one texture, distant sites differ by at most ONE_TEXTURE times what nearby ones do, squared.
# The log of that ratio errs by up to CHANCE / sqrt(pairs), and a median needs more pairs.
ONE_TEXTURE, CHANCE, MEDIAN_COST = 1.15, 4.0, 4


class Metric(NamedTuple):
    features: Array  # (d, h, w) int16 on the backend
    noise: float | None  # the median disparity of nearby sites, if the features are whitened
    one_texture: bool


def steadied(features: Array, bands: int, backend: Backend) -> Array:
    """Take the root of the deviations, which follow the `bands` means.

    A large deviation is a noisy one, so that cloud would otherwise set the scale for calm water.
    """
    roots = np.sqrt(ROOT_GAIN * (np.arange(TOP_LEVEL + 1) + ROOT_OFFSET)).astype(np.int16)
    return backend.xp.concatenate([features[:bands], backend.upload(roots).take(features[bands:])])


def learn(features: Array, valid: Array, sample: SiteSample, whiten: bool) -> Metric:
    """Measure the noise of the top level's features, and with `whiten` make it the unit."""
    values, inside = sample.around(features, NEARBY)
    paired = (inside & sample.around(valid, NEARBY)[0])[1:]
    vectors = values[:, 0].T.astype(float)
    steps = (values[:, 1:] - values[:, :1])[:, paired].T.astype(float)
    if not len(steps):
        return Metric(features, None, False)
    centre = vectors.mean(0)
    axes = UNIT * _axes(vectors - centre, steps) if whiten else np.eye(len(centre))
    vectors, steps = (vectors - centre) @ axes, steps @ axes
    # On all axes: the best few of many would look like structure even in noise.
    one_texture = _is_one_texture(vectors, steps, paired[0].sum(), RIDGE * np.square(axes).sum())
    if not whiten:
        return Metric(features, None, one_texture)
    axes, steps = axes[:, :MAX_AXES], steps[:, :MAX_AXES]
    projection = as_linear(axes.T, -centre @ axes, 1 << PROJECT_SHIFT)
    noise = max(UNIT, np.median(np.linalg.norm(steps, axis=1)))
    return Metric(sample.backend.disparity.project(features, projection), noise, one_texture)


def covariance(deviations: Array, weights: Array) -> Array:
    """A covariance (d, d) that is safe to invert, from weighted deviations (n, d)."""
    scatter = (deviations.T * weights) @ deviations / weights.sum()
    return metric.regularised(scatter, weights.sum(), RIDGE, SHRINK * len(scatter))


def as_linear(weights: Array, offsets: Array, unit: int) -> Linear:
    """Round linear functions to integers in units of 1 / `unit`."""
    return Linear(
        np.rint(weights * unit).astype(np.int32), np.rint(offsets * unit).astype(np.int64)
    )


def _is_one_texture(centred: Array, steps: Array, n_across: int, rounding: float) -> bool:
    """Whether distant sites differ no more than nearby ones. The first steps are across.

    Means, in each direction, see a small class or stripes; medians see many narrow regions.
    `rounding` is the squared disparity that whole-number features may add.
    """
    nearby = np.square(steps).sum(1) + rounding
    distant = np.square(centred - np.roll(centred, 1, 0)).sum(1)  # the sample is in random order
    spread = 2 * np.square(centred).sum(1).mean()
    for part in np.split(nearby, [n_across]):
        if len(part) and spread > part.mean() * _by_chance(len(part)):
            return False
    return bool(np.median(distant) <= np.median(nearby) * _by_chance(len(nearby) / MEDIAN_COST))


def _by_chance(pairs: float) -> float:
    """The ratio of squared disparities that noise very seldom reaches with so many pairs."""
    return ONE_TEXTURE * np.exp(CHANCE / np.sqrt(pairs))


def _axes(centred: Array, steps: Array) -> Array:
    """Directions (d, d) of unit noise, first those along which the image varies most."""
    within = metric.within_covariance(steps, RIDGE, SHRINK * steps.shape[1])
    return metric.discriminants(within, centred.T @ centred)[0].T
