"""Learn the classes at each level from the strokes, and then how far to believe each level."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from gpuseg.base.arrays import Array
from gpuseg.base.operands.mean_field import NAT
from gpuseg.base.operands.scores import MAX_SCORE, Mixtures
from gpuseg.methods import k_means
from gpuseg.methods.base import Request
from gpuseg.methods.hints import classifier, features, levels, mixtures, weights
from gpuseg.methods.hints.classifier import HintsClassifier, Texture
from gpuseg.methods.hints.levels import LevelCosts, PixelLevel, TextureLevel
from gpuseg.methods.hints.sample import UNLABELLED, Described, SamplePart, SamplePoints
from gpuseg.methods.scale import USUAL_CELL

# A class's cost falls with this power of its share. With 1, the largest would swallow the rest.
PRIOR_POWER, LEAST_SHARE = 0.55, 0.005
# Unlabelled points are adopted by the class that the levels and the nearest strokes agree on.
NEARNESS = 0.8  # nats for each e-fold of the distance from a class's strokes
NEAR, FAR = 0.5, 32  # in cells: distances count between these
ANCHORS = 32  # points of each class that distances are measured from
MIN_ADOPTED = 10  # with this many points, they count half


class Caution(NamedTuple):
    """The settings that depend on how much of the classes the strokes show."""

    folds: float  # of the cross-validation
    stiffness: float  # of the pull towards the levels' usual weights
    gap: float  # between two looks of a class, in deviations within them
    adopted: float  # the weight of a class's adopted points, against that of its strokes


SCANT, AMPLE = Caution(3, 0.2, 5, 1), Caution(7, 0.04, 3, 0.3)
SCANT_CELLS, AMPLE_CELLS = 30, 150  # that the strokes of the median class touch


def fit(
    parts: Iterable[SamplePart], mixing: Array, scale: int, request: Request
) -> HintsClassifier:
    """Fit to the parts of a sample, in which every class has a labelled point."""
    backend, cell = request.backend, features.cell_side(scale)
    described = [
        Described.of(p, mixing, scale, request.seed, backend) for p in parts if len(p.points.pixels)
    ]
    points = SamplePoints.joined([part.points for part in described])
    caution = _caution(points, max(cell, USUAL_CELL))
    pixels = PixelLevel(described, points.classes, scale, caution.gap, backend)
    textures = [
        TextureLevel(described, points.classes, index, site, caution.gap, backend)
        for index, site in enumerate((cell // 2, cell) if scale > 1 else ())
    ]
    every, unlabelled = [pixels, *textures], points.classes == UNLABELLED
    trust = _cross_validated(every, points, caution)

    moments = [level.moments(np.ones(len(level.labelled))) for level in every]
    classes = [level.classes(own) for level, own in zip(every, moments, strict=True)]
    costs = np.tensordot(trust, _verdicts(every, classes, unlabelled), 1)
    priors = _priors(costs, points.weights[unlabelled])
    if textures:
        beliefs = weights.softmin(costs + priors[:, None] / PRIOR_POWER + _remoteness(points, cell))
        classes[1:] = [
            level.classes(own + caution.adopted * _adopted(level, own, beliefs, unlabelled))
            for level, own in zip(textures, moments[1:], strict=True)
        ]

    gains = trust[1:].reshape(-1, 2) * NAT / classifier.SURPRISE_NAT * 2**classifier.WEIGHT_SHIFT
    gains = np.rint(gains).clip(0, classifier.MAX_WEIGHT).astype(np.int32)
    priors = np.rint(NAT * (priors - priors.min())).astype(np.int16)
    limit = round(NAT * levels.COLOUR_LIMIT * float(trust[0])) if textures else MAX_SCORE
    return HintsClassifier(
        mixing,
        scale,
        priors,
        tuple(map(Texture, (level.projection for level in textures), classes[1:], gains)),
        pixels.noise,
        pixels.classes(moments[0], float(trust[0])),
        min(MAX_SCORE, limit),
    )


def _caution(points: SamplePoints, cell: int) -> Caution:
    touched = np.column_stack([points.classes, points.places])[points.classes != UNLABELLED]
    cells = np.unique(touched.astype(np.int64) // [1, cell, cell], axis=0)
    median = np.median(np.bincount(cells[:, 0]))
    share = np.interp(np.log(median), np.log([SCANT_CELLS, AMPLE_CELLS]), (0, 1))
    return Caution(*np.add(SCANT, share * np.subtract(AMPLE, SCANT)).tolist())


def _verdicts(every: list[LevelCosts], classes: list[Mixtures], chosen: Array) -> Array:
    pairs = zip(every, classes, strict=True)
    return np.concatenate([level.verdicts(fitted, chosen) for level, fitted in pairs])


def _cross_validated(every: list[LevelCosts], points: SamplePoints, caution: Caution) -> Array:
    """The weights (V,) of the levels' verdicts that best predict strokes left out of a fit."""
    usual = np.array([weight for level in every for weight in level.recipe.weights])
    folds, labelled = _folds(points, round(caution.folds)), points.classes != UNLABELLED
    verdicts, truth = [], []
    for fold in np.unique(folds[folds >= 0]):
        held = folds == fold
        classes = [level.classes(level.moments(1.0 * ~held[labelled])) for level in every]
        verdicts.append(_verdicts(every, classes, held))
        truth.append(points.classes[held])
    return (
        weights.fit(np.concatenate(verdicts, 2), np.hstack(truth), usual, caution.stiffness)
        if truth
        else usual
    )


