"""The public functions."""

from typing import Any

from gpuseg.api.options import Method, Seed, as_request, as_settings
from gpuseg.base.arrays import Array, is_dask
from gpuseg.base.limits import as_tile
from gpuseg.base.missing import without_empty_bands
from gpuseg.base.threads import serial_blas
from gpuseg.io.inputs import as_source
from gpuseg.methods.base import Fittable, Request
from gpuseg.model import Model
from gpuseg.model.fitting import fit_labeller, fit_model
from gpuseg.model.model import label, like_source
from gpuseg.pipeline.sample import ImageSampler


def segment(
    image: Any,
    n_classes: int | None = None,
    *,
    method: Method = "hybrid",
    mask: Any = None,
    channel_axis: int | None = None,
    scale: int | None = None,
    rng: Seed = 0,
    tile: int | None = None,
    backend: str | None = None,
) -> Array:
    """Split an image into texture and colour classes.

    Parameters
    ----------
    image : array (H, W) or with channels, path, or opened file
        Any real dtype and value range; NumPy, CuPy, Dask, xarray, Pillow or anything sliceable.
    n_classes : int, optional
        How many classes to return. The hybrid finds the count when it is None; mrf-em needs it,
        and the crf refuses it.
    method : "hybrid", "crf", "mrf-em", or a `Hybrid`, `Crf` or `MrfEm` settings object
    mask : array (H, W) or path, optional
        False or 0 where pixels are to be ignored. A georeferenced one is aligned to the image.
    channel_axis : int, optional
        Which axis of a 3-D array holds the channels. None means the last, and refuses a shape
        that looks like bands first or a volume.
    scale : int, optional
        1 asks for pixel classes, and 2 or more for texture classes with cells of that many pixels.
        Raising it groups coarser patterns, and loses small regions. None lets the fit choose.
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
    source = without_empty_bands(as_source(image, mask, channel_axis))
    if isinstance(settings, Fittable):
        return label(fit_labeller([source], settings, request), image, source, tile, backend)
    from gpuseg.pipeline import whole

    _check_crf(image, request)
    return like_source(whole.segment(source, settings, request, tile), source)


def fit(
    images: Any,
    n_classes: int | None = None,
    *,
    method: Method = "hybrid",
    mask: Any = None,
    channel_axis: int | None = None,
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
    return fit_model(sources, settings, request)


def diagnose(
    image: Any,
    n_classes: int | None = None,
    *,
    method: Method = "hybrid",
    mask: Any = None,
    channel_axis: int | None = None,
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
    source = without_empty_bands(as_source(image, mask, channel_axis))
    if isinstance(settings, Fittable):
        with serial_blas():
            return settings.diagnose(ImageSampler([source], request.seed, request.backend), request)
    from gpuseg.pipeline import whole

    _check_crf(image, request)
    return whole.diagnose(source, settings, request, tile)


def _check_crf(image: Any, request: Request) -> None:
    if request.n_classes is not None:
        raise ValueError("the crf finds its own class count: use the hybrid to ask for one")
    if is_dask(image):
        raise ValueError("the crf labels an image as a whole: use the hybrid for a Dask array")
