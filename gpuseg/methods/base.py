"""What the pipeline hands to a method, and what it expects back."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import DTypeLike

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.patches import Place


@dataclass(frozen=True)
class Tile:
    """Part of an image on the backend, mirrored at the bottom and right to an aligned size.

    A `valid` that is true everywhere must give the same labels as None.
    """

    levels: Array  # (bands, h, w) int16 in 0..TOP_LEVEL, 0 on invalid pixels
    valid: Array | None  # (h, w) bool
    origin: tuple[int, int] = (0, 0)  # of the first pixel, in the image
    mixed: bool = False  # whether the bands have become planes of brightness and hues


@dataclass(frozen=True)
class Sample:
    """A whole small image, or a collage of square patches in scene order, each with a margin."""

    tile: Tile
    side: int = 0  # of a patch without its margin; 0 for a whole image
    margin: int = 0
    places: tuple[Place, ...] = ()  # of the patches, row by row; the last row may lack some

    def inner(self, grid: Array, cell: int) -> Array:
        """Drop the margins from an array (..., rows, columns) of cells of `cell` pixels."""
        if not self.margin:
            return grid
        edge, side = self.margin // cell, self.side // cell
        pitch, lead = side + 2 * edge, grid.shape[:-2]
        rows, columns = grid.shape[-2] // pitch, grid.shape[-1] // pitch
        patches = grid.reshape(*lead, rows, pitch, columns, pitch)
        cores = patches[..., edge : edge + side, :, edge : edge + side]
        return cores.reshape(*lead, rows * side, columns * side)


class Sampler(Protocol):
    """Draws bounded samples from the images that a method is fitted on."""

    bands: int
    shape: tuple[int, int]  # of the largest image

    @property
    def colours(self) -> Array:
        """The levels (bands, n) of some valid pixels, on the host."""

    def draw(
        self,
        side: int,
        margin: int,
        grid: int,
        align: int,
        mixing: Array,
        denser: int = 1,
        around: Iterable[Place] | None = None,
    ) -> Sample:
        """Return about `grid` x `grid` patches of planes, or the image if it is no larger.

        A whole image is padded to a multiple of `align`, which should divide a patch's pitch.
        There are fewer patches where memory calls for it, and `denser` times as many each way.
        They lie at random, or else round the first of the places in `around`.
        """


@dataclass(frozen=True)
class Request:
    """The checked options that every method takes."""

    n_classes: int | None
    scale: int | None
    seed: int  # below 2**32
    backend: Backend


class Classifier(ABC):
    """A fitted method. It holds host arrays only, so it can be saved or sent to a worker."""

    method: ClassVar[str]

    @property
    @abstractmethod
    def n_classes(self) -> int: ...

    @property
    @abstractmethod
    def scale(self) -> int:
        """The texture cell size in pixels."""

    @property
    def level(self) -> str:
        """What the classes are told apart by, in words."""
        return f"textures at scale {self.scale}"

    @property
    @abstractmethod
    def align(self) -> int:
        """Tiles start at multiples of this, and are padded to one."""

    @property
    @abstractmethod
    def halo(self) -> int:
        """No pixel further than this from an aligned block bears on that block's labels."""

    @property
    def magnification(self) -> int:
        """How many times larger than a tile, each way, the method's working arrays are."""
        return 1

    @abstractmethod
    def label(self, tile: Tile, backend: Backend) -> Array:
        """Return new uint8 labels (h, w) in 1..n_classes; the pipeline clears invalid pixels."""

    def confidence(self, tile: Tile, backend: Backend, areas: tuple[float, ...] = ()) -> Array:
        """Return how sure each of `label`'s labels is, (h, w) uint8 in 0..100.

        `areas` are the classes' shares of the fitted images, if those are known.
        """
        raise ValueError(f"the method {self.method} gives no confidence")

    @abstractmethod
    def to_arrays(self) -> dict[str, Array]:
        """Everything that `label` depends on, as plain arrays."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Mapping[str, Array], bands: int) -> Self:
        """Undo `to_arrays`. Raise ValueError for anything that `label` could not safely use."""

    @classmethod
    def migrated(cls, arrays: Mapping[str, Array], version: int) -> Mapping[str, Array]:
        """The arrays of a model file of an earlier format `version`, as they are saved today."""
        return arrays


class Fittable(ABC):
    """The settings of a method that learns classes from a sample and then labels tile by tile."""

    @abstractmethod
    def fit(self, sampler: Sampler, request: Request) -> Classifier: ...

    @abstractmethod
    def diagnose(self, sampler: Sampler, request: Request) -> Any:
        """Fit, and return a record of the steps."""


def stored(
    arrays: Mapping[str, Array],
    name: str,
    dtype: DTypeLike,
    shape: tuple[int | None, ...] = (),
    bounds: tuple[float, float] | None = None,
) -> Array:
    """Take one array of a saved model, checked. None in `shape` stands for any length."""
    if name not in arrays:
        raise ValueError(f"{name} is missing")
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    if not fits or array.dtype != dtype:
        raise ValueError(f"{name} has the wrong shape or type")
    low, high = bounds or (-np.inf, np.inf)
    if not (np.isfinite(array) & (array >= low) & (array <= high)).all():
        raise ValueError(f"{name} is out of range")
    return array
