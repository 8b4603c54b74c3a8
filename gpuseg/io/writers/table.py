"""A CSV table with one row for each class: its pixels, its area and its mean in each band."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from gpuseg.base.origin import georeference_of
from gpuseg.base.sources import Source
from gpuseg.base.stacks import Axis, planes_of, sizes
from gpuseg.io.georeference import Georeference
from gpuseg.io.placement import PixelAreas
from gpuseg.io.writers.measures import measure

Row: TypeAlias = dict[str, Any]
LABELS = 256
FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[-=+@])")  # where some spreadsheet starts one
ORDER = ("image", "plane", "t", "z", "class", "name", "pixels", "share", "area", "volume", "mean")


def rows(
    planes: Sequence[Source],
    axes: tuple[Axis, ...],
    image: Source | None,
    classes: Collection[int],
    names: Mapping[int, str],
    reference: Georeference | None = None,
) -> Iterator[Row]:
    """For each plane, a row for each of `classes` and for any other label that is present."""
    areas = PixelAreas(reference or georeference_of(image) or Georeference(), planes[0].shape[:2])
    depth = next((axis.step for axis in axes if axis.name == "Z"), None)
    for plane, place in enumerate(plane_places(axes)):
        pixels, columns = measure(planes[plane], LABELS, image and planes_of(image)[plane], areas)
        if depth and areas.unit == "um2":
            columns["volume_um3"] = columns["area_um2"] * depth
        for label in sorted({*classes, *names, *np.flatnonzero(pixels).tolist()}):
            row = place | {"class": label} | ({"name": names.get(label, "")} if names else {})
            row |= {"pixels": pixels[label], "share": f"{pixels[label] / max(1, pixels.sum()):.6g}"}
            for name, values in columns.items():
                digits = 9 if name.startswith("mean") else 12
                row[name] = "" if np.isnan(values[label]) else f"{values[label]:.{digits}g}"
            yield row


def plane_places(axes: tuple[Axis, ...]) -> list[Row]:
    """Each plane's number, and its place along each axis if there are two; all from 0."""
    letters = [axis.name.lower() for axis in axes] if len(axes) > 1 else []
    return [
        {"plane": plane, **dict(zip(letters, place, strict=False))} if axes else {}
        for plane, place in enumerate(np.ndindex(*sizes(axes)))
    ]


def write(file: BinaryIO, rows: Sequence[Row]) -> None:
    """Write the rows, with every column that any has. Users' names stay text."""
    columns = dict.fromkeys(name for row in [*rows, {"class": 0}] for name in row)
    text = io.StringIO()
    table = csv.DictWriter(text, sorted(columns, key=lambda c: ORDER.index(c.partition("_")[0])))
    table.writeheader()
    for row in rows:
        table.writerow(
            row | {c: FORMULA.sub(r"\1'", row[c]) for c in ("image", "name") if c in row}
        )
    content = text.getvalue()
    encoding = "ascii" if content.isascii() else "utf-8-sig"  # a mark for Excel
    file.write(content.encode(encoding, "backslashreplace"))
