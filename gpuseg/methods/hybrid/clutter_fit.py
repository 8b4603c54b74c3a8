"""Find the band in which a small part of a scene is cluttered, if there is one."""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.linear import MAX_PLANES
from gpuseg.base.operands.pixels import TOP_COLOUR, TOP_PEAK
from gpuseg.base.sampling import quantile
from gpuseg.methods import planes
from gpuseg.methods.hybrid.clutter import Clutter, density
from gpuseg.methods.hybrid.pixel_classes import full_range
from gpuseg.methods.hybrid.scene import Scene

MIN_BANDS = 4  # grey and RGB images are left to their colours and textures
CAP = 5  # mean peaks that one peak counts for at most
USUAL, THICK = 0.75, 1.8  # clutter is so many times denser than this quantile
SHARES = 0.01, 0.1  # of the pixels have to be cluttered: more are a texture
HEIGHT = 2  # of the axis, in deviations of the colours


def find(scene: Scene, places: Array, deviation: float) -> tuple[Array, Clutter] | None:
    """A band, as a mix (1, P) of planes, and its clutter. Shares are of the pixels at `places`."""
    backend, count, (_, width) = scene.backend, scene.sampler.bands, scene.valid.shape
    if count < MIN_BANDS:
        return None
    bands = np.linalg.pinv(scene.mixing)[:: -(-count // MAX_PLANES)]
    mixes = np.vstack([full_range(band[None]) for band in bands])
    sites = places // (2 * width) * (width // 2) + places % width // 2
    height, best, most = round(min(HEIGHT * deviation, TOP_COLOUR)), None, SHARES[0]
    for mix, plane in zip(mixes, planes.mix(scene.pyramid.at(1), mixes, backend), strict=True):
        mean = scene.read(backend.pixels.peaks(plane, 1)[None], places).mean()
        gain = round(np.clip(TOP_PEAK / max(1, CAP * mean), 1, TOP_PEAK))
        found = scene.read(density(plane, gain, backend)[None], sites)
        threshold = min(round(THICK * (quantile(found, USUAL) + 1)), TOP_PEAK)
        if most < (share := float(np.mean(found > threshold))) < SHARES[1]:
            best, most = (mix[None], Clutter(gain, threshold, height)), share
    return best
