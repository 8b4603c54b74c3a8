"""The pixels, area and band means of each class or region."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.band_names import names_of
from gpuseg.base.sources import Source
from gpuseg.base.threads import cpu_workers, ordered_map
from gpuseg.base.windows import Window, cover
from gpuseg.io.placement import PixelAreas
from gpuseg.io.tile_store import BLOCK
from gpuseg.regions.runs import Runs

PIXELS, AREA, MEASURED, SUMS = range(4)  # the rows of a tally; the bands' sums start at SUMS
FEW_BANDS = 8  # with more, the image is read one block at a time


class Measures(NamedTuple):
    """Arrays by label. The columns are any area, and each band's mean or NaN."""

    pixels: Array
    columns: dict[str, Array]


def measure(labels: Source, count: int, image: Source | None, areas: PixelAreas) -> Measures:
    """Measure the labels from 0 to `count` - 1."""
    names = names_of(image) if image else ()
    windows = cover(labels.shape[:2], BLOCK * (2 if len(names) <= FEW_BANDS else 1))
    workers = 1 if image is None or image.on_device else cpu_workers()
    tally = np.zeros((SUMS + len(names), count))
    for found, part in ordered_map(lambda w: _tally(w, labels, image, areas), windows, workers):
        tally[:, found] += part
    tally[:, 0] = 0
    if areas.constant is not None:
        tally[AREA] = tally[PIXELS] * areas.constant
    tally[SUMS:] /= np.where(tally[MEASURED], tally[MEASURED], np.nan)
    columns = {f"area_{areas.unit}": tally[AREA]} if areas.unit else {}
    columns |= zip(_mean_columns(names), tally[SUMS:], strict=True)
    return Measures(tally[PIXELS].astype(np.int64), columns)


def _mean_columns(band_names: Sequence[str]) -> list[str]:
    """Distinct names that no spreadsheet takes for a formula, whichever separator it splits at."""
    names = [re.sub(r'[\s,;"]+', "_", f"mean {name}") for name in band_names]
    folded = [name.casefold() for name in names]  # as a database compares them
    return [
        f"{n}_{band}" if folded.count(n.casefold()) > 1 else n for band, n in enumerate(names, 1)
    ]


def _tally(
    window: Window, labels: Source, image: Source | None, areas: PixelAreas
) -> tuple[Array, Array]:
    """The labels in a window, and their columns of the tally."""
    block = labels.read_many([window])[0].values[:, :, 0]
    runs = Runs(block)
    found = np.unique(np.append(runs.labels, 0))
    tally = np.zeros((SUMS + (image.shape[2] if image else 0), len(found)))
    index = np.searchsorted(found, runs.labels)
    tally[PIXELS] = np.bincount(index, runs.lengths, len(found))
    if areas.unit and areas.constant is None:
        tally[AREA] = np.bincount(index, runs.totals(areas.within(window)), len(found))
    if image is None or len(found) == 1:
        return found, tally
    pixels = image.read_many([window])[0]
    if not (usable := pixels.usable()).all():
        runs = Runs(block * usable)
        index = np.searchsorted(found, runs.labels)
    tally[MEASURED] = np.bincount(index, runs.lengths, len(found))
    with np.errstate(invalid="ignore", over="ignore"):  # invalid pixels may hold anything
        for band, values in enumerate(np.moveaxis(pixels.values, 2, 0)):
            tally[SUMS + band] = np.bincount(index, runs.totals(values), len(found))
    tally[:, 0] = 0
    return found, tally
