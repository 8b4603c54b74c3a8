"""Send an image to the GPU while the host is busy with its fit."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import copy

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.sources import ArraySource, MaskedSource, Pixels, Source
from gpuseg.base.windows import Window

MEMORY_SHARE = 0.25  # of the free memory, that an image may take beside its tiles


@contextmanager
def prefetched(source: Source, backend: Backend) -> Iterator[Source]:
    """Start to upload an image in memory, and give the source to label it from afterwards.

    Any other image is given back as it is, and so is one that is small or would crowd the GPU.
    """
    image = source.image if isinstance(source, MaskedSource) else source
    in_memory = type(image) is ArraySource and type(image.array) is np.ndarray
    height, width, bands = image.shape
    if (
        not in_memory
        or backend.xp is np
        or height * width <= backend.least_tile**2
        or height * width * bands * image.dtype.itemsize > MEMORY_SHARE * backend.free_memory()
    ):
        yield source
        return
    with ThreadPoolExecutor(1, thread_name_prefix="gpuseg") as pool:
        uploaded: Source = _Uploaded(image, pool.submit(_upload, image, backend))
        if isinstance(source, MaskedSource):
            source = copy(source)
            source.image, uploaded = uploaded, source
        yield uploaded


def _upload(image: Source, backend: Backend) -> Array | None:
    """None if others have taken the memory since: tiles then come from the host as usual."""
    with suppress(MemoryError), backend.lane():
        values = backend.upload(image.read(Window(0, 0, *image.shape[:2])).values)
        backend.download(values[-1, -1])  # waits, as other streams will read it
        return values
    return None


class _Uploaded(Source):
    """A host image, whose labels go to the host, with its values on the device."""

    def __init__(self, image: Source, values: Future[Array | None]) -> None:
        self.image, self.values = image, values
        self.shape, self.dtype, self.band_names = image.shape, image.dtype, image.band_names

    def read(self, window: Window) -> Pixels:
        values = self.values.result()
        return self.image.read(window) if values is None else Pixels(values[window.slices], None)
