"""What a dataset's bands mean: colours, palette indices, alpha and nodata."""

from collections.abc import Callable, Sequence
from math import isfinite, isnan
from typing import NamedTuple, Self

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from gpuseg.base.arrays import Array
from gpuseg.base.band_names import COLOURS, numbered
from gpuseg.base.sources import Pixels
from gpuseg.io.nodata import is_nodata
from gpuseg.io.readers.raster import ReadOptions, real

UNNAMED = (ColorInterp.undefined, ColorInterp.gray, ColorInterp.palette, ColorInterp.alpha)
UNSCALED = (1.0, 0.0)
OPAQUE = (1, 255, 65535)  # as programs write it, in a type of any depth
PARTLY_CLEAR = 0.5  # an alpha band holds data if more than this share of what shows is not opaque


class BandTags(NamedTuple):
    """What a file says of its bands at the finest level only."""

    names: Sequence[str | None]
    scaling: Sequence[tuple[float, float]]
    nodata_colour: Sequence[float]  # GDAL's NODATA_VALUES: one value for each band, or none

    @classmethod
    def of(cls, dataset: DatasetReader) -> Self:
        colour = [float(word) for word in dataset.tags().get("NODATA_VALUES", "").split()]
        scaling = [
            (scale, offset) if scale and isfinite(scale + offset) else UNSCALED
            for scale, offset in zip(dataset.scales, dataset.offsets, strict=True)
        ]
        return cls(dataset.descriptions, scaling, colour if len(colour) == dataset.count else [])


def alpha_bands(kinds: Sequence[ColorInterp]) -> list[int]:
    """The bands that are tagged as alpha, unless all are."""
    alphas = [band for band, kind in enumerate(kinds) if kind == ColorInterp.alpha]
    return alphas if len(alphas) < len(kinds) else []


def holds_data(alpha: Array) -> bool:
    """Whether samples of an alpha band are measurements, as a fourth band often is."""
    shown = alpha[(alpha != 0) & np.isfinite(alpha)]
    if not len(shown) or shown.min() == shown.max():
        return False
    return shown.max() not in OPAQUE or np.mean(shown < shown.max()) > PARTLY_CLEAR


