"""Fit a method on images that are made to agree, and keep what a model must know of them."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from gpuseg.base.band_names import identify, in_order
from gpuseg.base.missing import announce, empty_bands, leave_out
from gpuseg.base.origin import pixel_metres
from gpuseg.base.patches import draw_patches, grid_shape
from gpuseg.base.sources import ArraySource, MaskedSource, Pixels, Source
from gpuseg.base.threads import serial_blas
from gpuseg.base.windows import Window
from gpuseg.io.hints import Hints
from gpuseg.methods.base import Fittable, Request
from gpuseg.model import hinting
from gpuseg.model.model import Model
from gpuseg.model.provenance import Provenance, common_reading
from gpuseg.pipeline import adaptors, suitability
from gpuseg.pipeline.appearance import Appearance, Recorder
from gpuseg.pipeline.sample import ImageSampler
from gpuseg.pipeline.tiles import Labeller

SAMPLE_SIDE, SAMPLE_PATCHES = 80, 64  # that the classes' shares are measured on
MAX_SAMPLED = 16  # images


def fit_labeller(
    sources: Sequence[Source], settings: Fittable | Hints, request: Request
) -> Labeller:
    """Learn the classes alone, for images that are labelled straight away."""
    with serial_blas():
        if isinstance(settings, Hints):
            return hinting.fit(sources, settings, request)
        sampler = ImageSampler(sources, request.seed, request.backend)
        return Labeller(settings.fit(sampler, request), sampler.value_map)


def fit_model(
    sources: Sequence[Source], settings: Fittable | Hints, request: Request, shares: bool = True
) -> Model:
    """Learn the classes, and how to tell whether another image suits them."""
    reading = common_reading(sources)
    sources, empty = _same_bands(sources)
    recorders = [Recorder(source, 1 / len(sources)) for source in sources]
    hints = settings if isinstance(settings, Hints) else None
    labeller = fit_labeller(sources if hints else recorders, settings, request)
    # Hints are on a small part of an image, so this sample is what shows how all of it looks.
    sample = _even_sample(recorders if hints else sources) if shares or hints else []
    spots = [spots for recorder in recorders for spots in recorder.spots]
    sizes = list(filter(None, map(pixel_metres, sources)))
    provenance = Provenance(
        Appearance.fit(spots, labeller.value_map),
        _names(sources),
        empty,
        sqrt(min(sizes) * max(sizes)) if sizes else None,
        shares=_shares(labeller, sample, request) if shares else (),
    )
    model = Model(labeller, np.result_type(*{s.dtype for s in sources}), reading, provenance)
    if model.has_textures:
        suitability.check_pixel_sizes(sizes)
    return model.renamed({n: hints.names.get(n, "") for n in model.classes}) if hints else model


def _even_sample(sources: Sequence[Source]) -> list[tuple[list[Pixels], int]]:
    """Patches from all over some of the images, with each image's size. A small one is whole."""
    chosen = sources[:: -(-len(sources) // MAX_SAMPLED)]
    count, rng, found = SAMPLE_PATCHES // len(chosen), np.random.default_rng(0), []
    for source in chosen:
        height, width, _ = source.shape
        if height * width <= count * SAMPLE_SIDE**2:
            patches = source.read_many([Window(0, 0, height, width)])
        else:
            grid = grid_shape((height, width), SAMPLE_SIDE, count)
            patches = draw_patches(source, SAMPLE_SIDE, 1, grid, rng)
        found += [(patches, height * width)] if patches else []
    return found


def _shares(
    labeller: Labeller, sample: list[tuple[list[Pixels], int]], request: Request
) -> tuple[float, ...]:
    numbers = adaptors.numbers_of(labeller.classifier)
    counts = np.zeros(len(numbers))
    for patches, size in sample:
        strip: Source = ArraySource(np.hstack([patch.values for patch in patches]))
        if not (usable := np.hstack([patch.usable() for patch in patches])).all():
            strip = MaskedSource(strip, ArraySource(usable))
        labels = labeller.label(strip, Window(0, 0, *strip.shape[:2]), request.backend)
        labels = request.backend.download(labels)
        counts += [np.count_nonzero(labels == n) * (size / labels.size) for n in numbers]
    return tuple(np.round(counts / max(1, counts.sum()), 4).tolist())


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
