"""Whether a model suits an image that it was not fitted on, and whether images suit one fit."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.band_names import names_of
from gpuseg.base.missing import empty_bands
from gpuseg.base.patches import draw_patches, grid_shape
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.windows import PROBE_SIDE, probes
from gpuseg.pipeline.appearance import SPOT_SIDE, Appearance, Spots
from gpuseg.pipeline.value_map import ValueMap

INSIST = "To label it anyway, pass --force (force=True in Python)"
SPOTS = 144  # of a first look
DRAWS = 144  # patches of a closer look, which gets a share right to about 4%
SUSPECT_SHARE, UNLIKE_SHARE = 0.2, 0.5  # of the spots: for a closer look, and for a refusal
PLAINLY_UNLIKE_SHARE = 0.8  # for a refusal where there can be no closer look
OTHER_UNITS = 10  # exposure and season change values less than this; 8 to 12 bits is 16 times
DECIBELS = 3  # negative values are in other units from this many times the size of positive ones
MAX_COMPARED = 256  # images of one fit
OTHER_PIXEL_SIZE = 1.25  # times: scanners of one magnification differ by less


def check_bands(value_map: ValueMap, source: Source) -> None:
    """Raise ValueError if the image has another number of bands than the model."""
    if source.shape[2] != len(value_map.low):
        raise ValueError(
            f"the model was fitted on {len(value_map.low)} bands and the image has "
            f"{source.shape[2]}: choose the same bands, or fit a model on this image"
        )


def check_pixel_size(fitted: float | None, given: float | None) -> None:
    """Raise ValueError if textures were learned at another pixel size. Both are in metres."""
    if fitted and given and max(fitted / given, given / fitted) > OTHER_PIXEL_SIZE:
        raise ValueError(
            f"the model's textures were learned at a pixel size of {length(fitted)}, and the image "
            f"has {length(given)}: choose its level of that size, resample it, or fit pixel "
            f"classes with scale 1. {INSIST}"
        )


def check_pixel_sizes(sizes: Sequence[float]) -> None:
    """Raise ValueError unless one pixel size, in metres, can stand for all of a fit's textures."""
    if sizes and max(sizes) > OTHER_PIXEL_SIZE**2 * min(sizes):
        raise ValueError(
            f"the images have pixel sizes from {length(min(sizes))} to {length(max(sizes))}, and "
            "a texture is another at each: choose levels of one size, resample them, or fit "
            "pixel classes with scale 1"
        )


def length(metres: float) -> str:
    """A length in words."""
    if metres >= 1e-2:
        return f"{metres:.4g} m"
    return f"{metres * 1e6:.4g} µm" if metres >= 1e-7 else f"{metres * 1e9:.4g} nm"


class Likeness(NamedTuple):
    """The test of whether an image is mostly unlike all that a model was fitted on."""

    appearance: Appearance
    value_map: ValueMap
    dtype: np.dtype  # of the fitted images

    def check(self, source: Source) -> None:
        """Raise ValueError if it is. Most images pass on a first look at a few places."""
        spots = Spots.of(source.read_many(probes(source.shape)), SPOTS)
        if spots.values.size and self._unlike(spots) <= SUSPECT_SHARE:
            return
        if patches := _closer_look(source):
            self._refuse_past(UNLIKE_SHARE, Spots.of(patches, 4 * DRAWS))
        elif empty := empty_bands(source):
            names = ", ".join(names_of(source)[band] for band in empty)
            raise ValueError(f"the model needs {names}, where the image holds no value")

    def check_patches(self, patches: Sequence[Pixels]) -> None:
        """The same, on the first look's patches alone."""
        if (spots := Spots.of(patches, SPOTS)).values.size:
            self._refuse_past(PLAINLY_UNLIKE_SHARE, spots)

    def _unlike(self, spots: Spots) -> float:
        return self.appearance.unlike_share(spots, self.value_map)

    def _refuse_past(self, limit: float, spots: Spots) -> None:
        if (share := self._unlike(spots)) <= limit:
            return
        low, high = self.value_map.low.min(), self.value_map.high.max()
        least, most = np.quantile(spots.pixels(), (0.01, 0.99))
        raise ValueError(
            f"{share:.0%} of the image is unlike every class: the model was fitted on {self.dtype} "
            f"values from {low:.4g} to {high:.4g}, and the image has {spots.values.dtype} values "
            f"from about {least:.4g} to {most:.4g}. If it is in other units, rescale it; if it has "
            f"other bands or fill, give its bands or nodata; or fit a model on it. {INSIST}"
        )


def _closer_look(source: Source) -> list[Pixels]:
    """Patches from all over an image's valid pixels. There are none only if it has none."""
    side = min(PROBE_SIDE, max(SPOT_SIDE, min(source.shape[:2]) // 12))
    grid = grid_shape(source.shape[:2], side, DRAWS)
    return draw_patches(source, side, 1, grid, np.random.default_rng(0))


class _Magnitude(NamedTuple):
    """How large an image's values are."""

    typical: float
    peak: float
    negative: bool  # nearly all of them
    dtype: np.dtype

    @classmethod
    def of(cls, source: Source) -> Self | None:
        """None for an image that is blank, and so in any units."""
        spots = Spots.of(source.read_many(probes(source.shape)), SPOTS)
        if not spots.values.size and (patches := _closer_look(source)):
            spots = Spots.of(patches, SPOTS)
        # Fill is flat, and says nothing of the units.
        varied = ((spots.values != spots.values[:, :1]).any(0) & spots.valid).any(0)
        values: Array = spots.pixels()[varied]
        if not values.any():
            return None
        typical, peak = np.quantile(np.abs(values).max(1), (0.5, 0.98))
        return cls(float(typical), float(peak), bool(np.mean(values < 0) > 0.9), source.dtype)

    def __str__(self) -> str:
        end = f"down to about {-self.peak:.4g}" if self.negative else f"up to about {self.peak:.4g}"
        return f"{self.dtype} values {end}"


def check_units(sources: Sequence[Source]) -> None:
    """Raise ValueError if images fall into groups whose values are plainly in different units."""
    if len(sources) == 1 or all(source.dtype == np.uint8 for source in sources):
        return
    examples = {source.dtype: source for source in sources}.values()
    compared = dict.fromkeys([*sources[:: -(-len(sources) // MAX_COMPARED)], *examples])
    sizes = sorted(filter(None, map(_Magnitude.of, compared)), key=lambda size: size.peak)
    for small, large in pairwise(sizes):
        gap = DECIBELS if large.negative and not small.negative else OTHER_UNITS
        if large.peak > gap * small.peak and large.typical > gap * small.typical:
            raise ValueError(
                f"one image has {large}, and another {small}: rescale them to the same units"
            )