class Bands:
    """Turns stored bands into the selected values and their validity.

    `pages` datasets like the one given are read as one, their bands side by side.
    """

    def __init__(
        self,
        dataset: DatasetReader,
        tags: BandTags,
        pages: int,
        alphas: list[int],
        options: ReadOptions,
        indexed: bool,
    ) -> None:
        kinds = dataset.colorinterp * pages
        structure = dataset.tags(ns="IMAGE_STRUCTURE") | dataset.tags(1, ns="IMAGE_STRUCTURE")
        self.stored = np.result_type(
            *{t.replace("complex_int16", "complex64") for t in dataset.dtypes}
        )
        self.white = (1 << int(structure.get("NBITS", 8 * self.stored.itemsize))) - 1
        # GDAL gives min-is-white images a made-up palette of 8 bits, which would lose depth.
        white_is_zero = structure.get("MINISWHITE") == "YES"
        self.inverted = white_is_zero and not options.stored
        self.palette = None
        if kinds[0] == ColorInterp.palette and indexed and not (white_is_zero or options.stored):
            self.palette = _palette(dataset)
        self.scaling: tuple[tuple[float, float], ...] = ()
        if self.palette is None:
            names = [
                text or (numbered(band) if kind in UNNAMED else kind.name)
                for band, (text, kind) in enumerate(zip(tags.names, kinds, strict=True))
            ]
            self.data = self.chosen = options.pick_bands(names, _usual(kinds, alphas))
            scaling = tuple(tags.scaling[band % dataset.count] for band in self.data)
            self.scaling = () if {*scaling} == {UNSCALED} else scaling
            self.colour = self.stored == np.uint8 and {*COLOURS} <= {kind.name for kind in kinds}
        else:
            self.chosen, self.data, names = options.pick_bands(COLOURS), [0], list(COLOURS)
            self.stored, self.white, self.colour = np.dtype(np.uint8), 255, True
        self.names = [names[band] for band in self.chosen]
        self.alphas = [band for band in alphas if band not in self.data]
        self._find_nodata(dataset, pages, tags.nodata_colour, options)
        self.needed = list(dict.fromkeys([*self.data, *self.alphas, *self.key]))

    def _find_nodata(
        self, dataset: DatasetReader, pages: int, colour: Sequence[float], options: ReadOptions
    ) -> None:
        """Set `nodata`, which any one band may match, and `key`, which all must."""
        flags = set(dataset.mask_flag_enums[0])
        self.has_mask = not flags & {MaskFlags.all_valid, MaskFlags.alpha, MaskFlags.nodata}
        declared = dict(enumerate(dataset.nodatavals * pages))
        declared = {band: v for band, v in declared.items() if v is not None and not isnan(v)}
        self.key: dict[int, float] = {}
        self.nodata: dict[int, float] = {}
        if colour:  # a PNG's is its transparency, which a nodata option does not replace
            applies = options.nodata is None or dataset.driver == "PNG"
            self.key = dict(enumerate(colour)) if applies else {}
        elif options.nodata is None and self.colour:
            self.key = {band: v for band, v in declared.items() if band not in self.alphas}
        elif options.nodata is None:
            self.nodata = {band: v for band, v in declared.items() if band in self.data}

    def invalid(self) -> tuple[str, ...]:
        """What marks a pixel as invalid, in words."""
        marks = [f"nodata {value:g}" for value in sorted(set(self.nodata.values()))]
        marks += [f"alpha 0 (band {band + 1})" for band in self.alphas]
        if self.key:
            marks.append(f"the colour {' '.join(f'{value:g}' for value in self.key.values())}")
        if self.palette is not None and not self.palette[3].all():
            marks.append("a transparent colour")
        return (*marks, *(["the mask band"] if self.has_mask else []))

    def interpret(self, stored: Array, read_mask: Callable[[], Array]) -> Pixels:
        """Interpret the `needed` bands (bands, h, w)."""
        planes = dict(zip(self.needed, stored, strict=True))
        hidden = [is_nodata(planes[band], value) for band, value in self.nodata.items()]
        hidden += [planes[band] == 0 for band in self.alphas]
        if self.key:
            hidden.append(np.all([is_nodata(planes[b], value) for b, value in self.key.items()], 0))
        if self.has_mask:
            hidden.append(read_mask() == 0)
        if self.palette is not None:
            values = self.palette[self.chosen].take(stored[0], 1)
            if not self.palette[3].all():
                hidden.append(self.palette[3].take(stored[0]) == 0)
        else:
            # A copy if there are other bands, so that the cache does not hold them unseen.
            rows = [self.needed.index(band) for band in self.data]
            values = real(stored if self.data == self.needed else stored[rows])
        if self.inverted:
            values = self.white - values if values.dtype.kind == "u" else -1 - values
        invalid = np.logical_or.reduce(hidden)
        return Pixels(values.transpose(1, 2, 0), ~invalid if invalid.any() else None)


def _usual(kinds: Sequence[ColorInterp], alphas: list[int]) -> list[int]:
    """All bands but alpha, and the three colours in the order that the methods expect."""
    bands = [band for band in range(len(kinds)) if band not in alphas]
    if sorted(kinds[band].name for band in bands) == sorted(COLOURS):
        return sorted(bands, key=lambda band: COLOURS.index(kinds[band].name))
    return bands


def _palette(dataset: DatasetReader) -> Array:
    """Red, green, blue and alpha (4, n) for every index that the dtype can hold."""
    colours = np.array(list(dataset.colormap(1).values()), np.uint8).T
    palette = np.zeros((4, np.iinfo(dataset.dtypes[0]).max + 1), np.uint8)
    palette[3] = 255
    palette[:, : colours.shape[1]] = colours
    return palette
