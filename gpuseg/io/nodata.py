"""Which values a nodata number stands for."""

from math import isfinite

import numpy as np

from gpuseg.base.arrays import Array

# GDAL's masks allow this relative error in floats of any width, as tags are often rounded.
TOLERANCE = 4 * float(np.finfo(np.float32).eps)


def is_nodata(values: Array, nodata: float) -> Array:
    """Where `values` hold `nodata`, as GDAL's mask band has it."""
    if values.dtype.kind not in "fc":
        return values == (int(nodata) if isfinite(nodata) else nodata)
    kind, most = values.dtype.type, float(np.finfo(values.dtype).max)
    size = abs(nodata)
    with np.errstate(over="ignore"):
        if values.dtype.kind == "c" or not 0 < size < np.inf:
            return values == kind(nodata)
        near, far = size * (1 - TOLERANCE), size * (1 + TOLERANCE)
        if values.itemsize > 2 and most / 2 < size < 2 * most:
            near, far = most / 2, most  # the type's end, to however few digits it is written
        low, high = (near, far) if nodata > 0 else (-far, -near)
        return (values >= kind(low)) & (values <= kind(high))


def is_colour_array(dtype: np.dtype, bands: int) -> bool:
    """Whether an array, which has no tags to say so, is an 8-bit colour picture.

    Pure colours are 0 or 255 in some band, so there a pixel is nodata only if all its bands are.
    """
    return dtype == np.uint8 and bands == 3
