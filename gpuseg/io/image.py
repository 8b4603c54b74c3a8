"""An opened file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.stacks import Stack
from gpuseg.base.windows import Window
from gpuseg.io.conversions import ColourCodes
from gpuseg.io.georeference import Georeference
from gpuseg.io.masks import Masks
from gpuseg.io.readers.raster import Raster, ReadOptions


@dataclass(eq=False, repr=False)
class Image(Source):
    """A file that is read by window, from any thread or process. `gpuseg.open` makes one.

    Its shape is always (height, width, bands). Slicing gives a masked array, which keeps invalid
    pixels invalid; `numpy.asarray` gives the values alone.
    """

    _raster: Raster
    _stored: Source  # the raster upright, with the nodata that applies
    _pixels: Source  # the raster, with all that is done to it
    _masks: Masks
    files: tuple[Path, ...]  # every file that it is read from, masks and sidecars too
    georeference: Georeference
    reading: Mapping[str, Any]  # the options given that a model keeps, such as `bands`
    _choices: Mapping[str, str]  # the rest of how it is read, in words
    _options: ReadOptions
    _open: Callable[[ReadOptions], Any]  # the same file and mask, read in another way
    notices: tuple[str, ...]

    ndim = 3

    def __post_init__(self) -> None:
        self.shape, self.dtype = self._pixels.shape, self._pixels.dtype
        self.path, self.band_names = self._raster.path, self._raster.band_names[: self.shape[2]]
        self.block_shape = self._raster.block_shape  # stored rows and columns that decode together
        self.holds_colours = isinstance(self._pixels, ColourCodes)  # as one number each

    def read(self, window: Window) -> Pixels:
        return self._pixels.read(window)

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        return self._pixels.read_many(windows)

    @property
    def may_miss_values(self) -> bool:
        return self._stored.may_miss_values

    def missing(self, windows: Sequence[Window]) -> list[Array]:
        return self._stored.missing(windows)

    def with_bands(self, bands: Sequence[int]) -> "Image":
        image = self._open(self._choosing(bands))
        image.reading, image.notices = self.reading, self.notices  # of what the caller chose
        return image

    def _choosing(self, bands: Sequence[int]) -> ReadOptions:
        given = self._options.bands or [band + 1 for band in self._raster.bands]
        return replace(self._options, bands=tuple(given[band] for band in bands))

    def as_tagged(self) -> "Image":
        """The stored numbers, with alpha and glass as version-1 models saw them."""
        if not (self._raster.scaling or self._raster.alpha_is_data or self._options.skip_glass):
            return self
        image = self._open(replace(self._options, raw=True, trust_alpha=True, glass_rim=True))
        image.reading = {name: value for name, value in image.reading.items() if name != "raw"}
        return image

    def __getitem__(self, index: Any) -> Any:
        parts = _spelled_out(index)
        (top, bottom, rows), (left, right, columns) = map(_span, parts, self.shape[:2])
        window = Window(top, left, bottom, right)
        if 0 in window.shape:
            pixels = Pixels(np.empty((*window.shape, self.shape[2]), self.dtype), None)
        else:
            pixels = self.read(window)
        hidden = np.repeat(~pixels.usable()[:, :, None], self.shape[2], 2)
        return np.ma.masked_array(pixels.values, hidden)[rows, columns][..., parts[2]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("an image file cannot be read without a copy")
        return np.asarray(self.read(Window(0, 0, *self.shape[:2])).values, dtype)

    def __repr__(self) -> str:
        return f"<gpuseg.io.Image {self.path.name}: {self.shape} {self.dtype}>"

    def describe(self, axes: str = "") -> str:
        """How the file was understood, as `gpuseg info` prints it."""
        raster, (height, width, bands) = self._raster, self.shape
        levels = ", ".join(f"{n}: {w} x {h}" for n, (h, w) in enumerate(raster.levels))
        rows = [
            ("format", raster.format),
            ("axes", axes),
            ("size", f"{width:,} wide, {height:,} high"),
            ("bands", f"{bands} of {self.dtype}: {', '.join(self.band_names)}"),
            ("storage", raster.storage),
            ("levels", levels if len(raster.levels) > 1 else ""),
            *self._choices.items(),
            *self.georeference.describe().items(),
            ("reads too", ", ".join(file.name for file in self.files if file != self.path)),
            *(("notice", notice) for notice in self.notices),
        ]
        lines = [str(self.path), *(f"  {name:14}{text}" for name, text in rows if text)]
        # Names come from the file, and must not drive the terminal.
        return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)

    def close(self) -> None:
        """Release the file and its cached pixels. It is opened again if it is read again."""
        self._raster.close()
        for mask in self._masks:
            if isinstance(mask, Image):
                mask.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class ImageStack(Stack):
    """A file with Z or T planes. `planes` holds an `Image` for each, in reading order of `axes`."""

    planes: Sequence[Image]

    def __post_init__(self) -> None:
        super().__post_init__()
        first = self.planes[0]
        self.path, self.georeference, self.notices = first.path, first.georeference, first.notices
        self.files = tuple(dict.fromkeys(file for plane in self.planes for file in plane.files))

    def with_bands(self, bands: Sequence[int]) -> "ImageStack":
        first = self.planes[0]
        stack = first._open(replace(first._choosing(bands), plane=None))
        for plane in stack.planes:
            plane.reading = first.reading
        return stack

    def as_tagged(self) -> Stack:
        """As `Image.as_tagged`."""
        return self.map(Image.as_tagged)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.stack([p.__array__(dtype, copy) for p in self.planes]).reshape(self.shape)

    def __repr__(self) -> str:
        return f"<gpuseg.io.ImageStack {self.path.name}: {self.shape} {self.dtype}>"

    def describe(self) -> str:
        """How the file was understood, as `gpuseg info` prints it."""
        return self.planes[0].describe(", ".join([*map(str, self.axes), "Y, X"]))

    def close(self) -> None:
        """As `Image.close`."""
        for plane in self.planes:
            plane.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _spelled_out(index: Any) -> list[Any]:
    """An index with one entry for each of the three axes."""
    parts = list(index) if isinstance(index, tuple) else [index]
    gap = next((place for place, part in enumerate(parts) if part is Ellipsis), len(parts))
    before, after = parts[:gap], parts[gap + 1 :]
    if len(before) + len(after) > 3:
        raise IndexError("an image has 3 axes: rows, columns and bands")
    return before + [slice(None)] * (3 - len(before) - len(after)) + after


def _span(part: Any, length: int) -> tuple[int, int, int | slice]:
    """The first and past-the-last lines that an index needs, and the index to apply to those."""
    if not isinstance(part, slice | Integral):
        raise IndexError(f"rows and columns are indexed by numbers and slices, not {part!r}")
    lines: Any = range(length)[part]  # type: ignore[index]
    if isinstance(lines, int):
        return lines, lines + 1, 0
    if not lines:
        return 0, 0, slice(None)
    return min(lines[0], lines[-1]), max(lines[0], lines[-1]) + 1, slice(None, None, lines.step)
