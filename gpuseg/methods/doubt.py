"""How doubtful a label of textures is: cues from the sites round it, weighed as log odds of error.

Most wrong pixels lie on a border, or in a whole region that was joined to another class or split
from its own. Such a region shows only from afar, so the cues reach well beyond the labels' halo.
"""

from collections.abc import Iterator
from functools import cache
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import MAX_FEATURE, Gaussians
from gpuseg.base.operands.linear import FULL_WEIGHT
from gpuseg.base.operands.mean_field import CERTAIN
from gpuseg.base.operands.scores import MAX_SCORE
from gpuseg.methods import confidence, planes
from gpuseg.methods.confidence import SURE

ONE = MAX_SCORE + 1  # of a cue, which lies below this
NAT, EVEN = 64, 10 * 64  # steps of a score to a nat, and the score at even odds
NEAR, LOCAL, WIDE, FAR = 1, 2, 4, 8  # the sigmas of the neighbourhoods, in scales
WIDEST_SCALE = 16  # larger scales see no further than this one, so that the halo stays bounded
SUPPORT, TAP_SUM = 2, 512  # the sigmas at which taps end, and about what they add up to
LEAST_DRIFT, DRIFT_RANGE = 0.02, 8  # in squared deviations a feature, and in nats of that
LEAST_AREA, AREA_RANGE = 0.002, 4  # as a share of the images, and in nats of that

Cue = TypeVar("Cue")


class Cues(NamedTuple, Generic[Cue]):
    """Weights, or planes (h, w) below ONE that hold if a site has one class's label."""

    mixed: Cue  # the share of other labels at the site
    bordering: Cue  # the same near it
    outnumbered: Cue  # the same far round it
    disowned: Cue  # the belief in other classes, on the sites with its label widely round it
    spilled: Cue  # the belief in its class far round it, on sites with other labels
    ragged: Cue  # how much border of any label there is far round it
    drift: Cue  # how far the mean of the nearby sites with its label is from the class's centre
    wide_drift: Cue  # the mean of that, on the sites with its label far round it
    small: Cue  # how little of the fitted images its class covered, against an equal share


class Odds(NamedTuple):
    """The log odds that a label is wrong. `benchmarks.confidence_weights` fits them."""

    bias: float
    weights: Cues[float]


class Sites(NamedTuple):
    """What a method knows of a tile's sites, on the backend."""

    features: Array  # (d, h, w) int16
    classes: Gaussians
    beliefs: Array  # (K, h, w) int16 in 0..CERTAIN
    alike: Array  # (h, w) int16 in 0..SURE: the likeness to any class
    areas: tuple[float, ...]  # that the classes had in the fit; none if that is not known
    scale: int  # in pixels, which a site's side is at most


def reach(scale: int) -> int:
    """How many pixels away a label, or a site's features, can bear on a pixel's sureness."""
    return SUPPORT * (LOCAL + FAR) * min(scale, WIDEST_SCALE) + 4 * scale


