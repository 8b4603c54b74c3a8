"""Label an image or a stack, into the kind of array that the caller gave."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuseg import backends
from gpuseg.base.arrays import Array
from gpuseg.base.sources import NoValidPixelError, Pixels, Source
from gpuseg.base.stacks import axes_of, label_shape, planes_of
from gpuseg.base.streams import StackStream
from gpuseg.io.array_stacks import PlaneAxis
from gpuseg.io.inputs import is_xarray
from gpuseg.pipeline import tiles
from gpuseg.pipeline.tiles import Labeller


def label(
    labeller: Labeller,
    source: Source,
    lazy: bool,
    tile: int | None,
    backend: str | None,
    check: Callable[[list[Pixels]], None] | None = None,
) -> Array:
    """Label `source`. If `lazy`, its probes are put to `check` when its labels are computed."""
    planes, shape = planes_of(source), label_shape(source)
    if lazy:
        import dask.array as da

        from gpuseg.pipeline.lazy import label_lazily

        parts = [label_lazily(labeller, plane, tile, backend, check) for plane in planes]
        return da.stack(parts).reshape(shape) if axes_of(source) else parts[0]
    chosen = backends.get(backend)
    if not axes_of(source):
        return tiles.label_image(labeller, source, tile, chosen)
    if source.on_device:
        labels = chosen.xp.empty((len(planes), *shape[-2:]), np.uint8)
        for index, plane in enumerate(planes):
            for window in labeller.plan(plane, tile, chosen):
                labels[index][window.slices] = labeller.label(plane, window, chosen)
        if not labels.any():
            raise NoValidPixelError
        return labels.reshape(shape)
    labels = np.empty((len(planes), *shape[-2:]), np.uint8)
    streams = [tiles.stream(labeller, plane, tile, chosen) for plane in planes]
    for index, window, part in StackStream(streams, source):
        labels[index][window.slices] = part
    return labels.reshape(shape)


def like_image(
    labels: Array, image: Any, source: Source, channel_axis: int | None, plane_axis: PlaneAxis
) -> Any:
    """Give labels the coordinates of an xarray image, or the device of a CuPy one."""
    if is_xarray(image):
        from gpuseg.io import data_arrays

        return data_arrays.like(labels, image, channel_axis, plane_axis, "labels")
    return backends.get("cuda").upload(labels) if source.on_device else labels
