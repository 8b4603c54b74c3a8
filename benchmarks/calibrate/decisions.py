"""Fit each of the hybrid's decisions to records, and replay them."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from scipy import special

from benchmarks.calibrate import merging, regression
from benchmarks.calibrate.records import Choices, Record
from benchmarks.calibrate.regression import padded
from benchmarks.calibrate.training import EVEN, STEADY
from gpuseg.base.arrays import Array
from gpuseg.methods.hybrid import stopping
from gpuseg.methods.hybrid.calibration import Table, weigh, weights
from gpuseg.methods.hybrid.level_cues import LevelCues
from gpuseg.methods.hybrid.merges import PairCues
from gpuseg.methods.hybrid.patchwork import PatchworkCues
from gpuseg.methods.hybrid.pixel_fit import CountCues
from gpuseg.methods.hybrid.stopping import DriftCues, SeveralCues, ThresholdCues
from gpuseg.methods.hybrid.texture_fit import LARGE_CELLS, SMALL_CELLS

CELLS = {1: SMALL_CELLS.name, 2: LARGE_CELLS.name}  # by their level's index
# Mixes of a record's two qualities. On the Rand index alone, pixel classes would leave out lakes
# and minerals, as they are small.
PIXEL_QUALITY, LEVEL_QUALITY = np.array([[0.5, 0.5], [0.7, 0.3]])
REACH = 0.1  # an image teaches a level less by e for each so much that another level is better
BONUSES = 0.02, -0.025, 0  # pixel classes hardly move with the seed; small cells are slow
LUMPED = 0.05  # and more over a patchwork in one class, which is useless whatever it scores
UNSENT = 0.2  # the weight, for patchworks, of images that would not get this far
EVEN_WEIGHTS = {True: 8, False: 0.2}  # by whether a scale is asked for: few images are one texture
SEVERAL_SIGNS = SeveralCues(0, 1, 1, 1, 0, 0, -1)
MERGE_RIDGES = 2e-3, 2e-4  # for each kind of textures
COUNT_RIDGE, LEVEL_RIDGE, SEVERAL_RIDGE, RIDGE = 1e-4, 5e-5, 5e-4, 2e-5


def fit(records: Sequence[Record], orders: Table) -> Table:
    """The weights of every decision. Those of the level come last, as they depend on the rest."""
    best = np.array([[one.qualities[:, 0].max() for one in record.levels] for record in records])
    shares = np.array([record.weight for record in records])
    taught = shares[:, None] * np.exp((best - best.max(1, keepdims=True)) / REACH)
    mixed = np.array([record.set != EVEN for record in records])
    pixels = [record.levels[0] for record in records]
    qualities = padded([one.qualities @ PIXEL_QUALITY for one in pixels], np.nan)
    count = regression.choice(
        padded([one.cues for one in pixels]), qualities, taught[:, 0] * mixed, COUNT_RIDGE
    )
    table = {"pixel count": _named(CountCues, count), **orders}
    for index in CELLS:
        merged = [len(record.levels[index].cues.counts) > 0 for record in records]
        table |= _textures(list(compress(records, merged)), taught[merged, index], index, orders)

    qualities = np.array([outcomes(record, table) @ LEVEL_QUALITY for record in records])
    qualities += BONUSES
    cues = np.array([record.cues for record in records])
    found = regression.which(cues, qualities, shares * mixed, LEVEL_RIDGE)
    table |= {f"{name} level": _named(LevelCues, found[i - 1]) for i, name in CELLS.items()}

    cues = np.array([record.levels[index].patchwork for index in CELLS for record in records])
    qualities = np.vstack([qualities[:, [index, 0]] for index in CELLS])
    qualities[:, 1] += LUMPED
    sent = special.softmax([_odds(record, table) for record in records], 1)[:, 1:].T + UNSENT
    [found] = regression.which(
        cues, qualities, (sent * shares * mixed).ravel(), RIDGE, (0, 1, 1, 1)
    )
    return table | {"patchwork": _named(PatchworkCues, found)}


def replay(record: Record, table: Table) -> tuple[int, float]:
    """The level that a table chooses, and the adjusted Rand index that follows."""
    chosen = int(np.argmax(_odds(record, table)))
    if chosen and weigh(table, "patchwork", record.levels[chosen].patchwork) > 0:
        chosen = 0
    return chosen, outcomes(record, table)[chosen, 0]


def outcomes(record: Record, table: Table) -> Array:
    """The qualities (3, 2) of the levels, at the count that a table chooses for each."""
    pixels = record.levels[0]
    found = [
        pixels.qualities[(pixels.cues @ weights(table, "pixel count", CountCues)).argmax()]
        + pixels.gain
    ]
    for index, name in CELLS.items():
        one = record.levels[index]
        cut = stopping.cut(one.cues, name, 0, table)
        found.append(one.qualities[cut] + (cut < len(one.cues.counts)) * one.gain)
    return np.array(found)


def _textures(records: list[Record], shares: Array, index: int, orders: Table) -> Table:
    name, choices = CELLS[index], [record.levels[index] for record in records]
    order = weights(orders, f"{name} order", PairCues)
    steady = np.array([record.set in STEADY for record in records])
    rules, table = [], {}
    for kind, part, ridge in zip(stopping.KINDS, (steady, ~steady), MERGE_RIDGES, strict=True):
        rules.append(merging.fit(choices, shares * part, order, ridge))
        table[f"{name} {kind} evidence"] = _named(PairCues, rules[-1][0])
        table[f"{name} {kind} threshold"] = _named(ThresholdCues, rules[-1][1])
    cues = np.array([DriftCues.of(one.cues, order) for one in choices])
    both = ([stopping.margins(one.cues, *rule) for rule in rules] for one in choices)
    qualities = np.array(
        [
            [_quality(one, x) for x in np.minimum.accumulate(pair)]
            for one, pair in zip(choices, both, strict=True)
        ]
    )
    table[f"{name} drift"] = _named(DriftCues, *regression.which(cues, qualities, shares, RIDGE))

    cues = np.array(
        [SeveralCues.of(one.cues._replace(asked=x), order) for x in EVEN_WEIGHTS for one in choices]
    )
    found = [
        [one.qualities[-1, 0], _quality(one, stopping.log_odds(one.cues, name, orders | table))]
        for one in choices
    ]
    even = [record.set == EVEN for record in records]
    shares = np.hstack([shares * np.where(even, weight, 1) for weight in EVEN_WEIGHTS.values()])
    [several] = regression.which(cues, np.array(2 * found), shares, SEVERAL_RIDGE, SEVERAL_SIGNS)
    return table | {f"{name} several": _named(SeveralCues, several)}


def _odds(record: Record, table: Table) -> list[float]:
    return [0, *(weigh(table, f"{name} level", record.cues) for name in CELLS.values())]


def _quality(one: Choices, margins: Array) -> float:
    return one.qualities[stopping.first_real(margins), 0]


def _named(cues: type, found: Array) -> dict[str, float]:
    return {cue: float(f"{weight:.4g}") for cue, weight in zip(cues._fields, found, strict=True)}
