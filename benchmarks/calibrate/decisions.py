"""Fit each of the hybrid's decisions to records, and replay them."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from benchmarks.calibrate import merging, regression
from benchmarks.calibrate.records import Choices, Record
from benchmarks.calibrate.regression import padded
from benchmarks.calibrate.training import EVEN
from gpuseg.base.arrays import Array
from gpuseg.methods.hybrid import texture_fit
from gpuseg.methods.hybrid.level_cues import LevelCues
from gpuseg.methods.hybrid.merges import PairCues
from gpuseg.methods.hybrid.patchwork import PatchworkCues
from gpuseg.methods.hybrid.pixel_fit import CountCues
from gpuseg.methods.hybrid.texture_fit import SeveralCues, ThresholdCues

Table = dict[str, dict[str, float]]

CELLS = {1: texture_fit.SMALL_CELLS.name, 2: texture_fit.LARGE_CELLS.name}  # by their level's index
# Mixes of a record's two qualities. On the Rand index alone, pixel classes would leave out lakes
# and minerals, as they are small.
PIXEL_QUALITY, LEVEL_QUALITY = np.array([[0.55, 0.45], [0.7, 0.3]])
# An image teaches the level that it is sent to, and this much any other that suits it as well.
UNSENT, REACH = 0.3, 0.1  # that falls by e for each REACH that the best level is better
EVEN_WEIGHTS = {True: 3, False: 0.2}  # by whether a scale is asked for: few images are one texture
SEVERAL_SIGNS = SeveralCues(0, 1, 1, 1, 0, 0, -1)
RIDGES = {"count": 1e-4, "several": 2e-5, "level": 2e-4, "patchwork": 2e-5}


def fit(records: Sequence[Record]) -> Table:
    """The weights of every decision: for the levels that suit each image, then those it gets."""
    best = np.array([[one.qualities[:, 0].max() for one in record.levels] for record in records])
    suited = np.exp((best - best.max(1, keepdims=True)) / REACH)
    sent = _chances(records, _fit(records, suited))
    even = np.array([[record.set == EVEN] for record in records])
    return _fit(records, np.where(even, 1, sent + UNSENT * suited))


def replay(record: Record, table: Table) -> tuple[int, float]:
    """The level that a table chooses, and the adjusted Rand index that follows."""
    chosen = int(_chances([record], table).argmax())
    if chosen and _row(table, "patchwork") @ record.levels[chosen].patchwork > 0:
        chosen = 0
    return chosen, outcomes(record, table)[chosen, 0]


def outcomes(record: Record, table: Table, asked: bool = False) -> Array:
    """The qualities (3, 2) of the levels, at the count that a table chooses for each."""
    chosen = [(record.levels[0].cues @ _row(table, "pixel count")).argmax()]
    for index, name in CELLS.items():
        one, weights = record.levels[index], _row(table, f"{name} several")
        several = len(one.cues) and weights @ _several(one, table, name, asked) >= 0
        chosen.append(_cut(one, table, name) if several else -1)
    found = zip(record.levels, chosen, strict=True)
    return np.array([one.qualities[at] + (at >= 0) * one.gain for one, at in found])


def _fit(records: Sequence[Record], taught: Array) -> Table:
    weights = np.array([record.weight for record in records])
    even = np.array([record.set == EVEN for record in records])
    pixels, taught = [record.levels[0] for record in records], taught * weights[:, None]
    qualities = padded([one.qualities @ PIXEL_QUALITY for one in pixels], np.nan)
    cues = padded([one.cues for one in pixels])
    count = regression.choice(cues, qualities, taught[:, 0] * ~even, RIDGES["count"])
    table = {"pixel count": _named(CountCues, count)}
    for index, name in CELLS.items():
        merged = np.flatnonzero([len(record.levels[index].cues) for record in records])
        choices = [records[at].levels[index] for at in merged]
        table |= _textures(choices, taught[merged, index], even[merged], name)

    qualities = np.array([outcomes(record, table) @ LEVEL_QUALITY for record in records])
    cues = np.array([record.cues for record in records])
    found = regression.which(cues, qualities, weights * ~even, RIDGES["level"])
    table |= {f"{name} level": _named(LevelCues, found[i - 1]) for i, name in CELLS.items()}

    cues = np.array([record.levels[index].patchwork for index in CELLS for record in records])
    qualities = np.vstack([qualities[:, [index, 0]] for index in CELLS])
    sent = (_chances(records, table)[:, 1:] + UNSENT).T * weights * ~even
    [found] = regression.which(cues, qualities, sent.ravel(), RIDGES["patchwork"], (0, 1, 1))
    return table | {"patchwork": _named(PatchworkCues, found)}


def _textures(choices: list[Choices], weights: Array, even: Array, name: str) -> Table:
    merge, threshold = merging.fit(choices, weights)
    table = {
        f"{name} merge": _named(PairCues, merge),
        f"{name} threshold": _named(ThresholdCues, threshold),
    }
    cues = np.array([_several(one, table, name, x) for x in EVEN_WEIGHTS for one in choices])
    qualities = np.array([one.qualities[[-1, _cut(one, table, name)], 0] for one in choices] * 2)
    weights = np.hstack([weights * np.where(even, x, 1) for x in EVEN_WEIGHTS.values()])
    [several] = regression.which(cues, qualities, weights, RIDGES["several"], SEVERAL_SIGNS)
    return table | {f"{name} several": _named(SeveralCues, several)}


def _chances(records: Sequence[Record], table: Table) -> Array:
    weights = [_row(table, f"{name} level") for name in CELLS.values()]
    return special.softmax([np.r_[0, weights @ record.cues] for record in records], 1)


def _cut(one: Choices, table: Table, name: str) -> int:
    evidence, weights = one.cues @ _row(table, f"{name} merge"), _row(table, f"{name} threshold")
    return texture_fit.first_real(texture_fit.margins(evidence, one.counts, one.sampled, weights))


def _several(one: Choices, table: Table, name: str, asked: bool) -> Array:
    evidence = one.cues @ _row(table, f"{name} merge")
    return np.array(SeveralCues.of(one.cues, evidence, one.cells, one.sampled, asked))


def _named(cues: type, weights: Array) -> dict[str, float]:
    return {cue: float(f"{weight:.4g}") for cue, weight in zip(cues._fields, weights, strict=True)}


def _row(table: Table, decision: str) -> Array:
    return np.array(list(table[decision].values()))
