"""Whatever a caller passes as an image, a mask or labels, as a checked source."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from gpuseg import io
from gpuseg.base import limits
from gpuseg.base.arrays import adopted, is_dask
from gpuseg.base.origin import georeference_of
from gpuseg.base.sources import ArraySource, MaskedSource, Source
from gpuseg.base.stacks import JoinedPlanes, Stack, axes_of, from_planes, label_shape, planes_of
from gpuseg.io import array_stacks
from gpuseg.io.array_stacks import PlaneAxis
from gpuseg.io.masks import Layer, on_planes

VECTOR_SUFFIXES = (".gpkg", ".shp", ".geojson", ".json")


def as_source(
    image: Any,
    mask: Any = None,
    channel_axis: int | None = None,
    plane_axis: PlaneAxis = None,
    as_tagged: bool = False,
) -> Source:
    """Wrap an array, a path or an opened file, with its mask, and check the limits.

    A stack becomes `JoinedPlanes`. `as_tagged` gives the values that a version-1 model was fitted
    on: see `Image.as_tagged`.
    """
    if path := path_of(image):
        image = io.open(path, channel_axis=channel_axis, plane_axis=plane_axis)
    source = _wrap(image, channel_axis, plane_axis, as_tagged)
    planes, shape = planes_of(source), label_shape(source)
    limits.check_size(*planes[0].shape)
    if mask is None:
        return source
    layer = as_layer(mask, shape, "the mask")
    masks = on_planes(layer, georeference_of(source), shape, len(planes))
    return from_planes(axes_of(source), list(map(MaskedSource, planes, masks)))


def as_layer(layer: Any, shape: tuple[int, ...], what: str) -> Layer:
    """Wrap a mask or hints for an image whose labels have `shape`, its planes' axes first."""
    if isinstance(layer, str | os.PathLike) and Path(layer).suffix.lower() in VECTOR_SUFFIXES:
        from gpuseg.io import vectors

        return vectors.read(Path(layer))
    if not is_described(layer) and len(np.shape(layer)) not in (2, len(shape)):
        raise ValueError(
            f"{what} has shape {np.shape(layer)}, but must have one value for each pixel of the "
            f"image, {shape}"
        )
    return as_codes(layer, len(shape) - 2)


def as_codes(codes: Any, plane_axes: int = 0) -> Source:
    """Wrap labels or a mask, whose numbers count as they are: a palette's indices, unscaled.

    Where they do not say for themselves, up to `plane_axes` of their first axes are planes.
    """
    if isinstance(codes, str | os.PathLike):
        from gpuseg.io.reading import open_codes

        codes = open_codes(codes, plane_axes)
    if _is_a(codes, "PIL.Image", "Image") or isinstance(codes, list | tuple):
        codes = np.asarray(codes)
    leading = 0 if is_described(codes) else min(plane_axes, len(np.shape(codes)) - 2)
    if isinstance(codes, Source | Stack):
        return codes if isinstance(codes, Source) else JoinedPlanes(codes)
    source = _wrap(codes, None, tuple(range(leading)) or None, True)
    limits.check_size(*planes_of(source)[0].shape)
    return source


def is_described(codes: Any) -> bool:
    """Whether labels or a mask say for themselves which their axes are."""
    return isinstance(codes, str | os.PathLike | Source | Stack) or is_xarray(codes)


def is_xarray(image: Any) -> bool:
    """Whether this is a DataArray or a Dataset."""
    return _is_a(image, "xarray", "DataArray") or _is_a(image, "xarray", "Dataset")


def path_of(image: Any) -> Any:
    """What to open for a path, a list of band files or a Pillow image of a file; else None."""
    if _is_a(image, "PIL.Image", "Image"):
        from gpuseg.io.pillow_images import untouched_file

        return untouched_file(image)
    names = image if isinstance(image, list | tuple) and image else [image]
    return image if all(isinstance(name, str | os.PathLike) for name in names) else None


def _wrap(image: Any, channel_axis: int | None, plane_axis: PlaneAxis, as_tagged: bool) -> Source:
    image = adopted(image)
    if isinstance(image, Source | Stack):
        image = image.as_tagged() if as_tagged and hasattr(image, "as_tagged") else image
        return JoinedPlanes(image) if isinstance(image, Stack) else image
    if is_xarray(image):
        from gpuseg.io.data_arrays import open_data_array

        return open_data_array(image, channel_axis, plane_axis, raw=as_tagged)
    if _is_a(image, "PIL.Image", "Image"):
        from gpuseg.io.pillow_images import as_array

        return ArraySource(as_array(image))
    if plane_axis is None:
        return _wrap_array(image, channel_axis)
    array = image if hasattr(image, "shape") else np.asarray(image)

    def plane(index: array_stacks.Index, channels: int | None) -> Source:
        return _wrap_array(array_stacks.plane_at(array, index), channels)

    return JoinedPlanes(array_stacks.split(tuple(array.shape), plane_axis, channel_axis, plane))


def _wrap_array(array: Any, channel_axis: int | None) -> Source:
    wrapper = ArraySource
    if is_dask(array):
        from gpuseg.base.dask_source import DaskSource

        wrapper = DaskSource
    source = wrapper(array, -1 if channel_axis is None else channel_axis)
    if channel_axis is None:
        limits.check_size(*source.shape)
        limits.check_channels_last(source.shape)
    return source


def _is_a(image: Any, module: str, name: str) -> bool:
    """As `isinstance`, without importing a library that the caller has not."""
    return isinstance(image, getattr(sys.modules.get(module), name, ()))
