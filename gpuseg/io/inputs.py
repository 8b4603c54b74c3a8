"""Whatever a caller passes as an image or a mask, as a checked source."""

import os
from typing import Any

import numpy as np

from gpuseg import io
from gpuseg.base import limits
from gpuseg.base.arrays import is_dask
from gpuseg.base.sources import ArraySource, MaskedSource, Source


def as_source(image: Any, mask: Any = None, channel_axis: int = -1) -> Source:
    """Wrap an array, a path or an opened file, with its mask, and check the limits."""
    source = _wrap(image, channel_axis)
    limits.check_size(*source.shape)
    if mask is None:
        return source
    if isinstance(mask, str | os.PathLike):
        mask = io.open_labels(mask)
    if not isinstance(mask, Source) and len(np.shape(mask)) != 2:
        raise ValueError(
            f"the mask has shape {np.shape(mask)}, "
            f"but must have one value for each pixel of the image, {source.shape[:2]}"
        )
    return MaskedSource(source, _wrap(mask, -1))


def _wrap(image: Any, channel_axis: int) -> Source:
    if isinstance(image, Source):
        return image
    if isinstance(image, str | os.PathLike):
        return io.open(image, channel_axis=None if channel_axis == -1 else channel_axis)
    if is_dask(image):
        from gpuseg.base.dask_source import DaskSource

        return DaskSource(image, channel_axis)
    return ArraySource(image, channel_axis)
