"""The public functions."""

from typing import Any

import numpy as np

from gpuseg.api.options import Method, Seed, as_request, as_settings
from gpuseg.base.arrays import Array, is_dask
from gpuseg.base.limits import as_tile
from gpuseg.base.origin import reading_of
from gpuseg.base.sources import Source
from gpuseg.base.threads import serial_blas
from gpuseg.io.inputs import as_source
from gpuseg.methods.base import Fittable, Request
from gpuseg.model import Model
from gpuseg.model.model import label, like_source
from gpuseg.pipeline.sample import ImageSampler
from gpuseg.pipeline.tiles import Labeller


def segment(
    image: Any,
    n_classes: int | None = None,
    *,
    method: Method = "hybrid",
    mask: Any = None,
    channel_axis: int = -1,
    scale: int | None = None,
    rng: Seed = 0,
    tile: int | None = None,
    backend: str | None = None,
) -> Array:
    """Split an image into texture and colour classes.

    Parameters
    ----------
    image : array (H, W) or with channels, path, or opened file
        Any real dtype and value range; NumPy, CuPy, Dask or anything sliceable.
    n_classes : int, optional
        How many classes to return. The hybrid finds the count when it is None; mrf-em needs it,
        and the crf refuses it.
    method : "hybrid", "crf", "mrf-em", or a `Hybrid`, `Crf` or `MrfEm` settings object
    mask : array (H, W) or path, optional
        False or 0 where pixels are to be ignored.
    channel_axis : int
        Which axis of a 3-D array holds the channels.
    scale : int, optional
        The texture cell size in pixels, chosen from the image when None. Raising it groups
        coarser patterns into one texture, and loses small regions.
    rng : int, numpy.random.Generator or None
        The same seed gives the same labels; None draws a fresh one.
    tile : int, optional
        Pixels a side to work on at once. It changes memory and speed, never the labels.
    backend : "cuda" or "numpy", optional
        None takes the one chosen at import.

    Returns
    -------
    labels : uint8 array (H, W)
        1..K for classes and 0 for invalid pixels. CuPy for a CuPy image, lazy Dask for a Dask
        one, else NumPy.
    """
    settings, tile = as_settings(method), as_tile(tile)
    request = as_request(n_classes, scale, rng, backend)
    source = as_source(image, mask, channel_axis)
    if isinstance(settings, Fittable):
        return label(_fit([source], settings, request).labeller, image, source, tile, backend)
    from gpuseg.pipeline import whole

    _check_crf(image, request)
    return like_source(whole.segment(source, settings, request, tile), source)


def fit(
    images: Any,
    n_classes: int | None = None,
    *,
    method: Method = "hybrid",
    mask: Any = None,
    channel_axis: int = -1,
    scale: int | None = None,
    rng: Seed = 0,
    tile: int | None = None,
    backend: str | None = None,
) -> Model:
    """Learn the classes of an image, or of a list of images, from a bounded sample.

    The options are those of `segment`; `tile` has no effect on a fit. With a list of images,
    `mask` is one mask for all or a list with one entry (or None) for each.
    """
    settings = as_settings(method)
    if not isinstance(settings, Fittable):
        raise ValueError("the crf labels one image as a whole and has no model: use the hybrid")
    as_tile(tile)
    request = as_request(n_classes, scale, rng, backend)
    if not isinstance(images, list | tuple):
        images, mask = [images], [mask]
    if not images:
        raise ValueError("the list of images is empty")
    masks = mask if isinstance(mask, list | tuple) else [mask] * len(images)
    if len(masks) != len(images):
        raise ValueError(f"there are {len(images)} images but {len(masks)} masks")
    sources = [as_source(*pair, channel_axis) for pair in zip(images, masks, strict=True)]
    return _fit(sources, settings, request)


def diagnose(
    image: Any,
    n_classes: int | None = None,
    *,
    method: Method = "hybrid",
    mask: Any = None,
    channel_axis: int = -1,
    scale: int | None = None,
    rng: Seed = 0,
    tile: int | None = None,
    backend: str | None = None,
) -> Any:
    """Run a method as `segment` does, and return its intermediate results as NumPy arrays.

    The hybrid gives its sequence of merges; the crf each level's labels, D and sweeps; mrf-em the
    filtered images, the starting labels and the energy per EM round.
    """
    settings, tile = as_settings(method), as_tile(tile)
    request = as_request(n_classes, scale, rng, backend)
    source = as_source(image, mask, channel_axis)
    if isinstance(settings, Fittable):
        with serial_blas():
            return settings.diagnose(ImageSampler([source], request.seed, request.backend), request)
    from gpuseg.pipeline import whole

    _check_crf(image, request)
    return whole.diagnose(source, settings, request, tile)


def _fit(sources: list[Source], settings: Fittable, request: Request) -> Model:
    reading = _common_reading(sources)
    with serial_blas():
        sampler = ImageSampler(sources, request.seed, request.backend)
        classifier = settings.fit(sampler, request)
    dtype = np.result_type(*{source.dtype for source in sources})
    return Model(Labeller(classifier, sampler.value_map), dtype, reading)


def _common_reading(sources: list[Source]) -> dict[str, Any] | None:
    """The reading options that all the files among `sources` share, or None with no file."""
    readings = [reading for reading in map(reading_of, sources) if reading is not None]
    if len({reading.get("log") for reading in readings}) > 1:
        raise ValueError("some images were opened with log and some without: open all alike")
    if not readings:
        return None
    return {k: v for k, v in readings[0].items() if all(other.get(k) == v for other in readings)}


def _check_crf(image: Any, request: Request) -> None:
    if request.n_classes is not None:
        raise ValueError("the crf finds its own class count: use the hybrid to ask for one")
    if is_dask(image):
        raise ValueError("the crf labels an image as a whole: use the hybrid for a Dask array")
