"""The driver of the crf, which reads an image by tile but labels it as a whole."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base import limits
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.sources import ArraySource, MaskedSource, Pixels, Source
from gpuseg.base.threads import serial_blas
from gpuseg.base.windows import Window
from gpuseg.methods.base import Request
from gpuseg.methods.crf import Crf, pyramid
from gpuseg.methods.crf.levels import LevelLabels, descend
from gpuseg.methods.scale import USUAL_CELL
from gpuseg.pipeline.sample import ImageSampler
from gpuseg.pipeline.tiles import in_parts, map_tiles, plan

MAX_PIXELS = 1 << 32  # the bottom level's sites are numbered in int32


@dataclass(frozen=True)
class LevelRecord:
    """What happened at one level."""

    site: int  # pixels a side
    labels: Array  # (rows, columns) uint8, one for each site, numbered as the final labels are
    threshold: int  # the D that the votes used, in the units of the level's features
    changes: list[int]  # how many sites each sweep changed

    @property
    def sweeps(self) -> int:
        return len(self.changes)


@dataclass(frozen=True)
class CrfDiagnostics:
    """The labels that `segment` gives, and the levels that led to them, from the top down."""

    labels: Array
    levels: list[LevelRecord]


def segment(source: Source, settings: Crf, request: Request, tile: int | None) -> Array:
    """Label an image: on the backend if it lives on the device, else in host memory."""
    backend = request.backend
    with serial_blas():
        pixels, levels = _start(source, settings, request, tile)
        _paint(deque(levels, maxlen=1)[0], pixels, backend)
    return pixels if source.on_device else backend.download(pixels)


def diagnose(source: Source, settings: Crf, request: Request, tile: int | None) -> CrfDiagnostics:
    """Label an image, and keep each level's labels, D and sweeps."""
    backend = request.backend
    with serial_blas():
        pixels, descent = _start(source, settings, request, tile)
        levels = list(descent)
    numbers = _paint(levels[-1], pixels, backend)
    records = [
        LevelRecord(
            site,
            numbers[backend.download(labels)],
            int(backend.download(relaxation.pool.threshold)[0]),
            relaxation.history(),
        )
        for site, labels, relaxation in levels
    ]
    return CrfDiagnostics(backend.download(pixels), records)


def bytes_per_pixel(depth: int, settings: Crf, top: int) -> float:
    """The peak memory for `depth` features, beside that of the tiles being read.

    The grids hold a third as many sites as there are pixels, of 2 bytes a feature. Roughness pools
    the bottom deviations in 32 bits. Labels, validity and the masks of the sites to sweep take 4
    bytes; sweeping all sites lists them, with their most different voters. The top level works in
    64 bits.
    """
    listed = 5 if settings.schedule == "paper" else 0
    return (2 / 3 + 1 / 6) * depth + 4 + listed + (16 * depth + 200) / top**2


def _start(
    source: Source, settings: Crf, request: Request, tile: int | None
) -> tuple[Array, Iterator[LevelLabels]]:
    """Read the image. Return its valid pixels as uint8 0 or 1, and the levels to come."""
    backend = request.backend
    if not isinstance(settings.features, str):
        source = _feature_source(source, settings.features)
    depth = source.shape[2] * (2 if settings.deviations else 1)
    usual = request.scale or pyramid.TOP_CELLS * USUAL_CELL
    _check_room(source, usual, bytes_per_pixel(depth, settings, usual), backend)
    sampler = ImageSampler([source], request.seed, backend)
    top, value_map = pyramid.top_site(sampler, request.scale, backend), sampler.value_map
    grids = pyramid.allocate(source.shape, depth, top, backend)
    pixels = backend.xp.empty(source.shape[:2], np.uint8)

    def read(window: Window) -> None:
        outer = window.grown(top + value_map.halo, top, source.shape[:2])
        part = value_map.apply(source.read(outer), top, backend, outer[:2])
        pyramid.fill(grids, part, window, backend)
        pixels[window.slices] = 1 if part.valid is None else part.valid[window.within(outer).slices]

    def wait() -> None:  # lanes and the caller's stream share the grids, in no order of their own
        if not source.on_device:
            backend.download(pixels[0, :1])

    def work(window: Window) -> None:
        deque(in_parts(read, window, top), maxlen=0)
        wait()

    wait()
    deque(map_tiles(work, plan(source, tile, top, backend), source, backend), maxlen=0)
    return pixels, descend(grids, settings, request.seed, backend)


def _check_room(source: Source, top: int, per_pixel: float, backend: Backend) -> None:
    count = round_up(source.shape[0], top) * round_up(source.shape[1], top)
    advice = "Use the hybrid, which works tile by tile, or fewer bands or a coarser level"
    if count > MAX_PIXELS:
        raise ValueError(f"the crf takes up to {MAX_PIXELS:,} pixels, not {count:,}. {advice}")
    if count * per_pixel > (free := backend.free_memory()):
        raise ValueError(
            f"the crf needs {count * per_pixel / 1e9:.1f} GB of memory for this image "
            f"({per_pixel:.1f} bytes a pixel), and {free / 1e9:.1f} GB are free. {advice}"
        )


def _paint(level: LevelLabels, pixels: Array, backend: Backend) -> Array:
    """Turn valid pixels into labels 1..K, and return the number that each site label got."""
    rows, columns = (-(-length // level.site) for length in pixels.shape)
    unpadded = backend.xp.ascontiguousarray(level.labels[:rows, :columns])
    used = backend.download(backend.relabel.present(unpadded))[1:] != 0
    numbers = np.zeros(256, np.uint8)
    numbers[1 + np.argsort(~used, kind="stable")] = np.arange(1, 256)
    backend.relabel.paint(level.labels, level.site, backend.upload(numbers), pixels)
    return numbers


def _feature_source(image: Source, features: Array) -> Source:
    """The user's feature image, valid where it and the image both are."""
    source = ArraySource(features)
    limits.check_size(*source.shape)
    if source.shape[:2] != image.shape[:2]:
        raise ValueError(
            f"the feature image has shape {source.shape[:2]}, with any features on a last axis, "
            f"but the image has {image.shape[:2]}"
        )
    return MaskedSource(source, _Validity(image))


class _Validity(Source):
    """An image's valid pixels, as a mask."""

    def __init__(self, image: Source) -> None:
        self.image, self.shape, self.dtype = image, (*image.shape[:2], 1), np.dtype(bool)

    def read(self, window: Window) -> Pixels:
        return Pixels(self.image.read_many([window])[0].usable()[:, :, None], None)
