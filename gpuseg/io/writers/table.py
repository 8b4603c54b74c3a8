"""A CSV table with one row for each class: its pixels, its area and its mean in each band."""

import csv
import io
import re
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.sources import Source
from gpuseg.base.threads import cpu_workers, ordered_map
from gpuseg.base.windows import Window, cover
from gpuseg.io.georeference import Georeference
from gpuseg.io.placement import PixelAreas
from gpuseg.io.tile_store import BLOCK, TileStore
from gpuseg.regions.runs import Runs

LABELS = 256
PIXELS, AREA, MEASURED, SUMS = range(4)  # the rows of a tally; the bands' sums start at SUMS
FEW_BANDS = 8  # with more, the image is read one block at a time


def write(
    file: BinaryIO,
    labels: TileStore,
    image: Source | None,
    band_names: Sequence[str],
    reference: Georeference,
    n_classes: int,
) -> None:
    """Write a row for each label up to `n_classes`, and for any other that is present."""
    areas = PixelAreas(reference, labels.shape[:2])
    windows = cover(labels.shape[:2], BLOCK * (2 if len(band_names) <= FEW_BANDS else 1))
    workers = 1 if image is None or image.on_device else cpu_workers()
    tally = np.zeros((SUMS + len(band_names), LABELS))
    for part in ordered_map(lambda window: _tally(window, labels, image, areas), windows, workers):
        tally += part
    if areas.constant is not None:
        tally[AREA] = tally[PIXELS] * areas.constant
    text = io.StringIO()
    table = csv.writer(text)
    area = [f"area_{areas.unit}"] if areas.unit else []
    table.writerow(["class", "pixels", "share", *area, *_mean_columns(band_names)])
    for label, column in enumerate(tally.T[1:], 1):
        if column[PIXELS] or label <= n_classes:
            share = column[PIXELS] / max(1, tally[PIXELS, 1:].sum())
            row = [label, int(column[PIXELS]), f"{share:.6g}"]
            row += [f"{column[AREA]:.12g}"] * bool(areas.unit)
            row += [
                f"{s / column[MEASURED]:.9g}" if column[MEASURED] else "" for s in column[SUMS:]
            ]
            table.writerow(row)
    content = text.getvalue()
    file.write(content.encode("ascii" if content.isascii() else "utf-8-sig"))  # a mark for Excel


def _mean_columns(band_names: Sequence[str]) -> list[str]:
    """Distinct names that no spreadsheet takes for a formula, whichever separator it splits at."""
    names = [re.sub(r'[\s,;"]+', "_", f"mean {name}") for name in band_names]
    return [f"{n}_{band}" if names.count(n) > 1 else n for band, n in enumerate(names, 1)]


def _tally(window: Window, labels: TileStore, image: Source | None, areas: PixelAreas) -> Array:
    block = labels.read(window).values[:, :, 0]
    runs = Runs(block)
    tally = np.zeros((SUMS + (image.shape[2] if image else 0), LABELS))
    tally[PIXELS] = np.bincount(runs.labels, runs.lengths, LABELS)
    if areas.unit and areas.constant is None:
        tally[AREA] = np.bincount(runs.labels, runs.totals(areas.within(window)), LABELS)
    if image is None or not runs.labels.any():
        return tally
    pixels = image.read_many([window])[0]
    if not (usable := pixels.usable()).all():
        runs = Runs(block * usable)
    tally[MEASURED] = np.bincount(runs.labels, runs.lengths, LABELS)
    with np.errstate(invalid="ignore", over="ignore"):  # invalid pixels may hold anything
        for band, values in enumerate(np.moveaxis(pixels.values, 2, 0)):
            tally[SUMS + band] = np.bincount(runs.labels, runs.totals(values), LABELS)
    tally[:, 0] = 0
    return tally
