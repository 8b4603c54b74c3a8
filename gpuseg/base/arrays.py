"""The kinds of array that gpuseg meets."""

import sys
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array, or on the CUDA backend a CuPy one."""

DLPACK_HOST, DLPACK_CUDA = (1, 3), (2, 13)  # kinds of memory: plain and pinned; device and managed


def on_device(array: object) -> bool:
    """Whether `array` lives in GPU memory."""
    # The type comes first: on a CuPy array the attribute builds a dictionary each time.
    if isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return True
    return hasattr(array, "__cuda_array_interface__")


def adopted(array: Any) -> Any:
    """Another library's tensor as a CuPy or NumPy array over the same memory; else `array` itself.

    An array on another GPU than the current one is wrapped, so that its slices are copied over.
    """
    if isinstance(array, np.ndarray | _OnOtherGpu):
        return array
    if not isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ())):
        kind = array.__dlpack_device__()[0] if hasattr(array, "__dlpack_device__") else None
        if kind in DLPACK_HOST and not isinstance(getattr(array, "dtype", None), np.dtype):
            return _imported(np.from_dlpack, array)
        if not (kind in DLPACK_CUDA or on_device(array)):
            return array
        array = _imported(_cupy().from_dlpack if kind in DLPACK_CUDA else _cupy().asarray, array)
    return array if array.data.device_id == _cupy().cuda.runtime.getDevice() else _OnOtherGpu(array)


def _cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        raise ValueError(
            "an array on a GPU needs CuPy: install it, or pass a host array"
        ) from error
    return cupy


def _imported(convert: Callable[[Any], Any], tensor: Any) -> Any:
    try:
        return convert(tensor)
    except (BufferError, RuntimeError, TypeError, NotImplementedError) as error:
        raise ValueError(f"the {type(tensor).__name__} cannot be read: {error}") from error


class _OnOtherGpu:
    """Without peer access, no kernel may read an array on another GPU: only a copy can."""

    def __init__(self, array: Any) -> None:
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    @property
    def __cuda_array_interface__(self) -> Any:
        return self.array.__cuda_array_interface__

    def __getitem__(self, index: Any) -> Any:
        cupy = _cupy()
        with self.array.device:
            part = cupy.ascontiguousarray(self.array[index])
            cupy.cuda.get_current_stream().synchronize()  # one GPU's streams ignore another's
        copy = cupy.asarray(part)
        cupy.cuda.get_current_stream().synchronize()  # before `part` is freed, and used again
        return copy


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
    if len(arrays) == 1:
        return [to_host(arrays[0])]
    # Along an axis CuPy joins many views in one launch, where flattening takes one for each.
    axis = 0 if len({array.shape[1:] for array in arrays}) == 1 else None
    with arrays[0].device:  # type: ignore[attr-defined]
        joined = _cupy().concatenate(arrays, axis=axis).get().ravel()
    spans = pairwise(accumulate((array.size for array in arrays), initial=0))
    return [joined[slice(*span)].reshape(a.shape) for span, a in zip(spans, arrays, strict=True)]


def round_up(length: int, multiple: int) -> int:
    """The smallest multiple of `multiple` that is at least `length`."""
    return -(-length // multiple) * multiple
