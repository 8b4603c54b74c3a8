"""The weights of the fit's decisions, which `python -m benchmarks.calibrate` writes."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from gpuseg.base.arrays import Array

FILE = Path(__file__).with_suffix(".json")

Table = dict[str, dict[str, float]]  # by decision, then by cue


@cache
def table() -> Table:
    """The package's own weights."""
    return json.loads(FILE.read_text(encoding="utf-8"))


def weights(table: Table, decision: str, cues: Any) -> Array:
    """One decision's weights, in the order of the fields of a named tuple or its class."""
    return np.array([table[decision][cue] for cue in cues._fields])


def weigh(table: Table, decision: str, cues: Any) -> float:
    """The weighted sum of a named tuple of cues: the log odds in favour."""
    return float(weights(table, decision, cues) @ np.array(cues, float))
