"""Masks and other codes that lie over an image: rasters or shapes, on any grid."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from gpuseg.base.origin import files_of, georeference_of
from gpuseg.base.sources import MaskedSource, Pixels, Source, kept_by
from gpuseg.base.stacks import axes_of, label_shape, planes_of
from gpuseg.base.windows import Window

if TYPE_CHECKING:
    from gpuseg.io.georeference import Georeference
    from gpuseg.io.vectors import Features

Layer: TypeAlias = "Source | Features"


class Masks(NamedTuple):
    """Where to label, and where not to."""

    keep: "Layer | None" = None
    exclude: "Layer | None" = None

    def on_planes(
        self, place: "Georeference | None", shape: tuple[int, ...], count: int
    ) -> list[Source | None]:
        """For each of `count` planes, one mask of both. `shape` is that of all their labels."""
        found: list[Source | None] = [None] * count
        for layer, inverse in ((self.keep, False), (self.exclude, True)):
            for index, mask in enumerate(
                () if layer is None else on_planes(layer, place, shape, count)
            ):
                mask, other = _Inverse(mask) if inverse else mask, found[index]
                found[index] = MaskedSource(other, mask) if other else mask
        return found


def on_planes(
    layer: Layer, place: "Georeference | None", shape: tuple[int, ...], count: int
) -> Sequence[Source]:
    """A layer on the grid of each plane. One that has no planes serves them all."""
    if not (isinstance(layer, Source) and axes_of(layer)):
        return [on_grid(layer, place, (shape[-2], shape[-1]))] * count
    if label_shape(layer)[:-2] != shape[:-2]:
        raise ValueError(
            f"the mask has shape {label_shape(layer)}, but must have one value for each pixel of "
            f"the image, {shape}"
        )
    return [on_grid(plane, place, (shape[-2], shape[-1])) for plane in planes_of(layer)]


def on_grid(layer: Layer, place: "Georeference | None", shape: tuple[int, int]) -> Source:
    """Shapes and georeferenced rasters go by their place, and other rasters pixel for pixel."""
    if isinstance(layer, Source) and not (place and georeference_of(layer)):
        return layer
    from gpuseg.io.aligned import aligned
    from gpuseg.io.georeference import Georeference

    if isinstance(layer, Source):
        return aligned(layer, place or Georeference(), shape)
    from gpuseg.io.rasterised import Rasterised

    return Rasterised(layer, place or Georeference(), shape)


class _Inverse(Source):
    """True where a mask is 0, is invalid or does not reach."""

    def __init__(self, mask: Source) -> None:
        self.mask, self.shape, self.files = mask, mask.shape, files_of([mask])
        self.dtype = np.dtype(bool)

    def read(self, window: Window) -> Pixels:
        return Pixels(~kept_by(self.mask.read_many([window])[0])[:, :, None], None)
