"""The crf's settings."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.limits import whole_number
from gpuseg.base.operands.pool import MAX_RANDOM_VOTERS
from gpuseg.methods.voting import RANDOM_VOTERS

FEATURE_SETS = ("mean-deviation", "mean")
SCHEDULES = ("boundary", "paper")
MAX_LEVELS = 8  # from the largest scale down to sites of 2 pixels
MAX_SWEEPS = 1000  # each is queued on a GPU whether it is needed or not
MAX_TEMPERATURE = 100  # far above this, labels are pure chance


@dataclass(frozen=True)
class Crf:
    """Settings of the voting-pool CRF. `Crf.paper()` turns every departure from Li 2010 off.

    Parameters
    ----------
    features : "mean-deviation", "mean", or an array (H, W) or (H, W, n)
        What describes a site: each band's mean and standard deviation over its window, the means
        alone, or the means of your own feature image, which stands in for the image's values.
    roughness : bool
        With deviations, also describe a top site by the mean deviation of its 4 x 4 patches, which
        tells fine grain from coarse.
    whiten : bool
        At the top level, measure disparity in units of what nearby sites differ by.
    levels : int, optional
        At most this many levels, the top one included. None goes down to sites of 2 pixels.
    random_voters : int
        Distant sites in each pool, 0 to 8. With 0 there is no most different voter either, which
        is the paper's "previous algorithm".
    temperature : float
        C of equation 13 at the top level, in units of D. 0 is greedy.
    cooling : float
        The share of `temperature` that C loses with each level down.
    max_sweeps, fine_sweeps : int
        The limits at the top level and at each level below it.
    settled : float
        A level ends when a sweep changes no more than this share of the sites.
    schedule : "boundary" or "paper"
        Below the top level, sweep only the sites on a boundary, with no distant voters; or sweep
        all sites with the whole pool, at the two finest levels three times and then greedily on
        boundaries.
    unused_label : bool
        Below the top level, let a site that is unlike all its voters start a new class.
    abstain : bool
        Let a site that is unlike all its voters keep its label. In the paper it takes the label
        with the fewest votes against it, which is often a distant voter's.
    merge : bool
        After two sweeps at the top level, join the labels whose mean features are close.
    threshold : float
        The share of D that the top level works with. Raising it gives fewer classes.
    dissolve : bool
        Give the sites of top labels that have no interior, which are borders and speckle, to the
        nearest class.
    guided : bool
        When labels pass down a level, give a site on a boundary the nearby class that it is most
        like, and not just its parent's.
    """

    features: Literal["mean-deviation", "mean"] | Array = "mean-deviation"
    roughness: bool = True
    whiten: bool = True
    levels: int | None = None
    random_voters: int = RANDOM_VOTERS
    temperature: float = 0.0
    cooling: float = 1 / 6  # the paper goes down from 300 by 50
    max_sweeps: int = 4
    fine_sweeps: int = 1
    settled: float = 0.002
    schedule: Literal["boundary", "paper"] = "boundary"
    unused_label: bool = False
    abstain: bool = True
    merge: bool = True
    threshold: float = 0.5  # with many classes, 2-means separates only the most different ones
    dissolve: bool = True
    guided: bool = True

    def __post_init__(self) -> None:
        if not hasattr(self.features, "shape"):
            self._check_choice("features", FEATURE_SETS, " or an array")
        self._check_choice("schedule", SCHEDULES)
        for name in (
            "roughness",
            "whiten",
            "unused_label",
            "abstain",
            "merge",
            "dissolve",
            "guided",
        ):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False, not {getattr(self, name)!r}")
        whole_number("levels", self.levels, 1, MAX_LEVELS)
        for name, least, most in (
            ("random_voters", 0, MAX_RANDOM_VOTERS),
            ("max_sweeps", 1, MAX_SWEEPS),
            ("fine_sweeps", 0, MAX_SWEEPS),
        ):
            if whole_number(name, getattr(self, name), least, most) is None:
                raise ValueError(f"{name} must be a whole number, not None")
        limits = {"temperature": MAX_TEMPERATURE, "cooling": 1, "settled": 1, "threshold": 4}
        for name, most in limits.items():
            value = getattr(self, name)
            if (
                isinstance(value, bool)
                or not isinstance(value, Real)
                or not 0 <= float(value) <= most
            ):
                raise ValueError(f"{name} must be a number from 0 to {most}, not {value!r}")

    def _check_choice(self, name: str, choices: tuple[str, ...], others: str = "") -> None:
        value = getattr(self, name)
        if not isinstance(value, str) or value not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}{others}, not {value!r}")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The algorithm as Li 2010 states it, with any settings changed."""
        literal: dict[str, Any] = {
            "roughness": False,
            "whiten": False,
            "temperature": 1.0,
            "max_sweeps": 100,
            "fine_sweeps": 20,
            "schedule": "paper",
            "abstain": False,
            "merge": False,
            "threshold": 1.0,
            "dissolve": False,
            "guided": False,
        }
        return cls(**literal | changes)

    @property
    def deviations(self) -> bool:
        """Whether the features include standard deviations."""
        return isinstance(self.features, str) and self.features == "mean-deviation"
