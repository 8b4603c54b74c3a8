"""OME-Zarr 0.4 and 0.5: yaozarrs reads the metadata, and Zarr the chunks."""

from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from gpuseg.base import limits
from gpuseg.base.band_names import numbered
from gpuseg.base.sources import Pixels
from gpuseg.base.stacks import Axis, Stack
from gpuseg.base.windows import Window
from gpuseg.io.destinations import zarr_metadata
from gpuseg.io.extras import needing
from gpuseg.io.georeference import Georeference
from gpuseg.io.lengths import MICROMETRES, SECONDS
from gpuseg.io.nodata import is_colour_array
from gpuseg.io.readers.chunked import ChunkedRaster
from gpuseg.io.readers.raster import Raster, ReadOptions, damaged, real

with needing("zarr", "OME-Zarr"):
    import zarr
    from yaozarrs.v05 import Multiscale

LETTERS = {"time": "T", "channel": "C"}


def open_zarr(path: Path, options: ReadOptions) -> Raster | Stack:
    """Open the first multiscale image of a group."""
    try:
        group = zarr.open_group(zarr.storage.LocalStore(path, read_only=True), mode="r")
        facts: Any = group.attrs.get("ome", dict(group.attrs))
        if "bioformats2raw.layout" in facts and "0" in group and "1" not in group:
            return open_zarr(path / "0", options)
        scales = facts.get("multiscales") and Multiscale.model_validate(facts["multiscales"][0])
        arrays: Any = [group[level.path] for level in scales.datasets] if scales else []
        labels = [one.get("label") for one in facts.get("omero", {}).get("channels", ())]
    except Exception as error:  # damaged metadata fails in many ways
        raise damaged(path, " ".join(str(error).split())) from error
    if not arrays:
        raise ValueError(f"{path} is not one OME-Zarr image: name the folder of one within it")
    options.check_level(len(arrays))
    array = arrays[options.level]
    if any(getattr(c, "codec_id", "") == "pickle" for c in (*array.filters, *array.compressors)):
        raise ValueError(f"{path} holds pickled objects, which are not read")
    letters = [LETTERS.get(axis.type, "Z") for axis in scales.axes[:-2]] + ["Y", "X"]
    if len({*letters}) != array.ndim or array.dtype.kind not in "buifc":
        raise ValueError(f"{path} is not numbers along time, channel, z, y and x")
    steps, starts = _grid(scales, options.level)
    place = Georeference().at_level(arrays[0].shape[-2:], array.shape[-2:])
    if steps[-1] and steps[-2]:
        size, position = (steps[-1], steps[-2]), (starts[-1], starts[-2])
        place = replace(place, pixel_size=size, unit="µm", position=position)
    count = array.shape[letters.index("C")] if "C" in letters else 1
    labels = labels if len(labels) == count else [None] * count
    names = [str(label or numbered(band)) for band, label in enumerate(labels)]
    outer = [Axis(*facts) for facts in zip(letters, array.shape, steps, starts, strict=True)][:-2]
    axes = tuple(axis for axis in outer if axis.name != "C" and axis.size > 1)
    limits.check_planes(prod(axis.size for axis in axes))
    planes = []
    for position in np.ndindex(*(1 if axis.name == "C" else axis.size for axis in outer)):
        index: Any = [
            None if axis.name == "C" else at for axis, at in zip(outer, position, strict=True)
        ]
        raster = ZarrRaster(path, array, index, names, options)
        raster.levels, raster.georeference = tuple(one.shape[-2:] for one in arrays), place
        planes.append(raster)
    return Stack(axes, planes) if axes else planes[0]


def _grid(scales: Any, level: int) -> tuple[list[float | None], list[float]]:
    """Each axis's step, if it has a unit, and its first coordinate, in micrometres or seconds."""
    steps, starts = np.ones(len(scales.axes)), np.zeros(len(scales.axes))
    own = scales.datasets[level].coordinateTransformations
    for change in (*own, *(scales.coordinateTransformations or ())):
        factors = np.array(getattr(change, "scale", 1))
        steps, starts = steps * factors, starts * factors + getattr(change, "translation", 0)
    units = [(MICROMETRES | SECONDS).get(axis.unit, 0) for axis in scales.axes]
    return [step or None for step in (steps * units).tolist()], (starts * units).tolist()


class ZarrRaster(ChunkedRaster):
    """One plane. `index` has its place along each leading axis, and None for the channels."""

    format = "OME-Zarr"

    def __init__(
        self,
        path: Path,
        array: Any,
        index: list[int | None],
        names: list[str],
        options: ReadOptions,
    ) -> None:
        self.path, self.files, self._array = path, tuple(zarr_metadata(path)), array
        self.bands = options.pick_bands(names)
        self._index = tuple(self.bands if at is None else at for at in index)
        self.set_size(array.shape[-2:], len(self.bands), array.dtype)
        self.band_names = tuple(names[band] for band in self.bands)
        self.colour, self.block_shape = is_colour_array(self.dtype, len(names)), array.chunks[-2:]
        self.storage = f"chunks of {' x '.join(map(str, array.chunks))}"
        self.cut()

    def decode(self, window: Window) -> Pixels:
        try:
            values = self._array.oindex[*self._index, *window.slices]
        except MemoryError:
            raise
        except Exception as error:  # each codec has errors of its own
            raise damaged(self.path, error) from error
        bands = np.broadcast_to(real(values), (len(self.bands), *window.shape))
        return Pixels(bands.astype(self.dtype).transpose(1, 2, 0), None)
