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


def all_to_host(arrays: list[Array]) -> list[Array]:
    """`to_host` for arrays of one kind and dtype, with one wait for the device rather than many."""
    if not arrays or not on_device(arrays[0]):
        return arrays
    import cupy

    joined = cupy.concatenate([array.ravel() for array in arrays]).get()
    parts = np.split(joined, np.cumsum([array.size for array in arrays])[:-1])
    return [part.reshape(array.shape) for part, array in zip(parts, arrays, strict=True)]


def round_up(length: int, multiple: int) -> int:
    """The smallest multiple of `multiple` that is at least `length`."""
    return -(-length // multiple) * multiple
