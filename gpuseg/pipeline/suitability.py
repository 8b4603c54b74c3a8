"""Whether a model suits an image that it was not fitted on, and whether images suit one fit."""

from collections.abc import Sequence

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.patches import draw_patches, grid_shape
from gpuseg.base.sources import Source
from gpuseg.base.windows import PROBE_SIDE, probes
from gpuseg.pipeline.value_map import FARTHEST, TAIL, ValueMap

OTHER_UNITS = 6  # exposure and season change values less than this; 8 to 12 bits is 16 times
DRAWS = 64  # patches to try when the probes miss every valid pixel


def check_bands(value_map: ValueMap, source: Source) -> None:
    """Raise ValueError if the image has another number of bands than the model."""
    if source.shape[2] != len(value_map.low):
        raise ValueError(
            f"the model was fitted on {len(value_map.low)} bands and the image has "
            f"{source.shape[2]}: choose the same bands, or fit a model on this image"
        )


def check_range(value_map: ValueMap, fitted_dtype: np.dtype, source: Source) -> None:
    """Raise ValueError if the image's values are plainly in other units than the model's.

    Small values alone may be a dark part of the same scene, so they count only in another dtype.
    """
    values = _some_values(source)
    fitted = max(np.abs(value_map.low).max(), np.abs(value_map.high).max())
    if not len(values) or not fitted:
        return
    sizes = _sizes(values)
    too_large = np.median(sizes) > OTHER_UNITS * fitted
    too_small = source.dtype != fitted_dtype and 0 < sizes.max() < fitted / (2 * OTHER_UNITS)
    if too_large or too_small:
        raise ValueError(
            f"the model was fitted on {fitted_dtype} values from {value_map.low.min():.4g} to "
            f"{value_map.high.max():.4g}, and the image has {source.dtype} values from about "
            f"{values.min():.4g} to {values.max():.4g}: rescale it, or fit a model on it"
        )


def check_units(sources: Sequence[Source]) -> None:
    """Raise ValueError if images of different dtypes are plainly in different units."""
    examples = {source.dtype: source for source in sources}
    if len(examples) == 1:
        return
    sizes = {dtype: _sizes(_some_values(source)) for dtype, source in examples.items()}
    peaks = {np.quantile(s, 1 - TAIL): dtype for dtype, s in sizes.items() if len(s)}
    peaks.pop(0.0, None)
    if peaks and (most := max(peaks)) > 2 * OTHER_UNITS * (least := min(peaks)):
        raise ValueError(
            f"one image has {peaks[most]} values up to about {most:.4g}, and another "
            f"{peaks[least]} values up to about {least:.4g}: rescale them to the same units"
        )


def _some_values(source: Source) -> Array:
    """Valid pixels (n, bands) from all over an image. There are none only if it has none."""
    patches = source.read_many(probes(source.shape))
    if not any(patch.usable().any() for patch in patches):
        grid = grid_shape(source.shape[:2], PROBE_SIDE, DRAWS)
        patches += draw_patches(source, PROBE_SIDE, 1, grid, np.random.default_rng(0))
    return np.concatenate([patch.values[patch.usable()] for patch in patches]).astype(float)


def _sizes(values: Array) -> Array:
    return np.abs(values).max(1).clip(0, FARTHEST)
