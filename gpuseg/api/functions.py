"""The public functions."""

import os
from pathlib import Path
from typing import Any

from gpuseg.api.options import Method, Seed, as_request, as_settings, check_hinting
from gpuseg.base.arrays import is_dask
from gpuseg.base.limits import as_tile
from gpuseg.base.missing import without_empty_bands
from gpuseg.base.sources import Source
from gpuseg.base.stacks import axes_of
from gpuseg.base.threads import serial_blas
from gpuseg.io.array_stacks import PlaneAxis
from gpuseg.io.band_files import check_not_bands
from gpuseg.io.hints import read as read_hints
from gpuseg.io.inputs import as_source
from gpuseg.methods.base import Fittable, Request
from gpuseg.model import Model
from gpuseg.model.fitting import fit_labeller, fit_model
from gpuseg.model.labelling import label, like_image
from gpuseg.pipeline.prefetch import prefetched
from gpuseg.pipeline.sample import ImageSampler


def segment(
    image: Any,
    n_classes: int | None = None,
    *,
    method: Method = "hybrid",
    hints: Any = None,
    hints_field: str | None = None,
    mask: Any = None,
    channel_axis: int | None = None,
    plane_axis: PlaneAxis = None,
    scale: int | None = None,
    rng: Seed = 0,
    tile: int | None = None,
    backend: str | None = None,
) -> Any:
    """Split an image into texture and colour classes.

    Parameters
    ----------
    image : array (H, W) or with channels, path, or opened file
        Any real dtype and value range; NumPy, CuPy, Dask, xarray, Pillow or anything sliceable.
    n_classes : int, optional
        How many classes to return. The hybrid finds the count when it is None; mrf-em needs it,
        and the crf refuses it.
    method : "hybrid", "crf", "mrf-em", or a `Hybrid`, `Crf` or `MrfEm` settings object
    hints : array (H, W), label file or vector file, optional
        A few pixels of each class that is wanted, and 0 elsewhere. The labels have their numbers.
    hints_field : str, optional
        The field of a vector file that holds each shape's class, as a number or a name.
    mask : array (H, W) or path, optional
        False or 0 where pixels are to be ignored. A georeferenced one is aligned to the image,
        and a vector file gives the area to label.
    channel_axis : int, optional
        Which axis of a 3-D array holds the channels. None means the last, and refuses a shape
        that looks like bands first or a volume.
    plane_axis : int, or two of them, optional
        Which axis of an array holds the planes of a stack. They share one set of classes.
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
    labels : uint8 array (H, W), or (planes, H, W)
        1..K for classes and 0 for invalid pixels. CuPy for a CuPy image, lazy Dask for a Dask
        one, a DataArray for xarray, else NumPy.
    """
    settings, tile = as_settings(method), as_tile(tile)
    request = as_request(n_classes, scale, rng, backend)
    check_hinting(hints is not None, hints_field, settings, request)
    source = without_empty_bands(as_source(image, mask, channel_axis, plane_axis))
    if isinstance(settings, Fittable):
        guide = settings if hints is None else read_hints([hints], [source], hints_field)
        with prefetched(source, request.backend) as ready:
            labeller = fit_labeller([source], guide, request)
            labels = label(labeller, ready, is_dask(image), tile, backend)
    else:
        from gpuseg.pipeline import whole

        _check_crf(image, source, request)
        labels = whole.segment(source, settings, request, tile)
    return like_image(labels, image, source, channel_axis, plane_axis)


def fit(
    images: Any,
    n_classes: int | None = None,
    *,
    method: Method = "hybrid",
    hints: Any = None,
    hints_field: str | None = None,
    mask: Any = None,
    channel_axis: int | None = None,
    plane_axis: PlaneAxis = None,
    scale: int | None = None,
    rng: Seed = 0,
    tile: int | None = None,
    backend: str | None = None,
) -> Model:
    """Learn the classes of an image, or of a list of images, from a bounded sample.

    The options are those of `segment`; `tile` has no effect on a fit. With a list of images,
    `mask` is one mask for all or a list with one entry (or None) for each. So is `hints`,
    where one for all has to be georeferenced.
    """
    settings = as_settings(method)
    if not isinstance(settings, Fittable):
        raise ValueError("the crf labels one image as a whole and has no model: use the hybrid")
    as_tile(tile)
    request = as_request(n_classes, scale, rng, backend)
    check_hinting(hints is not None, hints_field, settings, request)
    if not isinstance(images, list | tuple):
        images, mask, hints = [images], [mask], hints if hints is None else [hints]
    if not images:
        raise ValueError("the list of images is empty")
    masks = mask if isinstance(mask, list | tuple) else [mask] * len(images)
    if len(masks) != len(images):
        raise ValueError(f"there are {len(images)} images but {len(masks)} masks")
    if len(paths := [Path(one) for one in images if isinstance(one, str | os.PathLike)]) > 1:
        check_not_bands(paths, "pass gpuseg.open([...]) to stack them, or each file opened")
    sources = [as_source(*one, channel_axis, plane_axis) for one in zip(images, masks, strict=True)]
    guide = settings if hints is None else read_hints(hints, sources, hints_field)
    return fit_model(sources, guide, request)


def diagnose(
    image: Any,
    n_classes: int | None = None,
    *,
    method: Method = "hybrid",
    mask: Any = None,
    channel_axis: int | None = None,
    plane_axis: PlaneAxis = None,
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
    source = without_empty_bands(as_source(image, mask, channel_axis, plane_axis))
    if isinstance(settings, Fittable):
        with serial_blas():
            return settings.diagnose(ImageSampler([source], request.seed, request.backend), request)
    from gpuseg.pipeline import whole

    _check_crf(image, source, request)
    return whole.diagnose(source, settings, request, tile)


def _check_crf(image: Any, source: Source, request: Request) -> None:
    if axes_of(source):
        raise ValueError("the crf labels one image as a whole: use the hybrid, or choose a plane")
    if request.n_classes is not None:
        raise ValueError("the crf finds its own class count: use the hybrid to ask for one")
    if is_dask(image):
        raise ValueError("the crf labels an image as a whole: use the hybrid for a Dask array")
