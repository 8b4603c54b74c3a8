"""How sure the hybrid is of each pixel's class. Labels count from 0 here."""

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.claims import Claims
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.base.operands.linear import MIX_SHIFT
from gpuseg.methods import confidence, doubt
from gpuseg.methods.base import Tile
from gpuseg.methods.confidence import SURE
from gpuseg.methods.hybrid import features
from gpuseg.methods.hybrid.pixel_classes import PixelClasses
from gpuseg.methods.hybrid.texture_classes import TextureClasses

GAIN = 3  # of the cells' costs, which are tempered for smoothing
CLAIMED = 80  # the least confidence in a pixel that has the flat colour of its class
TAPS = np.array([1, 2, 1], np.int32)  # reach as far as the removal of specks
RIVAL_GAPS = 1.5  # a rival counts as no further from a pixel than this times from its centre
LONE_GAP = 0.25  # of the colours' range: how far a class with no rival is taken to be from one
ODDS = doubt.Odds(-11.7, doubt.Cues(4.1, 0.9, -2.6, 5.4, 23.5, 15.8, 5.5, 14.6, 3.3))


def of_textures(
    fitted: TextureClasses,
    tile: Tile,
    mixing: Array,
    labels: Array,
    backend: Backend,
    areas: tuple[float, ...] = (),
) -> Array:
    """The sureness of a pixel's label, by the cells round it."""
    pyramid = features.Pyramid(tile, mixing, fitted.cell, fitted.octaves, backend)
    cells = features.cell_features(pyramid, fitted.projection)
    costs = backend.gaussians.class_costs(cells, fitted.classes)
    # The projection leaves out colours that did not vary in the fit, but the last stage has them.
    alike = backend.xp.minimum(
        confidence.likeness(cells, fitted.classes, backend),
        confidence.likeness(pyramid.at(fitted.cell), fitted.stages[-1].classes, backend),
    )
    believed = confidence.beliefs(costs, backend, GAIN)
    sites = doubt.Sites(cells, fitted.classes, believed, alike, areas, fitted.cell)
    sure = doubt.sureness(sites, labels, tile.valid, ODDS, backend)
    for claims in (fitted.claims, fitted.flat_claims):
        claimed = _claimed(pyramid.at(1), labels, claims, backend)
        backend.xp.maximum(sure, claimed * np.uint8(CLAIMED), out=sure)
    return sure


def _claimed(colours: Array, labels: Array, claims: Claims, backend: Backend) -> Array:
    """Which pixels have a colour by which their class may claim them."""
    claimed = backend.xp.zeros(labels.shape, bool)
    for k in np.flatnonzero(claims.allowed.any(0)).tolist():
        inside = labels == k
        for plane, low, high in zip(colours, claims.low[k], claims.high[k], strict=True):
            inside &= (plane >= low) & (plane <= high)
        claimed |= inside
    return claimed


def of_pixels(
    fitted: PixelClasses, tile: Tile, mixing: Array, labels: Array, backend: Backend
) -> Array:
    """1 less the ratio of a pixel's squared distances from its own class and from the next.

    That is 0 halfway between two classes, and again far from all.
    """
    xp, (centres, classes) = backend.xp, fitted.centres
    colours = fitted.described(tile, mixing, backend)
    if fitted.passes:  # which sharpen the mixed pixels that are most in doubt
        colours = backend.linear.blur(colours, TAPS, None)
    gaps = np.square(centres[:, None].astype(int) - centres).sum(2)
    span = TOP_LEVEL * int(np.abs(fitted.colours).sum(1).max()) >> MIX_SHIFT
    gaps = np.where(classes[:, None] != classes, gaps, np.inf).min(1)
    gaps = np.where(np.isfinite(gaps), gaps, (LONE_GAP * span) ** 2)
    furthest = np.int32(np.iinfo(np.int32).max)
    own, rival = (xp.full(labels.shape, furthest, np.int32) for _ in range(2))
    reach = xp.zeros(labels.shape, np.int32)
    for centre, k, gap in zip(centres.astype(np.int32), classes, gaps, strict=True):
        distance = sum((plane - at) ** 2 for plane, at in zip(colours, centre, strict=True))
        nearer = (labels == k) & (distance < own)
        own, reach = (
            xp.where(nearer, distance, own),
            xp.where(nearer, int(RIVAL_GAPS**2 * gap), reach),
        )
        rival = xp.where(labels == k, rival, xp.minimum(rival, distance))
    rival = xp.minimum(rival, reach).clip(1, None).astype(np.int64)
    return (SURE * (rival - own).clip(0, None) // rival).astype(np.uint8)
