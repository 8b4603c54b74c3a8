"""A fitted model: the same classes on any number of images."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpuseg import backends, io
from gpuseg.base.arrays import Array, is_dask
from gpuseg.base.limits import as_tile
from gpuseg.base.origin import reading_of
from gpuseg.base.sources import Source
from gpuseg.base.streams import LabelStream
from gpuseg.io.inputs import as_source
from gpuseg.pipeline import suitability, tiles
from gpuseg.pipeline.tiles import Labeller


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The classes that `gpuseg.fit` found. It is immutable, so threads may share it."""

    labeller: Labeller
    dtype: np.dtype[Any]  # of the images it was fitted on
    # The options of `gpuseg.open` that change what its classes mean; None if it saw only arrays.
    reading: Mapping[str, Any] | None = None

    @property
    def n_classes(self) -> int:
        """Labels run from 1 to this; an image need not hold them all."""
        return self.labeller.classifier.n_classes

    @property
    def n_bands(self) -> int:
        return len(self.labeller.value_map.low)

    @property
    def method(self) -> str:
        return self.labeller.classifier.method

    @property
    def scale(self) -> int:
        """The texture cell size in pixels, as given or as chosen from the image."""
        return self.labeller.classifier.scale

    def __repr__(self) -> str:
        return (
            f"<gpuseg.Model: {self.method}, {self.n_classes} classes, "
            f"{self.n_bands} bands, scale {self.scale}>"
        )

    def predict(
        self,
        image: Any,
        *,
        mask: Any = None,
        channel_axis: int = -1,
        tile: int | None = None,
        backend: str | None = None,
    ) -> Array:
        """Label an image with this model's classes. Arguments and result are as in `segment`.

        A path is opened with the model's `reading` options.
        Raises ValueError if the image's bands or value range do not suit the model.
        """
        source = as_source(self._opened(image), mask, channel_axis)
        self.check(source, lazily=is_dask(image))
        return label(self.labeller, image, source, as_tile(tile), backend)

    def stream(
        self,
        image: Any,
        *,
        mask: Any = None,
        channel_axis: int = -1,
        tile: int | None = None,
        backend: str | None = None,
    ) -> LabelStream:
        """Like `predict`, but tile by tile on demand: `gpuseg.write` takes the result."""
        source = as_source(self._opened(image), mask, channel_axis)
        self.check(source)
        return tiles.stream(self.labeller, source, as_tile(tile), backends.get(backend))

    def check(self, source: Source, lazily: bool = False) -> None:
        """Raise ValueError if the model does not suit an opened image.

        With `lazily`, pixels are read only if the dtype gives cause for doubt.
        """
        suitability.check_bands(self.labeller.value_map, source)
        if self.reading is not None and (reading := reading_of(source)) is not None:
            _check_reading(self.reading, reading)
        if not lazily or source.dtype != self.dtype:
            suitability.check_range(self.labeller.value_map, self.dtype, source)

    def _opened(self, image: Any) -> Any:
        is_path = isinstance(image, str | os.PathLike)
        return io.open(image, **self.reading) if is_path and self.reading else image

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
        """Write the model to one file, atomically."""
        from gpuseg.model import file as model_file

        model_file.save(path, self.labeller, self.dtype, self.reading, overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a saved model. Raises ValueError if the file is damaged or is not one."""
        from gpuseg.model import file as model_file

        return cls(*model_file.load(path))


def _check_reading(fitted: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Other bands or another level may be just what another file needs; another `log` cannot."""
    if fitted.get("log") != given.get("log"):
        how = "with" if fitted.get("log") else "without"
        raise ValueError(f"the model was fitted {how} log: read the image {how} it too")
    for name, default in (("bands", "all"), ("level", 0), ("skip_glass", False)):
        then, now = fitted.get(name, default), given.get(name, default)
        if then != now:
            message = f"the model was fitted with {name} {then}, and the image is read with {now}"
            warnings.warn(message, stacklevel=4)


def label(
    labeller: Labeller, image: Any, source: Source, tile: int | None, backend: str | None
) -> Array:
    """Label `source`, and return the kind of array that `image` is."""
    if is_dask(image):
        from gpuseg.pipeline.lazy import label_lazily

        return label_lazily(labeller, source, tile, backend)
    return like_source(tiles.label_image(labeller, source, tile, backends.get(backend)), source)


def like_source(labels: Array, source: Source) -> Array:
    """Move labels to the device if the image came from there."""
    return backends.get("cuda").upload(labels) if source.on_device else labels
