"""What files' names say of the bands that they hold."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

BAND = re.compile(r"(?<![a-z])(?:band_?|b)\d{1,2}a?(?![a-z\d])", re.IGNORECASE)
NUMBER = re.compile(r"(?<![a-z\d])\d{1,2}(?![a-z\d])", re.IGNORECASE)
BREAK = re.compile(r"(?<=[-_. ])")


def band_names(paths: Sequence[Path]) -> list[str]:
    """The part of each name that tells it from the others, such as B04, whatever the product."""
    marked = [BAND.findall(path.stem)[-1:] for path in paths]
    words = [BREAK.split(f"{path.stem}_") for path in paths]
    start, end = len(_common(words)), len(_common([w[::-1] for w in words]))
    differing = ["".join(w[start : len(w) - end]).strip("-_. ") for w in words]
    names = [mark[0] if mark else rest for mark, rest in zip(marked, differing, strict=True)]
    for choice in (names, differing, [path.stem for path in paths]):
        if all(choice) and len({*choice}) == len(choice):
            return choice
    return [f"{path.parent.name}/{path.name}" for path in paths]


def _common(lists: Sequence[list[str]]) -> list[str]:
    """The words that all the lists start with."""
    return [same[0] for same in takewhile(lambda w: len({*w}) == 1, zip(*lists, strict=False))]


def shared_stem(paths: Sequence[Path]) -> str:
    """The words that all the names start with, or else their folder's name."""
    words = _common([BREAK.split(f"{path.stem}_") for path in paths])
    return "".join(words).strip("-_. ") or paths[0].absolute().parent.name


def check_not_bands(paths: Sequence[Path], advice: str) -> None:
    """Raise ValueError for one-band files of the same ground, named alike but for a band number."""
    groups: dict[tuple[Path, str, str], list[Path]] = defaultdict(list)
    for path in dict.fromkeys(paths):
        for found in list(BAND.finditer(path.stem)) or NUMBER.finditer(path.stem):
            groups[path.parent, path.name[: found.start()], path.name[found.end() :]].append(path)
    for group in groups.values():
        if len(group) > 1 and _same_ground(*group[:2]):
            raise ValueError(
                f"{group[0].name} and {group[1].name} look like bands of one image: {advice}"
            )


def _same_ground(*paths: Path) -> bool:
    from gpuseg.io.readers.band_stack import covered_share
    from gpuseg.io.readers.raster import Raster, ReadOptions
    from gpuseg.io.reading import open_raster

    try:
        one, other = (open_raster(path, ReadOptions()) for path in paths)
    except (OSError, ValueError, ImportError):  # reported in its turn
        return False
    return (
        isinstance(one, Raster)
        and isinstance(other, Raster)
        and all(r.shape[2] == 1 and r.georeference.on_map for r in (one, other))
        and covered_share(one, other) > 0.9
    )
