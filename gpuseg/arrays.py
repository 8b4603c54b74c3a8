"""The kinds of array that gpuseg meets."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array, or on the CUDA backend a CuPy one."""


def on_device(array: object) -> bool:
    """Whether `array` lives in GPU memory."""
    return hasattr(array, "__cuda_array_interface__")


def is_dask(array: object) -> bool:
    """Whether `array` is a lazy Dask collection."""
    return callable(getattr(array, "__dask_graph__", None)) and array.__dask_graph__() is not None  # type: ignore[attr-defined]


def to_host(array: Any) -> Array:
    """Return any array's values in host memory, without a copy if they are there."""
    return array.get() if on_device(array) else np.asarray(array)


def round_up(length: int, multiple: int) -> int:
    """The smallest multiple of `multiple` that is at least `length`."""
    return -(-length // multiple) * multiple
