"""Find the mix of planes in which a small part of a scene is cluttered, if there is one."""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.pixels import TOP_COLOUR, TOP_PEAK
from gpuseg.methods import metric, planes
from gpuseg.methods.hybrid.clutter import Clutter, density
from gpuseg.methods.hybrid.pixel_classes import full_range
from gpuseg.methods.hybrid.scene import Scene

MIN_BANDS = 4  # in fewer, no mix shows roofs but not trees, and clutter scores worse than none
PIXELS = 1 << 14  # that the mix is learned from
OUTLIERS = 0.98  # the quantile of cross differences that spots are above
RIDGE = 0.01  # of their total variance, for each plane
CAP = 4  # mean peaks that one peak counts for at most
USUAL, RAMP = 0.75, (1.35, 2.4)  # the axis rises between these multiples of that quantile
HEIGHT = 2  # of the ramp, in deviations of the colours
SHARES = 0.005, 0.1  # of the pixels have to be half way up: more are a texture, not clutter


def find(scene: Scene, places: Array, deviation: float) -> tuple[Array, Clutter] | None:
    """The mix (1, P) and its clutter, judged at `places`, for colours of that `deviation`."""
    if scene.sampler.bands < MIN_BANDS:
        return None
    backend, filled = scene.backend, scene.pyramid.at(1)
    mix = _spottiest(scene, places[:: 1 + len(places) // PIXELS])
    plane = planes.mix(filled, mix, backend)[0]
    mean = scene.read(backend.pixels.peaks(plane, 1)[None], places).mean()
    gain = round(np.clip(TOP_PEAK / max(1, CAP * mean), 1, TOP_PEAK))
    found = scene.read(planes.grown(density(plane, gain, backend)[None], 2), places)
    low, high = np.multiply(RAMP, np.quantile(found, USUAL) + 1)
    if not SHARES[0] < np.mean(found > (low + high) / 2) < SHARES[1]:
        return None
    ramp = np.interp(np.arange(TOP_PEAK + 1), (low, high), (0, min(HEIGHT * deviation, TOP_COLOUR)))
    return mix, Clutter(gain, ramp.astype(np.int16))


def _spottiest(scene: Scene, places: Array) -> Array:
    """The mix whose variance in cross differences is most due to a few outliers."""
    below, right = scene.moved(places, 1)
    corners = np.stack([places, below, right, scene.moved(below, 1)[1]])
    cross = np.tensordot([1, -1, -1, 1], scene.read(scene.pyramid.at(1), corners), 1)
    usual = metric.within_covariance(cross, RIDGE * np.square(cross).mean(0).sum() + 1e-3)
    sizes = (cross @ np.linalg.inv(usual) * cross).sum(1)
    spots = cross[sizes >= np.quantile(sizes, OUTLIERS)]
    return full_range(metric.discriminants(usual, spots.T @ spots)[0][:1])
