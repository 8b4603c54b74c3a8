"""Where to stop in a sequence of merges of texture classes."""

from typing import NamedTuple, Self

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.methods.hybrid.calibration import Table, weigh, weights
from gpuseg.methods.hybrid.merges import AMPLE_CELLS, FULL_SAMPLE, PairCues

STRONGEST = 3  # merges that show how far apart an image's classes are
CEILING = 10  # on their evidence: glaring classes do not make plain ones doubtful
NOISY = -0.2  # a lower `fine_growth` is a texture of noise, and no sign of nature
FEW_CELLS = 600  # the calibration has too few smaller samples to learn from
UNASKED = 3.5  # log odds of several textures, where the image's own cues spoke for textures
DETAIL = 4  # steps of evidence to one of the `detail` setting
KINDS = STEADY, DRIFTING = "steady", "drifting"  # of textures: as in a mosaic, or as in nature


class History(NamedTuple):
    """One merge of each step, and what else bears on them. Several images' may be stacked."""

    cues: Array  # (n, d): `PairCues`, or NaN for no merge
    counts: Array  # (n,): the classes before each
    cells: int
    sampled: bool  # whether they lie in patches, which cut regions short
    grey: bool
    fine_growth: float  # as in `LevelCues`, like the next
    persistence: float
    asked: bool  # whether a scale was given


class ThresholdCues(NamedTuple):
    """What the evidence needed to keep two classes apart depends on."""

    constant: float
    strongest: Array  # the mean evidence of the STRONGEST merges
    sharpness: Array  # and their mean sharpness
    # Two textures have one glaring merge, and room for each to vary:
    lead: Array  # the strongest less that mean, times the root of this merge's share
    classes: Array  # the log of their number before the merge
    surplus: Array  # the log of the cells, beyond FULL_SAMPLE: they make chance classes look real
    sampled: bool
    grey: bool


class SeveralCues(NamedTuple):
    """Whether an image has several textures at all."""

    constant: float
    evidence: float  # of the strongest merge, whose own cues are the next two
    distance: Array
    sharpness: Array
    cells: float  # the log of their number, from FEW_CELLS to AMPLE_CELLS
    persistence: float

    @classmethod
    def of(cls, history: History, order: Array) -> Self:
        best = history.cues[(history.cues @ order).argmax()]
        pair, cells = PairCues(*best), np.log(np.clip(history.cells, FEW_CELLS, AMPLE_CELLS))
        strongest = best @ order, pair.distance, pair.sharpness
        return cls(1, *strongest, cells, history.persistence)


class DriftCues(NamedTuple):
    """Whether textures change from place to place, as in nature, or are steady, as in a mosaic."""

    constant: float
    evidence: float  # the mean of the STRONGEST merges, as are the next four
    contrast: Array
    shape: Array
    drift: Array
    sharpness: Array
    fine_growth: float
    grey: float

    @classmethod
    def of(cls, history: History, order: Array) -> Self:
        mean = history.cues[np.argsort(history.cues @ order)[-STRONGEST:]].mean(0)
        pair = PairCues(*mean)
        strongest = mean @ order, pair.contrast, pair.shape, pair.drift, pair.sharpness
        return cls(1, *strongest, max(history.fine_growth, NOISY), history.grey)


def several(history: History, level: str, table: Table) -> float:
    """The log odds of more than one texture, from merges in the steady order."""
    return _judged(SeveralCues, "several", history, level, table) + UNASKED * (not history.asked)


def drifts(history: History, level: str, table: Table) -> bool:
    """Whether textures drift, from merges in the steady order."""
    return _judged(DriftCues, "drift", history, level, table) > 0


def _judged(
    cues: type[SeveralCues | DriftCues], decision: str, history: History, level: str, table: Table
) -> float:
    if not len(history.counts):
        return -np.inf
    order = weights(table, f"{level} {STEADY} order", PairCues)
    return weigh(table, f"{level} {decision}", cues.of(history, order))


def log_odds(history: History, level: str, kind: str, table: Table) -> Array:
    """That each merge joins different classes."""
    if not len(history.counts):
        return np.zeros(0)
    return margins(
        history,
        weights(table, f"{level} {kind} evidence", PairCues),
        weights(table, f"{level} {kind} threshold", ThresholdCues),
    )


def cut(odds: Array, several: float, detail: float) -> int:
    """The index of the first merge that would join two real classes, or the number of merges."""
    return first_real(odds + DETAIL * detail) if several + DETAIL * detail >= 0 else len(odds)


def margins(history: History, evidence_weights: Array, threshold_weights: Array) -> Array:
    """How far the evidence of each merge passes the threshold."""
    evidence = history.cues @ evidence_weights
    top, pairs = np.argsort(-evidence)[..., :STRONGEST], PairCues(*np.moveaxis(history.cues, -1, 0))
    strongest, sharpness = (
        np.nanmean(np.take_along_axis(values, top, -1), -1, keepdims=True)
        for values in (evidence, pairs.sharpness)
    )
    cues = ThresholdCues(
        1,
        strongest.clip(max=CEILING),
        sharpness,
        (np.nanmax(evidence, -1, keepdims=True) - strongest) * np.exp(pairs.share / 2),
        np.log(history.counts),
        np.log(np.maximum(history.cells / FULL_SAMPLE, 1)),
        history.sampled,
        history.grey,
    )
    return evidence - sum(w * cue for w, cue in zip(threshold_weights, cues, strict=True))


def first_real(margins: Array) -> int:
    """The first merge that passes the threshold, or else the one that comes nearest."""
    return int(np.argmax(margins >= min(0, margins.max())))
