"""Device copies of the small host arrays that every tile needs: tables, filters and classes."""

from functools import lru_cache

import cupy
import numpy as np

from gpuseg.base.arrays import Array

KEPT = 256  # far more than the arrays in use at once, so none is dropped while a kernel reads it


def resident(array: Array) -> Array:
    """Return a flat, read-only device copy that any stream may use, uploaded only when new."""
    return _uploaded(array.tobytes(), array.dtype, cupy.cuda.runtime.getDevice())


@lru_cache(KEPT)
def _uploaded(content: bytes, dtype: np.dtype, device: int) -> Array:
    return cupy.asarray(np.frombuffer(content, dtype), blocking=True)