def sureness(
    sites: Sites, labels: Array, valid: Array | None, odds: Odds, backend: Backend
) -> Array:
    """1 less the root of the chance of error, up to the likeness: (H, W) uint8 in 0..SURE.

    The root keeps small chances apart. Labels count from 0, and one with no class gets 0.
    """
    scores = backend.xp.empty(sites.beliefs.shape, np.int16)
    gains = [round(NAT * weight) for weight in odds.weights]
    for k, found in enumerate(cues(sites, labels, valid, backend)):
        total = sum(cue.astype(np.int32) * gain for cue, gain in zip(found, gains, strict=True))
        scores[k] = backend.xp.clip(total // ONE + round(EVEN + NAT * odds.bias), 0, MAX_SCORE)
    modelled = labels < len(scores)
    own = at_pixels(scores, labels * modelled, backend)
    alike = planes.grown(sites.alike.astype(np.uint8), len(labels) // len(sites.alike))
    return backend.xp.minimum(backend.upload(_sureness()).take(own), alike) * modelled


def cues(
    sites: Sites, labels: Array, valid: Array | None, backend: Backend
) -> Iterator[Cues[Array]]:
    """The cues at every site, for one class after another."""
    xp, site, count = backend.xp, labels.shape[1] // sites.alike.shape[1], len(sites.beliefs)
    known = None if valid is None else backend.holes.shares(valid, site)
    room = FULL_WEIGHT if known is None else known

    def mean(values: Array, width: int, weights: Array | None = known) -> Array:
        radius = -(-SUPPORT * width * min(sites.scale, WIDEST_SCALE) // site)
        stack = values.reshape(-1, *values.shape[-2:]).astype(np.int16, copy=False)
        return backend.linear.blur(stack, _bell(radius), weights).reshape(values.shape)

    def others(share: Array) -> Array:
        return (room - share).astype(np.int32) * MAX_SCORE // xp.maximum(room, 1)

    members = (labels == k if valid is None else (labels == k) & valid for k in range(count))
    shares = [backend.holes.shares(pixels, site) for pixels in members]
    near = [mean(others(share), NEAR) for share in shares]
    borders = sum(one.astype(np.int32) * (MAX_SCORE - one) for one in near) // ONE
    ragged, raised = mean(xp.minimum(borders, MAX_SCORE), FAR), sites.features + MAX_FEATURE
    for k, small in enumerate(_smallness(sites.areas, count).tolist()):
        share, mixed, belief = shares[k], others(shares[k]), sites.beliefs[k]
        centred = mean(raised, LOCAL, share) - MAX_FEATURE
        drift = backend.gaussians.class_costs(centred, _drifts(sites.classes, k))[0]
        yield Cues(
            mixed=mixed,
            bordering=near[k],
            outnumbered=mean(mixed, FAR),
            disowned=mean((CERTAIN - belief) * (ONE // CERTAIN), WIDE, share),
            spilled=mean(mixed * belief // CERTAIN, FAR),
            ragged=ragged,
            drift=drift,
            wide_drift=mean(drift, FAR, share),
            small=xp.full(share.shape, small, np.int16),
        )


def at_pixels(values: Array, labels: Array, backend: Backend) -> Array:
    """Each pixel's value (H, W) int16 in the sites' plane (K, h, w) of its label."""
    if values.shape[1:] == labels.shape:
        return backend.xp.take_along_axis(values, labels[None], 0)[0]
    return backend.scores.of_labels(values, labels)


def _smallness(areas: tuple[float, ...], count: int) -> Array:
    known = np.array(areas[:count] or [1] * count) + LEAST_AREA
    nats = np.log(known.mean() / known)
    return np.rint(ONE * (0.5 + nats / AREA_RANGE)).clip(0, MAX_SCORE).astype(np.int16)


def _drifts(classes: Gaussians, k: int) -> Gaussians:
    """One class, whose cost is the logarithm of the distance from its centre."""
    own = classes.take(np.array([k]))
    return own._replace(offset=0 * own.offset, table=_logarithms(own.centre.shape[1]))


@cache
def _logarithms(dimensions: int) -> Array:
    nats = np.log1p(confidence.table_squares() / dimensions / LEAST_DRIFT)
    return np.rint(ONE * nats / DRIFT_RANGE).clip(0, MAX_SCORE).astype(np.int16)


@cache
def _bell(radius: int) -> Array:
    bell = np.exp(-0.5 * np.linspace(-SUPPORT, SUPPORT, 2 * radius + 1) ** 2)
    return np.ceil(TAP_SUM * bell / bell.sum()).astype(np.int32)


@cache
def _sureness() -> Array:
    chance = 1 / (1 + np.exp((EVEN - np.arange(ONE)) / NAT))
    return np.rint(SURE * (1 - np.sqrt(chance))).astype(np.uint8)
