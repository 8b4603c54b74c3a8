"""Device copies of the small host arrays that every tile needs: tables, filters and classes."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

import cupy
import numpy as np

from gpuseg.base.arrays import Array

KEPT = 256  # far more than the arrays in use at once, so none is dropped while a kernel reads it
HASHED = 256  # bytes of each array: comparing the rest is ten times as quick as hashing it

Operand = TypeVar("Operand", bound=tuple[Array, ...])
Packed = TypeVar("Packed")


def packed_once(pack: Callable[[Operand], Packed]) -> Callable[[Operand], Packed]:
    """Keep what `pack` makes of a tuple of host arrays, by their values and the current device."""

    @lru_cache(KEPT)
    def kept(content: _Content, device: int) -> Packed:
        return pack(content.arrays)  # type: ignore[arg-type]

    @wraps(pack)
    def lookup(arrays: Operand) -> Packed:
        return kept(_Content(arrays), cupy.cuda.runtime.getDevice())

    return lookup


def resident(array: Array) -> Array:
    """Return a flat, read-only device copy that any stream may use, uploaded only when new."""
    return _uploaded((array,))


class _Content:
    """Arrays as a key, with the values that they had when it was made."""

    def __init__(self, arrays: tuple[Array, ...]) -> None:
        self.arrays = arrays
        self._values = [(array.tobytes(), array.dtype, array.shape) for array in arrays]

    def __hash__(self) -> int:
        return hash(tuple([data[:HASHED] for data, _, _ in self._values]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Content) and self._values == other._values


@packed_once
def _uploaded(arrays: tuple[Array, ...]) -> Array:
    return cupy.asarray(np.ravel(arrays[0]), blocking=True)
