"""Bands that lack values: wholly, so that they are left out, or enough to be named."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from gpuseg.base.band_names import names_of
from gpuseg.base.notices import ImageNotice
from gpuseg.base.sources import Source
from gpuseg.base.windows import Window, cover, probes

SCAN_VALUES = 1 << 22  # read at a time, to be sure that a band has none
BLIND_SCAN_PIXELS = 1 << 28  # a larger image is not searched if its probes hold no value at all
SHARE_PROBES = 12  # a side, to estimate a share to a few percent
NOTABLE_SHARE = 0.02  # of an image


def empty_bands(source: Source) -> list[int]:
    """The bands, from 0, that hold no value although others do. Mostly one probe settles it."""
    height, width, bands = source.shape
    if bands == 1 or not source.may_miss_values:
        return []
    empty = np.ones(bands, bool)

    def looks() -> Iterator[list[Window]]:
        windows = probes(source.shape)
        yield [windows[len(windows) // 2]]
        yield windows
        if not empty.all() or height * width <= BLIND_SCAN_PIXELS:
            side = int((SCAN_VALUES / bands) ** 0.5)
            yield from ([window] for window in cover((height, width), side))

    for windows in looks():
        for missing in source.missing(windows):
            empty &= missing.all((0, 1))
        if not empty.any():
            break
    return [] if empty.all() else np.flatnonzero(empty).tolist()


def leave_out(source: Source, bands: Sequence[int]) -> Source:
    """The source without these bands."""
    kept = [band for band in range(source.shape[2]) if band not in bands]
    return source.with_bands(kept) if bands else source


def announce(source: Source, empty: Sequence[int]) -> None:
    """Warn that these bands are left out."""
    if empty:
        names = ", ".join(names_of(source)[band] for band in empty)
        warnings.warn(f"left out for holding no value: {names}", ImageNotice, stacklevel=4)


def without_empty_bands(source: Source, quiet: bool = False) -> Source:
    """Leave out the bands that would make every pixel invalid, and name them unless `quiet`."""
    empty = empty_bands(source)
    if not quiet:
        announce(source, empty)
    return leave_out(source, empty)


def worst_band(source: Source) -> tuple[str, float] | None:
    """A band that alone makes a notable share of the pixels invalid, and about that share."""
    if source.shape[2] == 1 or not source.may_miss_values:
        return None
    parts = source.missing(probes(source.shape, SHARE_PROBES, side=8))
    missing = np.concatenate([part.reshape(-1, source.shape[2]) for part in parts])
    shares = missing[missing.sum(1) == 1].sum(0) / len(missing)
    band = int(shares.argmax())
    return (names_of(source)[band], float(shares[band])) if shares[band] >= NOTABLE_SHARE else None
