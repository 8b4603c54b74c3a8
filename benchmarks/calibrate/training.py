"""The images that the decisions are fitted on, and how much each counts."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import labelled
from benchmarks.accuracy import VIEWS
from benchmarks.calibrate import generated, variants
from benchmarks.labelled import Case

EVEN = "even textures"  # they teach when to answer "one texture", but not which level to choose
FIELDS = "farmland", "countryside"
LARGE, NOISE = "large mosaics", "noise"
STEADY = (
    *labelled.MOSAICS,
    "own mosaics",
    "pairs",
    LARGE,
    "small classes",
    "plots",
    "faint",
    "speckle",
    "drawings",
)
PER_SET = 48  # images and variants; a small set has more variants of each image
VARIANT_WEIGHT = 0.5  # against an image as it was published
TILED, TILED_WEIGHT = 16, 0.7  # images of a set that are also fitted on patches, and their weight
MOSAIC_WEIGHT, FULL_SET = 6, 40  # their truth is exact, and a point there is dearer
# For the sets that lose most by a wrong level or count.
EMPHASIS = {
    "prague": 4,
    "prague-grey": 2,
    "outex": 3,
    "photos": 2,
    "steel": 2,
    "lung": 2,
    "brain": 1.5,
}
GENERATED: dict[str, tuple[Callable[[int], Case], int, float]] = {  # with a count and a weight
    "phases": (generated.phases, 40, 1),
    "shaded": (generated.shaded, 30, 1),
    "plots": (generated.plots, 30, 0.7),
    "farmland": (generated.farmland, 60, 4),
    "countryside": (generated.countryside, 60, 4),
    "landscapes": (generated.landscape, 30, 1),
    "cores": (generated.core, 40, 1.5),
    "small things": (generated.small_things, 12, 0.3),
    "drawings": (generated.drawing, 12, 0.3),
    NOISE: (generated.noise, 90, 3),
    "blanks": (generated.blank, 20, 1),
    "faint": (generated.faint, 40, 1),
    "speckle": (generated.speckle, 40, 1),
    "own mosaics": (generated.mosaic, 90, 6),
    "pairs": (generated.pair, 90, 4),
    LARGE: (generated.large_mosaic, 16, 2),
    "small classes": (generated.small_class, 70, 7),
    EVEN: (generated.swatch, 40, 0.6),
}
REAL_VARIANTS = (variants.cropped, variants.halved, variants.mounted, variants.fewer_bands)
MOSAIC_VARIANTS = (variants.cropped, variants.enlarged)


class Example(NamedTuple):
    set: str
    published: bool  # whether it is an image of its set as it stands
    weight: float
    case: Case
    seed: int = 0


def examples(data: Path) -> Iterator[Example]:
    """Every real set weighs the same, however many images it has."""
    rng = np.random.default_rng(0)
    for name in labelled.MOSAICS + labelled.REAL:
        cases, mosaics = list(labelled.cases(data, name)), name in labelled.MOSAICS
        weight = MOSAIC_WEIGHT * min(1, len(cases) / FULL_SET) ** 0.5 if mosaics else 1
        weight *= EMPHASIS.get(name, 1)
        for seed, view in enumerate(VIEWS):
            seen = (Case(*(np.ascontiguousarray(view(x)) for x in case)) for case in cases)
            share = weight / len(cases) / len(VIEWS)
            yield from (Example(name, True, share, case, seed) for case in seen)
        kinds = MOSAIC_VARIANTS if mosaics else (*REAL_VARIANTS, variants.enlarged)
        tries = [(case, kind) for case in cases for kind in kinds]
        chosen = rng.permutation(len(tries))[: max(len(cases) // 2, PER_SET - len(cases))]
        for case, kind in (tries[index] for index in chosen):
            yield Example(name, False, VARIANT_WEIGHT * weight / len(chosen), kind(case, rng))
        yield from _tiled(name, weight, cases)
        for seed, case in enumerate(cases if mosaics else ()):
            yield from (Example(EVEN, True, 0.01, x) for x in generated.even_textures(case, seed))
    for name, (make, count, weight) in GENERATED.items():
        cases = list(map(make, range(count)))
        yield from (Example(name, True, weight / count, case) for case in cases)
        yield from _tiled(
            name, weight, cases[: TILED if name in (EVEN, "own mosaics") else TILED // 4]
        )


def _tiled(name: str, weight: float, cases: list[Case]) -> Iterator[Example]:
    """Many bands would take gigabytes, and holes would move the patches off their truth."""
    for case in cases[:: 1 + (len(cases) - 1) // TILED]:
        if name != LARGE and case.image[0, 0].size <= 10 and np.isfinite(case.image).all():
            share = TILED_WEIGHT * weight / min(len(cases), TILED)
            yield Example(name, False, share, variants.tiled(case, name in STEADY))
