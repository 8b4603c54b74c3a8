"""Turn what callers pass into checked sources, settings and requests."""

import os
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

import gpuseg
from gpuseg import backends, limits
from gpuseg.arrays import is_dask
from gpuseg.limits import whole_number
from gpuseg.methods.base import Fittable, Request
from gpuseg.sources import ArraySource, MaskedSource, Source

if TYPE_CHECKING:
    from gpuseg.methods.crf import Crf

Method: TypeAlias = "str | Fittable | Crf"
Seed: TypeAlias = "int | np.random.Generator | None"
METHODS = {"hybrid": "Hybrid", "crf": "Crf", "mrf-em": "MrfEm"}


def as_source(image: Any, mask: Any = None, channel_axis: int = -1) -> Source:
    """Wrap an array, a path or an opened file, with its mask, and check the limits."""
    source = _wrap(image, channel_axis)
    limits.check_size(*source.shape)
    if mask is None:
        return source
    if isinstance(mask, str | os.PathLike):
        mask = gpuseg.io.open_labels(mask)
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
        return gpuseg.open(image, channel_axis=None if channel_axis == -1 else channel_axis)
    if is_dask(image):
        from gpuseg.pipeline.lazy import DaskSource

        return DaskSource(image, channel_axis)
    return ArraySource(image, channel_axis)


def as_settings(method: Method) -> "Fittable | Crf":
    """Return the settings object for a method's name, or check the one given."""
    if isinstance(method, str) and method in METHODS:
        return getattr(gpuseg, METHODS[method])()
    if isinstance(method, Fittable) or isinstance(method, gpuseg.Crf):  # noqa: SIM101 (lazy import)
        return method
    raise ValueError(
        f"method must be one of {', '.join(METHODS)}, or its settings object, not {method!r}"
    )


def as_request(n_classes: int | None, scale: int | None, rng: Seed, backend: str | None) -> Request:
    """Check the options that every method takes."""
    try:
        rng = np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(
            f"rng must be a seed of 0 or more, a numpy.random.Generator or None, not {rng!r}"
        ) from None
    return Request(
        whole_number("n_classes", n_classes, 1, limits.MAX_CLASSES),
        whole_number("scale", scale, 1, limits.MAX_SCALE),
        int(rng.integers(2**32)),
        backends.get(backend),
    )


def as_tile(tile: int | None) -> int | None:
    """Check a tile size."""
    return whole_number("tile", tile, 1, limits.MAX_SIDE)
