"""The pixels that pixel classes are learned from, with a metric and denoising that suit them."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.limits import MAX_CLASSES
from gpuseg.base.operands.pixels import MAX_COLOURS, Centres, Pass
from gpuseg.methods import metric, planes
from gpuseg.methods.hybrid import clutter_fit
from gpuseg.methods.hybrid.clutter import Clutter
from gpuseg.methods.hybrid.pixel_classes import PixelClasses, axes_of, denoised, full_range
from gpuseg.methods.hybrid.scene import Scene

LAG = 4  # pixels this far apart mostly share a class, and little of their noise
CANDIDATES, POINTS = 1 << 16, 12000  # pixels that are looked at, and those drawn from them
BINS = (64, 64, 32, 16, 9)  # along each of 1 to 5 axes, by which rare colours are drawn more often
WHITENING = 0.75  # how far colours are scaled by their steps at LAG: fully would overrate noise
MIN_VARIANCE = 1e-3  # no mix of planes is taken to vary less than this share of the most
# Each denoising pass's step, and the white noise that calls for it, in deviations of the colours.
# Those under LAG sharpen. The others cost thin things, such as roads.
STEPS = {1: -np.inf, 2: -np.inf, 4: 0.12, 8: 0.33}
NOISE, CONTRAST = 1.5, 3  # a pass's thresholds, in median distances between pixels 2 apart
CHANCE = 4.5  # standard errors that the correlation of neighbours in white noise stays under


class PixelSample(NamedTuple):
    """Host arrays. A pixel stands in for a neighbour of its own that is not valid."""

    colours: Array  # as `PixelClasses` has them
    passes: tuple[Pass, ...]
    clutter: Clutter | None
    points: Array  # (n, D) float32, denoised
    weights: Array  # (n,): the share of the image that each point stands for
    positions: Array  # (2, n): down and across the sample, from -1 to 1
    neighbours: Array  # (2, n, D): below each point, and to its right
    further: Array  # the same at LAG
    white_noise: bool  # whether neighbours are no more alike than any two pixels

    def classes(self, centres: Centres) -> PixelClasses:
        return PixelClasses(self.colours, self.passes, centres, self.clutter)


def draw(scene: Scene) -> PixelSample:
    """Learn the metric and the noise, denoise the sample, and draw points from it."""
    backend, rng = scene.backend, np.random.default_rng(scene.seed)
    places, filled = scene.places(CANDIDATES, rng), scene.pyramid.at(1)
    some = rng.choice(places, POINTS)
    mixes = _metric(scene.read(filled, some), scene.read(filled, scene.moved(some, LAG)))
    axes, beside = planes.mix(filled, mixes, backend), scene.moved(places, 1)
    raw, clutter = scene.read(axes, places), None
    passes = _passes([_distances(scene, axes, some, lag) for lag in (1, 2)], raw)
    noise = bool(passes) and _uncorrelated(raw, scene.read(axes, beside), beside != places)
    if passes and (found := clutter_fit.find(scene, places, np.sqrt(raw.var(0).sum()))):
        mixes, clutter = np.vstack([mixes, found[0]]), found[1]
        axes = axes_of(filled, mixes, clutter, backend)
    smooth = denoised(axes, passes, backend)

    seen = scene.read(smooth, places)
    drawn, weights = _rare_ones_oftener(seen, rng)
    near, far = (scene.read(smooth, scene.moved(places[drawn], lag)) for lag in (1, LAG))
    shape = scene.valid.shape
    positions = 2 * np.divide(np.divmod(places[drawn], shape[1]), np.reshape(shape, (2, 1))) - 1
    return PixelSample(mixes, passes, clutter, seen[drawn], weights, positions, near, far, noise)


def _distances(scene: Scene, colours: Array, places: Array, lag: int) -> Array:
    """Between the colours at `places` and those of the valid pixels `lag` further on."""
    moved = scene.moved(places, lag)
    own, *others = scene.read(colours, np.vstack([places, moved]))
    return np.abs(others - own).sum(2)[moved != places]


def _metric(values: Array, nearby: Array) -> Array:
    steps = (nearby - values).reshape(-1, values.shape[1])
    variances, directions = np.linalg.eigh(metric.within_covariance(steps, 1))
    variances += MIN_VARIANCE * variances.max()
    within = directions * variances**WHITENING @ directions.T
    spread = np.atleast_2d(np.cov(values.T, bias=True))
    return full_range(metric.discriminants(within, spread)[0][:MAX_COLOURS])


def _passes(distances: list[Array], colours: Array) -> tuple[Pass, ...]:
    """From the distances at lags 1 and 2. A drawing of a few exact colours needs no pass."""
    near, far = (one if len(one) else np.zeros(1) for one in distances)
    typical = float(np.median(far))
    if (
        not typical
        and len(np.unique(colours @ 4096.0 ** np.arange(colours.shape[1]))) <= MAX_CLASSES
    ):
        return ()
    white = (2 * near.mean() - far.mean()) / (colours.std(0).sum() + 1e-6)  # as if at lag 0
    thresholds = round(NOISE * typical), round(CONTRAST * typical)
    return tuple(Pass(step, *thresholds, step < LAG) for step in STEPS if white > STEPS[step])


def _rare_ones_oftener(colours: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw POINTS of the colours (n, D), and return their indices and weights."""
    count, low = BINS[colours.shape[1] - 1], colours.min(0)
    bins = ((colours - low) * (count / (np.ptp(colours, axis=0).max() + 1))).astype(np.intp)
    keys = (bins @ count ** np.arange(colours.shape[1])).astype(np.uint16)
    order = np.argsort(keys, kind="stable")  # so that every bin gets its share of the draws
    chances = np.bincount(keys).take(keys.take(order)) ** -0.5
    ends = np.cumsum(chances)
    drawn = np.searchsorted(ends, (np.arange(POINTS) + rng.random(POINTS)) * ends[-1] / POINTS)
    weights = 1 / chances.take(drawn, mode="clip")
    return order.take(drawn, mode="clip"), weights / weights.sum()


def _uncorrelated(colours: Array, beside: Array, paired: Array) -> bool:
    mean, spread = colours.mean(0), colours.var(0) + 1e-6
    products = np.einsum(
        "anj,nj->j", (beside - mean) * paired[..., None], colours - mean, dtype=float
    )
    return bool((products < CHANCE * spread * np.sqrt(paired.sum() + 1)).all())
