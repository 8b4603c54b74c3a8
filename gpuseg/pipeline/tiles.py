"""The one tile function, and the stream of tiles that threads and files are built on."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import lcm
from typing import TypeVar

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.sources import ArraySource, NoValidPixelError, Pixels, Source
from gpuseg.base.streams import LabelStream
from gpuseg.base.threads import ordered_map
from gpuseg.base.windows import Window, cover
from gpuseg.methods.base import Classifier, Tile
from gpuseg.pipeline.value_map import ValueMap

SMALLEST_TILE = 128  # below this the halo is most of a tile, and splitting frees no memory
TILE_STEP = 64  # default tiles are equal, as nearly as multiples of this can be

Result = TypeVar("Result")


@dataclass(frozen=True)
class Labeller:
    """A fitted method with its value map: all that is needed to label any window."""

    classifier: Classifier
    value_map: ValueMap
    reach: int = 0  # pixels beyond the classifier's halo that the result depends on too

    def context(self, window: Window, shape: tuple[int, int]) -> Window:
        """The pixels that the labels of `window` depend on."""
        halo = self.classifier.halo + self.value_map.halo + self.reach
        return window.grown(halo, self.classifier.align, shape)

    def plan(self, source: Source, tile: int | None, backend: Backend) -> list[Window]:
        """The tiles to label an image in."""
        return plan(source, tile, self.classifier.align, backend, self.classifier.magnification)

    def label(self, source: Source, window: Window, backend: Backend) -> Array:
        """Label one window on the backend, in smaller parts if memory runs out."""
        parts = in_parts(lambda part: self._label_whole(source, part, backend), window)
        first, found = next(parts)
        if first == window:
            return found
        labels = backend.xp.empty(window.shape, np.uint8)
        labels[first.within(window).slices] = found
        for part, found in parts:
            labels[part.within(window).slices] = found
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
        with backend.computing():
            labels = self.classifier.label(tile, backend)
        return (
            labels[core] if tile.valid is None else labels[core] * tile.valid[core].view(np.uint8)
        )


def plan(
    source: Source, tile: int | None, align: int, backend: Backend, magnification: int = 1
) -> list[Window]:
    """Cut an image into tiles of `tile` pixels a side, or of the size that suits the backend."""
    shape = height, width = source.shape[:2]
    if tile is not None:
        return list(cover(shape, round_up(tile, align)))
    if max(shape) * magnification <= backend.least_tile:
        return [Window(0, 0, *shape)]
    side = backend.tile_side(source.shape[2], source.on_device) // magnification
    rows, columns = -(-height // side), -(-width // side)
    workers = 1 if source.on_device else backend.workers
    while (
        rows * columns < workers and max(height / rows, width / columns) >= 2 * backend.least_tile
    ):
        taller = height / rows >= width / columns
        rows, columns = rows + taller, columns + (not taller)
    step = lcm(align, TILE_STEP)
    tall, wide = round_up(-(-height // rows), step), round_up(-(-width // columns), step)
    return list(cover(shape, tall, wide))


def in_parts(
    work: Callable[[Window], Result], window: Window, align: int = 1
) -> Iterator[tuple[Window, Result]]:
    """Do `work` on a window, or on ever smaller aligned parts of it while memory runs out."""
    try:
        found = [(window, work(window))]
    except MemoryError:
        if max(window.shape) <= max(SMALLEST_TILE, align):
            raise
        found = []  # the parts wait until the error has let go of the arrays in its frames
    yield from found
    for part in () if found else cover(window.shape, round_up(-(-max(window.shape) // 2), align)):
        yield from in_parts(work, part.moved(window.top, window.left), align)


def map_tiles(
    work: Callable[[Window], Result], windows: list[Window], source: Source, backend: Backend
) -> Iterator[Result]:
    """Do `work` on each window, several at a time. It has to wait for what it queues."""

    def in_lane(window: Window) -> Result:
        with backend.lane():
            return work(window)

    if source.on_device:  # its owner's stream may still be writing it, which lanes would not await
        return map(work, windows)
    return ordered_map(in_lane, windows, min(backend.workers, len(windows)))


def stream(labeller: Labeller, source: Source, tile: int | None, backend: Backend) -> LabelStream:
    """Label an image into host memory, with reading, computing and the consumer overlapped."""
    windows = labeller.plan(source, tile, backend)

    def work(window: Window) -> tuple[Window, Array]:
        return window, backend.download(labeller.label(source, window, backend))

    return labeller.stream_of(source, lambda: map_tiles(work, windows, source, backend))


def label_image(labeller: Labeller, source: Source, tile: int | None, backend: Backend) -> Array:
    """Label a whole image: on the backend if it lives on the device, else in host memory."""
    windows = labeller.plan(source, tile, backend)
    if source.on_device and len(windows) == 1:
        labels = backend.xp.ascontiguousarray(labeller.label(source, windows[0], backend))
    else:
        labels = (backend.xp if source.on_device else np).empty(source.shape[:2], np.uint8)

        def work(window: Window) -> None:
            found = labeller.label(source, window, backend)
            if source.on_device:
                labels[window.slices] = found
            else:
                backend.download(found, labels[window.slices])

        deque(map_tiles(work, windows, source, backend), maxlen=0)
    # Looking would make the host wait, and whole numbers on a device have nothing to hide a pixel.
    plain = source.on_device and isinstance(source, ArraySource) and source.dtype.kind != "f"
    if not (plain or labels.any()):
        raise NoValidPixelError
    return labels
