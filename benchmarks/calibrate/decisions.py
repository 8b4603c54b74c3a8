"""Fit each of the hybrid's decisions to records, and replay them."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from scipy import special

from benchmarks.calibrate import merging, regression
from benchmarks.calibrate.records import Choices, Record
from benchmarks.calibrate.regression import padded
from benchmarks.calibrate.training import EVEN, FIELDS, NOISE, STEADY
from gpuseg.base.arrays import Array
from gpuseg.methods.hybrid import stopping
from gpuseg.methods.hybrid.calibration import Table, weigh, weights
from gpuseg.methods.hybrid.level_cues import LevelCues
from gpuseg.methods.hybrid.merges import PairCues
from gpuseg.methods.hybrid.patchwork import PatchworkCues
from gpuseg.methods.hybrid.pixel_totals import CountCues
from gpuseg.methods.hybrid.stopping import DriftCues, SeveralCues, ThresholdCues
from gpuseg.methods.hybrid.texture_fit import LARGE_CELLS, SMALL_CELLS

CELLS = {1: SMALL_CELLS.name, 2: LARGE_CELLS.name}  # by their level's index
# Mixes of a record's two qualities. On the Rand index alone, pixel classes would leave out lakes
# and minerals, as they are small.
PIXEL_QUALITY, LEVEL_QUALITY = np.array([[0.5, 0.5], [0.7, 0.3]])
REACH = 0.1  # an image teaches a level less by e for each so much that another level is better
# Pixel classes hardly move with the seed, and a patchwork in one texture class is useless whatever
# it scores.
PIXEL_BONUS = 0.07
NOISE_BONUS = 0.15  # pixel classes have an exact test for white noise
DIRECTION_BONUS = 0.03  # for large cells: few of these mosaics have a texture twice, turned
OWN_KIND = 0.2  # for calling textures what their set's are, which settles the many near ties
# The weight, for patchworks, of images that would not get this far. Real fields more often do.
UNSENT, UNSENT_FIELDS = 0.05, 0.15
EVEN_WEIGHT = 8  # for whether there are several textures
SEVERAL_SIGNS = SeveralCues(0, 1, 1, 1, 0, 1)
MERGE_RIDGES = 2e-3, 2e-4  # for each kind of textures
COUNT_RIDGE, LEVEL_RIDGE, SEVERAL_RIDGE, RIDGE = 1e-4, 1e-4, 5e-4, 2e-5


def fit(records: Sequence[Record], orders: Table) -> Table:
    """The weights of every decision. Those of the level come last, as they depend on the rest."""
    best = np.array([record.best for record in records])
    shares = np.array([record.weight for record in records])
    taught = shares[:, None] * np.exp((best - best.max(1, keepdims=True)) / REACH)
    mixed = np.array([record.set != EVEN for record in records])
    pixels = [record.levels[0][0] for record in records]
    qualities = padded([one.qualities @ PIXEL_QUALITY for one in pixels], np.nan)
    count = regression.choice(
        padded([one.cues for one in pixels]), qualities, taught[:, 0] * mixed, COUNT_RIDGE
    )
    table = {"pixel count": _named(CountCues, count), **orders}
    for index in CELLS:
        merged = [all(len(x.cues.counts) for x in record.levels[index]) for record in records]
        table |= _textures(list(compress(records, merged)), taught[merged, index], index, orders)
    return table | _levels(records, shares * mixed, table)


def replay(record: Record, table: Table) -> tuple[int, float]:
    """The level that a table chooses, and the adjusted Rand index that follows."""
    chosen = int(np.argmax(_odds(record, table)))
    if chosen and weigh(table, "patchwork", _patchwork(record, chosen, table)) > 0:
        chosen = 0
    return chosen, outcomes(record, table)[chosen, 0]


def outcomes(record: Record, table: Table) -> Array:
    """The qualities (3, 2) of the levels, at the count that a table chooses for each."""
    [pixels] = record.levels[0]
    count = (pixels.cues @ weights(table, "pixel count", CountCues)).argmax()
    found = [pixels.qualities[count] + pixels.gain]
    for index in CELLS:
        one, cut = _cut(record, index, table)
        found.append(one.qualities[cut] + (cut < len(one.cues.counts)) * one.gain)
    return np.array(found)


def _cut(record: Record, index: int, table: Table) -> tuple[Choices, int]:
    """The merges that a table chooses at a level of cells, and the step that it keeps."""
    name, history = CELLS[index], record.levels[index][0].cues
    one, odds = _merges(record, index, table)
    return one, stopping.cut(odds, stopping.several(history, name, table), 0)


def _merges(record: Record, index: int, table: Table) -> tuple[Choices, Array]:
    name, kinds = CELLS[index], record.levels[index]
    kind = int(stopping.drifts(kinds[0].cues, name, table))
    return kinds[kind], stopping.log_odds(kinds[kind].cues, name, stopping.KINDS[kind], table)


def _patchwork(record: Record, index: int, table: Table) -> PatchworkCues:
    one, cut = _cut(record, index, table)
    return one.patchworks[cut]


def _textures(records: list[Record], shares: Array, index: int, orders: Table) -> Table:
    name, table, qualities = CELLS[index], dict(orders), []
    steady = np.array([record.set in STEADY for record in records])
    for number, (kind, ridge) in enumerate(zip(stopping.KINDS, MERGE_RIDGES, strict=True)):
        choices = [record.levels[index][number] for record in records]
        order = weights(orders, f"{name} {kind} order", PairCues)
        rule = merging.fit(choices, shares * (steady != number), order, ridge)
        table[f"{name} {kind} evidence"] = _named(PairCues, rule[0])
        table[f"{name} {kind} threshold"] = _named(ThresholdCues, rule[1])
        qualities.append([_quality(one, stopping.margins(one.cues, *rule)) for one in choices])

    firsts = [record.levels[index][0] for record in records]
    order = weights(orders, f"{name} {stopping.STEADY} order", PairCues)
    cues = np.array([DriftCues.of(one.cues, order) for one in firsts])
    outcome = np.transpose(qualities) + OWN_KIND * np.column_stack([steady, ~steady])
    [drift] = regression.which(cues, outcome, shares, RIDGE)
    table[f"{name} drift"] = _named(DriftCues, drift)

    cues = np.array([SeveralCues.of(one.cues, order) for one in firsts])
    found = [
        [one.qualities[-1, 0], _quality(*_merges(record, index, table))]
        for one, record in zip(firsts, records, strict=True)
    ]
    shares = shares * [EVEN_WEIGHT if record.set == EVEN else 1 for record in records]
    [several] = regression.which(cues, np.array(found), shares, SEVERAL_RIDGE, SEVERAL_SIGNS)
    return table | {f"{name} several": _named(SeveralCues, several)}


def _levels(records: Sequence[Record], shares: Array, table: Table) -> Table:
    qualities = np.array([outcomes(record, table) @ LEVEL_QUALITY for record in records])
    qualities[:, 0] += [NOISE_BONUS if record.set == NOISE else PIXEL_BONUS for record in records]
    qualities[:, 2] += [DIRECTION_BONUS * (record.set in STEADY) for record in records]
    cues = np.array([record.cues for record in records])
    found = regression.which(cues, qualities, shares, LEVEL_RIDGE)
    levels = {f"{name} level": _named(LevelCues, found[i - 1]) for i, name in CELLS.items()}

    cues = np.array([_patchwork(record, index, table) for index in CELLS for record in records])
    qualities = np.vstack([qualities[:, [index, 0]] for index in CELLS])
    sent = special.softmax([_odds(record, levels) for record in records], 1)[:, 1:].T
    sent += [UNSENT_FIELDS if record.set in FIELDS else UNSENT for record in records]
    [found] = regression.which(cues, qualities, (sent * shares).ravel(), RIDGE, (0, 1, 1))
    return levels | {"patchwork": _named(PatchworkCues, found)}


def _odds(record: Record, table: Table) -> list[float]:
    return [0, *(weigh(table, f"{name} level", record.cues) for name in CELLS.values())]


def _quality(one: Choices, margins: Array) -> float:
    return one.qualities[stopping.first_real(margins), 0]


def _named(cues: type, found: Array) -> dict[str, float]:
    return {cue: float(f"{weight:.4g}") for cue, weight in zip(cues._fields, found, strict=True)}
