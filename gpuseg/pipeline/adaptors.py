"""Classifiers that change what another one returns, so that any driver can run them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.methods.base import Classifier, Tile


@dataclass(frozen=True, eq=False)
class _Adaptor(Classifier):
    inner: Classifier

    @property
    def method(self) -> str:  # type: ignore[override]
        return self.inner.method

    @property
    def n_classes(self) -> int:
        return self.inner.n_classes

    @property
    def scale(self) -> int:
        return self.inner.scale

    @property
    def level(self) -> str:
        return self.inner.level

    @property
    def align(self) -> int:
        return self.inner.align

    @property
    def halo(self) -> int:
        return self.inner.halo

    @property
    def magnification(self) -> int:
        return self.inner.magnification

    @property
    def mixing(self) -> Array | None:
        """See `Labeller.tile`."""
        return getattr(self.inner, "mixing", None)

    def confidence(self, tile: Tile, backend: Backend, areas: tuple[float, ...] = ()) -> Array:
        return self.inner.confidence(tile, backend, areas)

    def to_arrays(self) -> dict[str, Array]:
        return self.inner.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], bands: int) -> Self:
        raise TypeError("a model file holds the inner classifier")


@dataclass(frozen=True, eq=False)
class Renumbered(_Adaptor):
    """The inner classes under other numbers, which several may share."""

    numbers: tuple[int, ...]  # of the inner classes 1, 2, ...

    @property
    def n_classes(self) -> int:
        return len({*self.numbers})

    def label(self, tile: Tile, backend: Backend) -> Array:
        table = np.zeros(256, np.uint8)
        table[1 : 1 + len(self.numbers)] = self.numbers
        labels = backend.xp.ascontiguousarray(self.inner.label(tile, backend))
        result = backend.xp.ones(labels.shape, np.uint8)
        backend.relabel.paint(labels, 1, backend.upload(table), result)
        return result


@dataclass(frozen=True, eq=False)
class Confidence(_Adaptor):
    """Confidence in place of labels. It is 1 at least, as 0 marks the invalid pixels."""

    areas: tuple[float, ...]

    def label(self, tile: Tile, backend: Backend) -> Array:
        return backend.xp.maximum(self.confidence(tile, backend, self.areas), np.uint8(1))


def numbers_of(classifier: Classifier) -> tuple[int, ...]:
    """The number that each fitted class has in the labels."""
    if isinstance(classifier, Renumbered):
        return classifier.numbers
    return tuple(range(1, classifier.n_classes + 1))


def renumbered(classifier: Classifier, numbers: tuple[int, ...]) -> Classifier:
    """The fitted classes under these numbers, at no cost if they are their own."""
    inner = classifier.inner if isinstance(classifier, Renumbered) else classifier
    return inner if numbers == numbers_of(inner) else Renumbered(inner, numbers)
