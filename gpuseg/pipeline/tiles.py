"""The one tile function, and the stream of tiles that threads and files are built on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import lcm

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.sources import NoValidPixelError, Pixels, Source
from gpuseg.base.streams import LabelStream
from gpuseg.base.threads import ordered_map, serial_blas
from gpuseg.base.windows import Window, cover
from gpuseg.methods.base import Classifier, Tile
from gpuseg.pipeline.value_map import ValueMap

SMALLEST_TILE = 128  # below this the halo is most of a tile, and splitting frees no memory
SHARED_TILE = 384  # an image is not cut finer than this just to occupy every worker
TILE_STEP = 64  # default tiles are equal, as nearly as multiples of this can be


@dataclass(frozen=True)
class Labeller:
    """A fitted method with its value map: all that is needed to label any window."""

    classifier: Classifier
    value_map: ValueMap

    def context(self, window: Window, shape: tuple[int, int]) -> Window:
        """The pixels that the labels of `window` depend on."""
        return window.grown(
            self.classifier.halo + self.value_map.halo, self.classifier.align, shape
        )

    def plan(self, source: Source, tile: int | None, backend: Backend) -> list[Window]:
        """The tiles to label an image in."""
        return plan(source, tile, self.classifier.align, backend, self.classifier.magnification)

    def label(self, source: Source, window: Window, backend: Backend) -> Array:
        """Label one window on the backend, in smaller parts if memory runs out."""
        try:
            return self._label_whole(source, window, backend)
        except MemoryError:
            if max(window.shape) <= SMALLEST_TILE:
                raise
        labels = backend.xp.empty(window.shape, np.uint8)
        for part in cover(window.shape, -(-max(window.shape) // 2)):
            placed = part.moved(window.top, window.left)
            labels[part.slices] = self.label(source, placed, backend)
        return labels

    def stream_of(
        self, source: Source, tiles: Callable[[], Iterator[tuple[Window, Array]]]
    ) -> LabelStream:
        """The stream whose `tiles` are this labeller's labels of `source`."""
        fitted = self.classifier
        settings = {"method": fitted.method, "scale": fitted.scale, "n_classes": fitted.n_classes}
        return LabelStream(source.shape[:2], fitted.n_classes, tiles, source, settings)

    def tile(self, pixels: Pixels, window: Window, backend: Backend) -> Tile:
        """A window's pixels for the classifier. One that has a `mixing` may get them as planes."""
        fitted, origin = self.classifier, window[:2]
        if (mixing := getattr(fitted, "mixing", None)) is None:
            return self.value_map.apply(pixels, fitted.align, backend, origin)
        return self.value_map.apply_mixed(
            pixels, fitted.align, backend, origin, mixing, fitted.scale
        )

    def _label_whole(self, source: Source, window: Window, backend: Backend) -> Array:
        outer = self.context(window, source.shape[:2])
        pixels, core = source.read(outer), window.within(outer).slices
        if isinstance(pixels.valid, np.ndarray) and not pixels.valid[core].any():
            return backend.xp.zeros(window.shape, np.uint8)
        tile = self.tile(pixels, outer, backend)
        del pixels
        with serial_blas():
            labels = self.classifier.label(tile, backend)
        return labels[core] if tile.valid is None else labels[core] * tile.valid[core]


def plan(
    source: Source, tile: int | None, align: int, backend: Backend, magnification: int = 1
) -> list[Window]:
    """Cut an image into tiles of `tile` pixels a side, or of the size that suits the backend."""
    shape = height, width = source.shape[:2]
    if tile is not None:
        return list(cover(shape, round_up(tile, align)))
    side = backend.tile_side(source.shape[2], source.on_device) // magnification
    rows, columns = -(-height // side), -(-width // side)
    workers = 1 if source.on_device else backend.workers
    while rows * columns < workers and max(height / rows, width / columns) >= 2 * SHARED_TILE:
        taller = height / rows >= width / columns
        rows, columns = rows + taller, columns + (not taller)
    step = lcm(align, TILE_STEP)
    tall, wide = round_up(-(-height // rows), step), round_up(-(-width // columns), step)
    return list(cover(shape, tall, wide))


def stream(labeller: Labeller, source: Source, tile: int | None, backend: Backend) -> LabelStream:
    """Label an image into host memory, with reading, computing and the consumer overlapped."""
    windows = labeller.plan(source, tile, backend)

    def work(window: Window) -> tuple[Window, Array]:
        with backend.lane():
            return window, backend.download(labeller.label(source, window, backend))

    # A device image may still be being written by its owner's stream, which lanes would not await.
    def work_in_order(window: Window) -> tuple[Window, Array]:
        return window, backend.download(labeller.label(source, window, backend))

    def tiles() -> Iterator[tuple[Window, Array]]:
        if source.on_device:
            return map(work_in_order, windows)
        return ordered_map(work, windows, min(backend.workers, len(windows)))

    return labeller.stream_of(source, tiles)


def label_image(labeller: Labeller, source: Source, tile: int | None, backend: Backend) -> Array:
    """Label a whole image: on the backend if it lives on the device, else in host memory."""
    if not source.on_device:
        labels = np.empty(source.shape[:2], np.uint8)
        for window, part in stream(labeller, source, tile, backend):
            labels[window.slices] = part
        return labels
    labels = backend.xp.empty(source.shape[:2], np.uint8)
    for window in labeller.plan(source, tile, backend):
        labels[window.slices] = labeller.label(source, window, backend)
    if not labels.any():
        raise NoValidPixelError
    return labels
