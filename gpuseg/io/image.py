"""An opened file."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import rasterio

from gpuseg.arrays import Array
from gpuseg.io.georeference import Georeference
from gpuseg.sources import Pixels, Source
from gpuseg.windows import Window


class Image(Source):
    """A file that is read by window, from any thread or process."""

    path: Path
    files: tuple[Path, ...]  # every file that it is read from, masks and sidecars too
    band_names: tuple[str, ...]
    georeference: Georeference
    notices: tuple[str, ...]
    block_shape: tuple[int, int]  # rows and columns that are decoded together

    def __init__(self, path: Path) -> None:
        self.path, self.notices = path, ()
        with rasterio.open(path) as dataset:
            self.files = tuple(map(Path, dataset.files))
            self.shape, self.dtype = (*dataset.shape, dataset.count), np.dtype(dataset.dtypes[0])
            self.band_names = tuple(f"band {band}" for band in dataset.indexes)
            self.georeference, self.block_shape = Georeference.of(dataset), dataset.block_shapes[0]

    def read(self, window: Window) -> Pixels:
        with rasterio.open(self.path) as dataset:
            part = dataset.read(
                window=rasterio.windows.Window.from_slices(*window.slices), masked=True
            )
        return Pixels(part.data.transpose(1, 2, 0), ~np.ma.getmaskarray(part).any(0))

    def describe(self) -> str:
        """How the file was understood."""
        return f"{self.path}: {self.shape}"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.read(Window(0, 0, *self.shape[:2])).values, dtype)

    def close(self) -> None:
        """Release the file. It is opened again if it is read again."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
