"""Whatever a caller passes as an image, a mask or labels, as a checked source."""

import os
import sys
from typing import Any

import numpy as np

from gpuseg import io
from gpuseg.base import limits
from gpuseg.base.arrays import is_dask
from gpuseg.base.origin import georeference_of
from gpuseg.base.sources import ArraySource, MaskedSource, Source


def as_source(
    image: Any, mask: Any = None, channel_axis: int | None = None, as_tagged: bool = False
) -> Source:
    """Wrap an array, a path or an opened file, with its mask, and check the limits.

    `as_tagged` gives the values that a version-1 model was fitted on: see `Image.as_tagged`.
    """
    source = _wrap(path_of(image) or image, channel_axis, as_tagged)
    limits.check_size(*source.shape)
    if mask is None:
        return source
    mask = as_mask(mask, source.shape[:2])
    if place := georeference_of(source):
        from gpuseg.io.aligned_mask import aligned

        mask = aligned(mask, place, source.shape[:2])
    return MaskedSource(source, mask)


def as_mask(mask: Any, shape: tuple[int, int] | None = None) -> Source:
    """Wrap a mask for an image of `shape`, which only an error names."""
    if not is_plane(mask):
        raise ValueError(
            f"the mask has shape {np.shape(mask)}, but must have one value for each pixel of the "
            + (f"image, {shape}" if shape else "image")
        )
    return as_codes(mask)


def as_codes(codes: Any) -> Source:
    """Wrap labels or a mask, whose numbers count as they are: a palette's indices, unscaled."""
    if isinstance(codes, str | os.PathLike):
        return io.open_labels(codes)
    if isinstance(codes, Source):
        return codes
    source = _wrap(np.asarray(codes) if _is_a(codes, "PIL.Image", "Image") else codes, None, True)
    limits.check_size(*source.shape)
    return source


def is_plane(codes: Any) -> bool:
    """Whether labels or a mask have two dimensions, or say for themselves which those are."""
    described = isinstance(codes, str | os.PathLike | Source) or _is_a(codes, "xarray", "DataArray")
    return described or len(np.shape(codes)) == 2


def path_of(image: Any) -> str | os.PathLike[str] | None:
    """The file to open for an image that is a path, or a Pillow image that stands for one."""
    if _is_a(image, "PIL.Image", "Image"):
        from gpuseg.io.pillow_images import untouched_file

        return untouched_file(image)
    return image if isinstance(image, str | os.PathLike) else None


def _wrap(image: Any, channel_axis: int | None, as_tagged: bool) -> Source:
    if isinstance(image, str | os.PathLike):
        image = io.open(image, channel_axis=channel_axis)
    if isinstance(image, Source):
        return image.as_tagged() if as_tagged and hasattr(image, "as_tagged") else image
    if _is_a(image, "xarray", "DataArray"):
        from gpuseg.io.data_arrays import open_data_array

        return open_data_array(image, channel_axis, raw=as_tagged)
    if _is_a(image, "PIL.Image", "Image"):
        from gpuseg.io.pillow_images import as_array

        return ArraySource(as_array(image))
    wrapper = ArraySource
    if is_dask(image):
        from gpuseg.base.dask_source import DaskSource

        wrapper = DaskSource
    source = wrapper(image, -1 if channel_axis is None else channel_axis)
    if channel_axis is None:
        limits.check_size(*source.shape)
        limits.check_channels_last(source.shape)
    return source


def _is_a(image: Any, module: str, name: str) -> bool:
    """As `isinstance`, without importing a library that the caller has not."""
    return isinstance(image, getattr(sys.modules.get(module), name, ()))
