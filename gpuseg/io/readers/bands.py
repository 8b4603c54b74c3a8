"""What a dataset's bands mean: colours, palette indices, alpha and nodata."""

from collections.abc import Callable, Sequence
from math import isnan

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from gpuseg.base.arrays import Array
from gpuseg.base.sources import Pixels
from gpuseg.io.readers.raster import ReadOptions, equal_to, real

RGB = ("red", "green", "blue")
UNNAMED = (ColorInterp.undefined, ColorInterp.gray, ColorInterp.palette)


class Bands:
    """Turns stored bands into the selected values and their validity.

    `pages` datasets like the one given are read as one, their bands side by side.
    """

    def __init__(
        self, dataset: DatasetReader, pages: int, options: ReadOptions, indexed: bool
    ) -> None:
        kinds = dataset.colorinterp * pages
        structure = dataset.tags(ns="IMAGE_STRUCTURE") | dataset.tags(1, ns="IMAGE_STRUCTURE")
        self.stored = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64"))
        self.white = (1 << int(structure.get("NBITS", 8 * self.stored.itemsize))) - 1
        # GDAL gives min-is-white images a made-up palette of 8 bits, which would lose depth.
        white_is_zero = structure.get("MINISWHITE") == "YES"
        self.inverted = white_is_zero and not options.stored
        self.palette = None
        if kinds[0] == ColorInterp.palette and indexed and not (white_is_zero or options.stored):
            self.palette = _palette(dataset)
        alphas = [band for band, kind in enumerate(kinds) if kind == ColorInterp.alpha]
        alphas = alphas if len(alphas) < len(kinds) else []
        if self.palette is None:
            self.chosen = options.pick_bands(len(kinds), _usual(kinds, alphas))
            self.data = self.chosen
            names = [
                text or ("" if kind in UNNAMED else kind.name)
                for text, kind in zip(dataset.descriptions * pages, kinds, strict=True)
            ]
        else:
            self.chosen, self.data, names = options.pick_bands(3), [0], list(RGB)
            self.stored, self.white = np.dtype(np.uint8), 255
        self.names = [names[band] or f"band {band + 1}" for band in self.chosen]
        self.alphas = [band for band in alphas if band not in self.data]
        self._find_nodata(dataset, pages, options)
        self.needed = list(dict.fromkeys([*self.data, *self.alphas, *self.key]))

    def _find_nodata(self, dataset: DatasetReader, pages: int, options: ReadOptions) -> None:
        flags = set(dataset.mask_flag_enums[0])
        self.has_mask = not flags & {MaskFlags.all_valid, MaskFlags.alpha, MaskFlags.nodata}
        declared = dict(enumerate(dataset.nodatavals * pages))
        declared = {band: v for band, v in declared.items() if v is not None and not isnan(v)}
        # A PNG's transparent colour: pixels are invalid where every band matches, not just one.
        self.key = declared if flags == {MaskFlags.per_dataset, MaskFlags.nodata} else {}
        applies = options.own_nodata and not self.key
        self.nodata = {band: v for band, v in declared.items() if applies and band in self.data}

    def invalid(self) -> tuple[str, ...]:
        """What marks a pixel as invalid, in words."""
        marks = [f"nodata {value:g}" for value in sorted(set(self.nodata.values()))]
        marks += [f"alpha 0 (band {band + 1})" for band in self.alphas]
        if self.key or (self.palette is not None and not self.palette[3].all()):
            marks.append("a transparent colour")
        return (*marks, *(["the mask band"] if self.has_mask else []))

    def interpret(self, stored: Array, read_mask: Callable[[], Array]) -> Pixels:
        """Interpret the `needed` bands (bands, h, w)."""
        planes = dict(zip(self.needed, stored, strict=True))
        hidden = [equal_to(planes[band], value) for band, value in self.nodata.items()]
        hidden += [planes[band] == 0 for band in self.alphas]
        if self.key:
            hidden.append(np.all([equal_to(planes[b], value) for b, value in self.key.items()], 0))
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
    if sorted(kinds[band].name for band in bands) == sorted(RGB):
        return sorted(bands, key=lambda band: RGB.index(kinds[band].name))
    return bands


def _palette(dataset: DatasetReader) -> Array:
    """Red, green, blue and alpha (4, n) for every index that the dtype can hold."""
    colours = np.array(list(dataset.colormap(1).values()), np.uint8).T
    palette = np.zeros((4, np.iinfo(dataset.dtypes[0]).max + 1), np.uint8)
    palette[3] = 255
    palette[:, : colours.shape[1]] = colours
    return palette
