"""The settings that fitting and labelling read. `MrfEm` documents them."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

CHOICES = {
    "features": ("colour-gabor", "gabor", "filter", "colour", "intensity"),
    "start": ("k-means", "random"),
    "update": ("posterior", "hard"),
    "optimiser": ("icm", "annealing", "mpm"),
}
RANGES = {
    "frequency": (
        1 / 256,
        0.5,
    ),  # two pixels are the shortest wave; the halo grows with the longest
    "orientation": (-360, 360),
    "smoothing": (0, 8),  # the halo grows with both widths
    "context": (0, 8),
    "pooling": (0, 1),
    "potts": (0, 100),  # up to 100, these four keep every energy within 32 bits
    "data_weight": (1 / 64, 100),
    "first_weight": (1 / 64, 100),
    "temperature": (0.01, 100),
    "rounds": (0, 1000),
    "sweeps": (0, 200),  # each adds two sites to the halo
}
OPTIONAL = ("frequency", "orientation", "first_weight")
WHOLE = ("rounds", "sweeps")


@dataclass(frozen=True)
class Settings:
    features: Literal["colour-gabor", "gabor", "filter", "colour", "intensity"] = "colour-gabor"
    frequency: float | None = None
    orientation: float | None = None
    smoothing: float = 0.5  # more blurs the boundaries into classes of their own
    context: float = 1.5
    start: Literal["k-means", "random"] = "k-means"
    update: Literal["posterior", "hard"] = "posterior"
    pooling: float = 0.9  # with less, one wide class takes the boundaries and the outliers
    optimiser: Literal["icm", "annealing", "mpm"] = "icm"
    potts: float = 4.0  # neighbouring sites share their pixels, so their costs overstate the data
    data_weight: float = 1.0
    first_weight: float | None = None
    temperature: float = 1.0
    rounds: int = 6  # from a k-means start, more rounds and sweeps gain nothing
    sweeps: int = 3

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            value = getattr(self, name)
            if not isinstance(value, str) or value not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        for name, bounds in RANGES.items():
            if name not in OPTIONAL or getattr(self, name) is not None:
                object.__setattr__(self, name, _number(name, getattr(self, name), *bounds))
        given = {
            self.features == "filter",
            self.frequency is not None,
            self.orientation is not None,
        }
        if len(given) > 1:
            raise ValueError(
                'for a single filter, set all of features="filter", frequency and orientation'
            )


def _number(name: str, value: Any, least: float, most: float) -> float:
    """Return `value` as a plain Python number, which a model file can hold."""
    whole = name in WHOLE
    fits = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (fits and least <= value <= most):
        kind = "whole number" if whole else "number"
        raise ValueError(f"{name} must be a {kind} from {least:g} to {most:g}, not {value!r}")
    return int(value) if whole else float(value)
