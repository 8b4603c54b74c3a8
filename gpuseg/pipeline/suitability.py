"""Whether a fitted model suits an image that it was not fitted on."""

import numpy as np

from gpuseg.pipeline.value_map import ValueMap
from gpuseg.sources import Source
from gpuseg.windows import probes

OTHER_UNITS = 6  # exposure and season change values less than this; 8 to 12 bits is 16 times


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
    patches = source.read_many(probes(source.shape))
    values = np.concatenate([patch.values[patch.usable()] for patch in patches]).astype(float)
    fitted = max(np.abs(value_map.low).max(), np.abs(value_map.high).max())
    if not len(values) or not fitted:
        return
    sizes = np.abs(values).max(1)
    too_large = np.median(sizes) > OTHER_UNITS * fitted
    too_small = source.dtype != fitted_dtype and 0 < sizes.max() < fitted / (2 * OTHER_UNITS)
    if too_large or too_small:
        raise ValueError(
            f"the model was fitted on {fitted_dtype} values from {value_map.low.min():.4g} to "
            f"{value_map.high.max():.4g}, and the image has {source.dtype} values from about "
            f"{values.min():.4g} to {values.max():.4g}: rescale it, or fit a model on it"
        )