def _folds(points: SamplePoints, count: int) -> Array:
    """Cut each class's points into groups that lie apart. A lone point, like the rest, gets -1."""
    folds = np.full(len(points.classes), -1)
    for k in range(points.classes.max() + 1):
        places = points.places[points.classes == k]
        if len(places) > 1:
            centres = places[spread_out(places, count)]
            folds[points.classes == k] = (cdist(places, centres).argmin(1) + k) % count
    return folds


def spread_out(places: Array, count: int) -> list[int]:
    """Up to `count` distinct ones of the places (n, 2), each the furthest from those before it."""
    rows, columns = places.T.astype(float)
    chosen, gaps = [0], np.full(len(places), np.inf)
    while len(chosen) < min(count, len(places)):
        last = chosen[-1]
        np.minimum(
            gaps, np.square(rows - rows[last]) + np.square(columns - columns[last]), out=gaps
        )
        chosen.append(int(gaps.argmax()))
    return chosen


def _priors(costs: Array, areas: Array) -> Array:
    """Each class's cost in nats from its share of the images."""
    return -PRIOR_POWER * np.log(weights.softmin(costs) @ areas / areas.sum() + LEAST_SHARE)


def _remoteness(points: SamplePoints, cell: int) -> Array:
    """The cost (K, n) of each unlabelled point's distance from each class's strokes."""
    others, distances = points.places[points.classes == UNLABELLED], []
    for k in range(points.classes.max() + 1):
        own = points.places[points.classes == k]
        distances.append(cdist(own[:: 1 + len(own) // ANCHORS], others, "sqeuclidean").min(0))
    return NEARNESS * np.log(np.minimum(np.sqrt(distances) / cell + NEAR, FAR))


def _adopted(level: LevelCosts, moments: Array, beliefs: Array, unlabelled: Array) -> Array:
    """The unlabelled points' moments, each in the nearest component of its likeliest class."""
    values, owners = level.values[unlabelled], level.looks.owners
    classes, sure = beliefs.argmax(0), beliefs.max(0)
    sizes = moments[:, -1, -1]
    distances = k_means.relative_distances(values, moments[:, -1, :-1] / sizes[:, None])
    members = np.where(classes[:, None] == owners, distances, np.inf).argmin(1)
    rates = sizes / (np.bincount(members, sure, len(owners)) + MIN_ADOPTED)
    return mixtures.moments_of(values, members, sure * rates[members], len(owners))
