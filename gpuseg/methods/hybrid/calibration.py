"""The weights of the fit's decisions, which `python -m benchmarks.calibrate` writes."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from gpuseg.base.arrays import Array

FILE = Path(__file__).with_suffix(".json")


def weights(decision: str, cues: Sequence[str]) -> Array:
    """The weight of each of the named cues in one decision."""
    return np.array([table()[decision][cue] for cue in cues])


@cache
def table() -> dict[str, dict[str, float]]:
    """Every decision's weights, by name."""
    return json.loads(FILE.read_text(encoding="utf-8"))
