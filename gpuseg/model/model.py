"""A fitted model: the same classes on any number of images."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpuseg import backends, io
from gpuseg.base.arrays import Array, is_dask
from gpuseg.base.band_names import COLOURS, NoSuchBandError, own_names, same_names
from gpuseg.base.limits import as_tile
from gpuseg.base.origin import pixel_metres, reading_of
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.streams import LabelStream
from gpuseg.io.inputs import as_source, path_of
from gpuseg.model.provenance import Provenance, check_reading
from gpuseg.pipeline import suitability, tiles
from gpuseg.pipeline.tiles import Labeller

if TYPE_CHECKING:
    from gpuseg.io.image import Image


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The classes that `gpuseg.fit` found. It is immutable, so threads may share it."""

    labeller: Labeller
    dtype: np.dtype[Any]  # of the images it was fitted on
    # The options of `gpuseg.open` that change what its classes mean; None if it saw only arrays.
    reading: Mapping[str, Any] | None
    provenance: Provenance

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

    @property
    def level(self) -> str:
        """What the classes are told apart by, in words: "pixels", or textures at a scale."""
        return self.labeller.classifier.level

    @property
    def has_textures(self) -> bool:
        """Whether the classes depend on the pixel size, as pixel classes do not."""
        return self.method != "hybrid" or self.scale > 1

    @property
    def band_names(self) -> tuple[str, ...]:
        """The fitted bands' names, or none if they had none."""
        return self.provenance.band_names

    @property
    def pixel_size(self) -> float | None:
        """The side of the fitted images' pixels in metres, if it is known."""
        return self.provenance.pixel_size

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
        channel_axis: int | None = None,
        tile: int | None = None,
        backend: str | None = None,
        force: bool = False,
    ) -> Array:
        """Label an image with this model's classes. Arguments and result are as in `segment`.

        A path is opened with the model's `reading` options, and named bands are found by name.
        Raises ValueError if the image has other bands, has another pixel size than the model's
        textures, or is mostly unlike every class. `force` labels it all the same.
        """
        source, tile = self._as_fitted(image, mask, channel_axis, force), as_tile(tile)
        if is_dask(image) and not force and source.dtype == self.dtype:
            return label(self.labeller, image, source, tile, backend, self._likeness.check_patches)
        if not force:
            self._likeness.check(source)
        return label(self.labeller, image, source, tile, backend)

    def stream(
        self,
        image: Any,
        *,
        mask: Any = None,
        channel_axis: int | None = None,
        tile: int | None = None,
        backend: str | None = None,
        force: bool = False,
    ) -> LabelStream:
        """Like `predict`, but tile by tile on demand: `gpuseg.write` takes the result."""
        source = self.prepare(image, mask=mask, channel_axis=channel_axis, force=force)
        return tiles.stream(self.labeller, source, as_tile(tile), backends.get(backend))

    def prepare(
        self, image: Any, *, mask: Any = None, channel_axis: int | None = None, force: bool = False
    ) -> Source:
        """An image as the model reads it. Raises ValueError where `predict` would."""
        source = self._as_fitted(image, mask, channel_axis, force)
        if not force:
            self._likeness.check(source)
        return source

    def open(self, path: str | os.PathLike[str], **options: Any) -> "Image":
        """Like `gpuseg.open`, with the model's `reading` for the options that are not given."""
        reading = dict(self.reading or {}) | options
        if "bands" in reading.keys() - options.keys() and own_names(self.band_names) - {*COLOURS}:
            by_name: dict[str, Any] = reading | {"bands": self.band_names}
            with suppress(NoSuchBandError):  # they may be in the same places under other names
                return io.open(path, **by_name)
        return io.open(path, **reading)

    def _as_fitted(self, image: Any, mask: Any, channel_axis: int | None, force: bool) -> Source:
        """The bands and values that the model was fitted on, checked without reading them."""
        if path := path_of(image):
            image = self.open(path, channel_axis=channel_axis)
        source = as_source(image, mask, channel_axis, self.provenance.as_tagged)
        source = self.provenance.same_bands(source, self.n_bands, self.reading, force)
        suitability.check_bands(self.labeller.value_map, source)
        if self.has_textures and not force:
            suitability.check_pixel_size(self.pixel_size, pixel_metres(source))
        if self.reading is not None and (reading := reading_of(source)) is not None:
            check_reading(self.reading, reading, same_names(source.band_names, self.band_names))
        return source

    @property
    def _likeness(self) -> suitability.Likeness:
        return suitability.Likeness(self.provenance.appearance, self.labeller.value_map, self.dtype)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool | None = None) -> None:
        """Write the model to one file, atomically.

        By default it replaces only another model. `overwrite=True` replaces any file but an
        image, and False none.
        """
        from gpuseg.model import file as model_file

        model_file.save(path, self, overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a saved model. Raises ValueError if the file is damaged or is not one."""
        from gpuseg.model import file as model_file

        return cls(*model_file.load(path))


def label(
    labeller: Labeller,
    image: Any,
    source: Source,
    tile: int | None,
    backend: str | None,
    check: Callable[[list[Pixels]], None] | None = None,
) -> Array:
    """Label `source`, and return the kind of array that `image` is.

    A Dask image's probes are put to `check` when its labels are computed.
    """
    if is_dask(image):
        from gpuseg.pipeline.lazy import label_lazily

        return label_lazily(labeller, source, tile, backend, check)
    return like_source(tiles.label_image(labeller, source, tile, backends.get(backend)), source)


def like_source(labels: Array, source: Source) -> Array:
    """Move labels to the device if the image came from there."""
    return backends.get("cuda").upload(labels) if source.on_device else labels
