"""Bands' names, by which the same band is known in images that store it in different places."""

import re
from collections.abc import Sequence

from gpuseg.base.sources import Source

COLOURS = ("red", "green", "blue")
NUMBERED = re.compile(r"band \d+")


class NoSuchBandError(ValueError):
    """An image has no band of a name, or several."""


def numbered(band: int) -> str:
    """What a band with no name of its own is called; `band` counts from 0."""
    return f"band {band + 1}"


def names_of(source: Source) -> tuple[str, ...]:
    """A name for each band."""
    return source.band_names or tuple(map(numbered, range(source.shape[2])))


def identify(names: Sequence[str]) -> bool:
    """Whether the names tell the bands apart, and some by more than their places."""
    distinct = len({name.casefold() for name in names}) == len(names)
    return distinct and bool(own_names(names))


def own_names(names: Sequence[str]) -> set[str]:
    """Those that are more than a number, in one case."""
    return {name.casefold() for name in names if not NUMBERED.fullmatch(name)}


def same_names(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether two images' bands are named alike, in order."""
    return [name.casefold() for name in names] == [name.casefold() for name in others]


def find(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """The place of each wanted name, in any case."""
    folded = [name.casefold() for name in names]
    if absent := [name for name in wanted if folded.count(name.casefold()) != 1]:
        raise NoSuchBandError(
            f"the image has no single band named {', '.join(absent)}: "
            f"its bands are {', '.join(names)}"
        )
    return [folded.index(name.casefold()) for name in wanted]


def in_order(source: Source, wanted: Sequence[str]) -> Source:
    """The bands named `wanted`, in that order; or the source itself, if names cannot say.

    Raises NoSuchBandError if its names show that it has other bands.
    """
    names = source.band_names
    if not identify(wanted) or not identify(names):
        return source
    ours, theirs = own_names(wanted), own_names(names)
    # Writers tag any three bands as colours, so those names contradict no others.
    if not ours & theirs and (ours <= {*COLOURS} or theirs <= {*COLOURS}):
        return source
    pairs = list(zip(wanted, names, strict=False))
    agreed = {a.casefold() for a, b in pairs if a.casefold() == b.casefold()}
    if len(wanted) == len(names) and (ours <= agreed or theirs <= agreed):
        return source
    return source.with_bands(find(wanted, names))
