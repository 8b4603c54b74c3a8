"""OME-Zarr 0.4, whose chunks are the tile store's blocks.

The pyramid is in `labels/classes`, where viewers look for labels. The root is an image that points
to the same arrays, so that the folder opens on its own.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpuseg.base.stacks import sizes
from gpuseg.io.extras import needing
from gpuseg.io.tile_store import BLOCK, TileStore
from gpuseg.io.writers.description import Description
from gpuseg.palette import PALETTE

with needing("zarr", "OME-Zarr"):
    import zarr
    from numcodecs import Zlib
    from yaozarrs.v04 import Multiscale

NAME = "classes"
KINDS = {"T": ("time", "second"), "Z": ("space", "micrometer")}
UNITS = {"µm": "micrometer", "metre": "meter", "foot": "foot"}


def write(folder: Path, planes: Sequence[TileStore], about: Description) -> None:
    """Write each plane's pyramid, with the scale, the classes' colours and their names."""
    order = np.arange(len(planes)).reshape(sizes(about.axes))
    if about.axes and about.axes[0].name == "Z":  # time comes first
        order = order.T
    root = zarr.open_group(folder, mode="w-", zarr_format=2)
    labels = root.create_group("labels", attributes={"labels": [NAME]}).create_group(NAME)
    for number, first in enumerate(planes[0].levels):
        array = labels.create_array(
            str(number),
            shape=(*order.shape, *first.shape[:2]),
            chunks=(*[1] * order.ndim, BLOCK, BLOCK),
            dtype=first.dtype,
            compressors=Zlib(1),
            fill_value=0,
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
        for place, index in np.ndenumerate(order):
            blocks = zip(
                np.ndindex(first.sizes.shape),
                planes[int(index)].levels[number].packed(),
                strict=True,
            )
            for block, content in blocks:
                chunk = folder / array.path / array.metadata.encode_chunk_key((*place, *block))
                chunk.parent.mkdir(parents=True, exist_ok=True)
                chunk.write_bytes(content)
    count = len(planes[0].levels)
    root.attrs.update(
        {"multiscales": _scales(about, count, f"labels/{NAME}/"), "gpuseg": about.tags}
    )
    labels.attrs.update({"multiscales": _scales(about, count, ""), "image-label": _legend(about)})


def _scales(about: Description, count: int, prefix: str) -> list[dict[str, Any]]:
    """A level keeps the first of every two pixels, so all levels start at the same place."""
    place, leading = about.reference, sorted(about.axes)
    unit = UNITS.get(place.unit or "") if place.pixel_size else None
    across, down = place.pixel_size if place.pixel_size and unit else place.downsample
    axes = [(a.name.lower(), KINDS[a.name][0], a.step and KINDS[a.name][1]) for a in leading]
    axes += [("y", "space", unit), ("x", "space", unit)]
    start = [*(axis.start for axis in leading), *place.position[::-1]]
    datasets = []
    for level in range(count):
        scale = [*(axis.step or 1.0 for axis in leading), down * 2**level, across * 2**level]
        changes = [{"type": "scale", "scale": scale}, {"type": "translation", "translation": start}]
        datasets.append({"path": f"{prefix}{level}", "coordinateTransformations": changes})
    named = [dict(zip(("name", "type", "unit"), axis, strict=True)) for axis in axes]
    scales = Multiscale.model_validate({"name": NAME, "axes": named, "datasets": datasets})
    return [scales.model_dump(mode="json", exclude_none=True) | {"version": "0.4"}]


def _legend(about: Description) -> dict[str, Any]:
    legend: dict[str, Any] = {"version": "0.4", "source": {"image": "../../"}}
    if about.classes:
        colours = enumerate(PALETTE.tolist())
        legend["colors"] = [{"label-value": n, "rgba": [*rgb, 255]} for n, rgb in colours if n]
    if about.names:
        legend["properties"] = [{"label-value": n, "name": t} for n, t in about.names.items()]
    return legend
