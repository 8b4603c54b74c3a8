"""The pixels that pixel classes are learned from, with a metric and denoising that suit them."""

from typing import NamedTuple

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.limits import MAX_CLASSES
from gpuseg.base.operands.pixels import MAX_COLOURS, Pass
from gpuseg.methods import metric, planes
from gpuseg.methods.hybrid.pixel_classes import MAX_GAIN, denoised
from gpuseg.methods.hybrid.scene import Scene

LAG = 4  # pixels this far apart mostly share a class, and little of their noise
CANDIDATES, POINTS = 1 << 16, 6000  # pixels that are looked at, and those drawn from them
BINS = (64, 64, 32, 16)  # along each of 1 to 4 axes, by which rare colours are drawn more often
WHITENING = 0.75  # how far colours are scaled by their steps at LAG: fully would overrate noise
MIN_VARIANCE = 1e-3  # no mix of planes is taken to vary less than this share of the most
STEPS = (1, 2, 4)  # of the denoising passes; those under LAG sharpen
NOISE, CONTRAST = 1.5, 3  # a pass's thresholds, in median distances between pixels 2 apart
CHANCE = 4.5  # standard errors that the correlation of neighbours in white noise stays under


class PixelSample(NamedTuple):
    """Host arrays. A pixel stands in for a neighbour of its own that is not valid."""

    colours: Array  # as `PixelClasses` has them
    passes: tuple[Pass, ...]
    points: Array  # (n, D) float32, denoised
    weights: Array  # (n,): the share of the image that each point stands for
    neighbours: Array  # (2, n, D): below each point, and to its right
    further: Array  # the same at LAG
    white_noise: bool  # whether neighbours are no more alike than any two pixels


def draw(scene: Scene) -> PixelSample:
    """Learn the metric and the noise, denoise the sample, and draw points from it."""
    backend, rng = scene.backend, np.random.default_rng(scene.seed)
    places, filled = scene.places(CANDIDATES, rng), scene.pyramid.at(1)
    some = rng.choice(places, POINTS)
    mixes = _metric(read(filled, some, backend), read(filled, scene.moved(some, LAG), backend))
    colours = planes.mix(filled, mixes, backend)
    raw, near = read(colours, places, backend), scene.moved(some, 2)
    distances = np.abs(read(colours, near, backend) - read(colours, some, backend)).sum(2)
    passes = _passes(distances[near != some], raw)
    smooth = denoised(colours, passes, backend)

    seen = read(smooth, places, backend)
    drawn, weights = _rare_ones_oftener(seen, rng)
    around = (read(smooth, scene.moved(places[drawn], lag), backend) for lag in (1, LAG))
    beside = scene.moved(places, 1)
    noise = bool(passes) and _uncorrelated(raw, read(colours, beside, backend), beside != places)
    return PixelSample(mixes, passes, seen[drawn], weights, next(around), next(around), noise)


def read(source: Array, places: Array, backend: Backend) -> Array:
    """The values (..., P) float32 of planes on the backend at flat `places`, in host memory."""
    values = source.reshape(len(source), -1).take(backend.upload(places.ravel()), 1)
    return backend.download(values).T.reshape(*places.shape, len(source)).astype(np.float32)


def _metric(values: Array, nearby: Array) -> Array:
    steps = (nearby - values).reshape(-1, values.shape[1])
    variances, directions = np.linalg.eigh(metric.within_covariance(steps, 1))
    variances += MIN_VARIANCE * variances.max()
    within = directions * variances**WHITENING @ directions.T
    axes = metric.discriminants(within, np.atleast_2d(np.cov(values.T, bias=True)))[0][:MAX_COLOURS]
    return (axes * MAX_GAIN / np.abs(axes).sum(1).max()).astype(np.int32)


def _passes(distances: Array, colours: Array) -> tuple[Pass, ...]:
    """A drawing of a few exact colours needs none, and one with smoothed edges only sharpening."""
    typical = float(np.median(distances)) if len(distances) else 0
    if (
        not typical
        and len(np.unique(colours @ 4096.0 ** np.arange(colours.shape[1]))) <= MAX_CLASSES
    ):
        return ()
    thresholds = round(NOISE * typical), round(CONTRAST * typical)
    return tuple(Pass(step, *thresholds, step < LAG) for step in STEPS if typical or step < LAG)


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
