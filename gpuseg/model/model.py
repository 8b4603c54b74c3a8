"""A fitted model: the same classes on any number of images."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpuseg import backends, io
from gpuseg.base import class_names
from gpuseg.base.arrays import is_dask
from gpuseg.base.band_names import COLOURS, NoSuchBandError, own_names, same_names
from gpuseg.base.limits import as_tile
from gpuseg.base.origin import pixel_metres, reading_of
from gpuseg.base.sources import Source
from gpuseg.base.stacks import axes_of, planes_of
from gpuseg.base.streams import LabelStream, StackStream, Stream
from gpuseg.io.array_stacks import PlaneAxis
from gpuseg.io.inputs import as_source, path_of
from gpuseg.methods import doubt
from gpuseg.model.labelling import label, like_image
from gpuseg.model.provenance import Provenance, check_reading
from gpuseg.pipeline import adaptors, suitability, tiles
from gpuseg.pipeline.tiles import Labeller

if TYPE_CHECKING:
    from gpuseg.io.image import Image, ImageStack


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The classes that `gpuseg.fit` found. It is immutable, so threads may share it."""

    labeller: Labeller
    dtype: np.dtype[Any]  # of the images it was fitted on
    # The options of `gpuseg.open` that change what its classes mean; None if it saw only arrays.
    reading: Mapping[str, Any] | None
    provenance: Provenance
    _names: tuple[tuple[int, str], ...] = ()

    @property
    def n_classes(self) -> int:
        """How many `classes` there are; an image need not hold them all."""
        return self.labeller.classifier.n_classes

    @property
    def classes(self) -> tuple[int, ...]:
        """The labels: 1 to `n_classes`, unless hints or a merge left other numbers."""
        return tuple(sorted({*self._numbers}))

    @property
    def names(self) -> dict[int, str]:
        """The name of each class that has one."""
        return dict(self._names)

    @property
    def shares(self) -> dict[int, float]:
        """About how much of the fitted images each class covers. Version-1 models do not know."""
        pairs = list(zip(self._numbers, self.provenance.shares, strict=False))
        return {c: sum(share for n, share in pairs if n == c) for c in self.classes if pairs}

    @property
    def _numbers(self) -> tuple[int, ...]:
        return adaptors.numbers_of(self.labeller.classifier)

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
        return self.method == "mrf-em" or self.scale > 1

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

    def renamed(self, names: Mapping[int, str]) -> Self:
        """A model in which these classes have these names. An empty one removes a name."""
        class_names.checked(names), self._check_classes(names)
        return replace(self, _names=tuple(class_names.checked(self.names | dict(names)).items()))

    def merged(self, classes: Iterable[int]) -> Self:
        """A model in which these classes are one, with the lowest of their numbers.

        It has the first name among them. The other classes keep their numbers.
        """
        group = sorted(self._check_classes(classes))
        if len(group) < 2:
            raise ValueError(f"a merge needs two classes or more, not {group}")
        numbers = tuple(group[0] if number in group else number for number in self._numbers)
        names = self.names
        names[group[0]] = next(filter(None, [names.pop(number, "") for number in group]), "")
        return replace(self.numbered(numbers), _names=()).renamed(names)

    def numbered(self, numbers: tuple[int, ...]) -> Self:
        """A model that labels each class of the fit, in their order, with one of `numbers`."""
        classifier = adaptors.renumbered(self.labeller.classifier, numbers)
        return replace(self, labeller=replace(self.labeller, classifier=classifier))

    def _check_classes(self, classes: Iterable[int]) -> set[int]:
        given = list(classes) if isinstance(classes, Iterable) else [classes]
        if unknown := [one for one in given if np.ndim(one) or one not in self.classes]:
            known = ", ".join(map(str, self.classes))
            raise ValueError(f"the model has no class {unknown[0]!r}: its classes are {known}")
        return set(map(int, given))

    def predict(
        self,
        image: Any,
        *,
        mask: Any = None,
        channel_axis: int | None = None,
        plane_axis: PlaneAxis = None,
        tile: int | None = None,
        backend: str | None = None,
        force: bool = False,
    ) -> Any:
        """Label an image with this model's classes. Arguments and result are as in `segment`.

        A path is opened with the model's `reading` options, and named bands are found by name.
        Raises ValueError if the image has other bands, has another pixel size than the model's
        textures, or is mostly unlike every class. `force` labels it all the same.
        """
        source, tile = self._as_fitted(image, mask, channel_axis, plane_axis, force), as_tile(tile)
        check = None
        if is_dask(image) and not (force or axes_of(source)) and source.dtype == self.dtype:
            check = self._likeness.check_patches
        elif not force:
            self._likeness.check(source)
        labels = label(self.labeller, source, is_dask(image), tile, backend, check)
        return like_image(labels, image, source, channel_axis, plane_axis)

    def confidence(self, image: Any, **options: Any) -> Any:
        """How sure each label is: uint8 from 1 to 100, and 0 on invalid pixels.

        It is low between classes, and on pixels unlike every class. The options and the kind of
        array are those of `predict`.
        """
        result = self._as_confidence().predict(image, **options)
        return result.rename("confidence") if hasattr(result, "rename") else result

    def _as_confidence(self) -> Self:
        classifier = adaptors.Confidence(self.labeller.classifier, self.provenance.shares)
        reach = doubt.reach(self.scale) if self.has_textures and self.method != "hints" else 0
        return replace(self, labeller=replace(self.labeller, classifier=classifier, reach=reach))

    def stream(
        self,
        image: Any,
        *,
        mask: Any = None,
        channel_axis: int | None = None,
        plane_axis: PlaneAxis = None,
        tile: int | None = None,
        backend: str | None = None,
        force: bool = False,
    ) -> Stream:
        """Like `predict`, but tile by tile on demand: `gpuseg.write` takes the result."""
        source = self.prepare(
            image, mask=mask, channel_axis=channel_axis, plane_axis=plane_axis, force=force
        )
        tile, chosen = as_tile(tile), backends.get(backend)
        return self.stream_by(
            source, lambda m, plane: tiles.stream(m.labeller, plane, tile, chosen)
        )

    def stream_by(self, source: Source, driver: Callable[[Self, Source], LabelStream]) -> Stream:
        """The stream of a prepared image, each plane of which `driver` labels with a model."""
        doubting = self._as_confidence()
        streams = [
            replace(
                driver(self, plane),
                classes=self.classes,
                names=self.names,
                confidence=driver(doubting, plane),
            )
            for plane in planes_of(source)
        ]
        return StackStream(streams, source) if axes_of(source) else streams[0]

    def prepare(
        self,
        image: Any,
        *,
        mask: Any = None,
        channel_axis: int | None = None,
        plane_axis: PlaneAxis = None,
        force: bool = False,
    ) -> Source:
        """An image as the model reads it. Raises ValueError where `predict` would."""
        source = self._as_fitted(image, mask, channel_axis, plane_axis, force)
        if not force:
            self._likeness.check(source)
        return source

    def open(
        self, path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]], **options: Any
    ) -> "Image | ImageStack":
        """Like `gpuseg.open`, with the model's `reading` for the options that are not given."""
        reading = dict(self.reading or {}) | options
        if "bands" in reading.keys() - options.keys() and own_names(self.band_names) - {*COLOURS}:
            by_name: dict[str, Any] = reading | {"bands": self.band_names}
            with suppress(NoSuchBandError):  # they may be in the same places under other names
                return io.open(path, **by_name)
        return io.open(path, **reading)

    def _as_fitted(
        self, image: Any, mask: Any, channel_axis: int | None, plane_axis: PlaneAxis, force: bool
    ) -> Source:
        """The bands and values that the model was fitted on, checked without reading them."""
        if path := path_of(image):
            image = self.open(path, channel_axis=channel_axis, plane_axis=plane_axis)
        source = as_source(image, mask, channel_axis, plane_axis, self.provenance.as_tagged)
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
