"""Fit a method on images that are made to agree, and keep what a model must know of them."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from gpuseg.base.band_names import identify, in_order
from gpuseg.base.missing import announce, empty_bands, leave_out
from gpuseg.base.origin import pixel_metres
from gpuseg.base.sources import Source
from gpuseg.base.threads import serial_blas
from gpuseg.methods.base import Fittable, Request
from gpuseg.model.model import Model
from gpuseg.model.provenance import Provenance, common_reading
from gpuseg.pipeline import suitability
from gpuseg.pipeline.appearance import Appearance, Recorder
from gpuseg.pipeline.sample import ImageSampler
from gpuseg.pipeline.tiles import Labeller


def fit_labeller(sources: Sequence[Source], settings: Fittable, request: Request) -> Labeller:
    """Learn the classes alone, for images that are labelled straight away."""
    with serial_blas():
        sampler = ImageSampler(sources, request.seed, request.backend)
        return Labeller(settings.fit(sampler, request), sampler.value_map)


def fit_model(sources: Sequence[Source], settings: Fittable, request: Request) -> Model:
    """Learn the classes, and how to tell whether another image suits them."""
    reading = common_reading(sources)
    sources, empty = _same_bands(sources)
    recorders = [Recorder(source, 1 / len(sources)) for source in sources]
    labeller = fit_labeller(recorders, settings, request)
    spots = [spots for recorder in recorders for spots in recorder.spots]
    sizes = list(filter(None, map(pixel_metres, sources)))
    provenance = Provenance(
        Appearance.fit(spots, labeller.value_map),
        _names(sources),
        empty,
        sqrt(min(sizes) * max(sizes)) if sizes else None,
    )
    model = Model(labeller, np.result_type(*{s.dtype for s in sources}), reading, provenance)
    if model.has_textures:
        suitability.check_pixel_sizes(sizes)
    return model


def _same_bands(sources: Sequence[Source]) -> tuple[Sequence[Source], tuple[int, ...]]:
    """The images with their bands in one order, less any that one of them leaves empty."""
    if len({source.shape[2] for source in sources}) > 1:
        return sources, ()  # which the sampler refuses
    names = _names(sources)
    sources = [in_order(source, names) for source in sources]
    empty = tuple(sorted({band for source in sources for band in empty_bands(source)}))
    if len(empty) == sources[0].shape[2]:
        raise ValueError("every band is empty in one image or another: fit the images apart")
    announce(sources[0], empty)
    return [leave_out(source, empty) for source in sources], empty


def _names(sources: Sequence[Source]) -> tuple[str, ...]:
    return next((source.band_names for source in sources if identify(source.band_names)), ())
