"""Compile kernels when they are first needed, and launch them with checked arguments.

CuPy checks nothing: it passes Python numbers as 64 bits, ignores strides and turns a grid of 0
into 1. Every launch goes through here so that those mistakes are errors, not wrong labels.
"""

import hashlib
import threading
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import numpy as np

from gpuseg.backends.base import BackendError
from gpuseg.base.arrays import Array

SOURCES = Path(__file__).parents[2] / "kernels"
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
THREADS = 256  # of a block, where a kernel has no reason to care
PLAIN = {type(None), np.int32, np.int64, np.float64}

_compiled: dict[tuple[int, str, str], Any] = {}  # by device, module and kernel
_lock = threading.Lock()


class Strided(NamedTuple):
    """Passes an array's first element to a kernel that is given its strides too."""

    array: Array


def launch(
    module: str,
    kernel: str,
    grid: tuple[int, ...],
    block: tuple[int, ...],
    *args: Any,
    shared: int = 0,
) -> None:
    """Queue `kernel` of `kernels/<module>.cu` on the current device and stream.

    `kernel` is a C++ name such as "sweep<3>". An argument is a C-contiguous or `Strided` device
    array, None for a null pointer, or a NumPy scalar of the parameter's exact type (a structured
    one for a struct). `shared` is the dynamic shared memory of a block, in bytes.
    """
    _check_extents(kernel, grid, block)
    device = cupy.cuda.runtime.getDevice()
    values = [  # a fit makes hundreds of launches, so the usual arguments are passed at a glance
        arg
        if (kind := type(arg)) in PLAIN
        or (kind is cupy.ndarray and arg.flags.c_contiguous and arg.data.device_id == device)
        else _argument(kernel, index, arg, device)
        for index, arg in enumerate(args)
    ]
    _function(device, module, kernel, shared)(grid, block, tuple(values), shared_mem=shared)


def launch_over(count: int, module: str, kernel: str, *args: object, planes: int = 1) -> None:
    """`launch` at least `count` threads along x, for each of `planes` blocks along y."""
    if count:
        launch(module, kernel, (-(-count // THREADS), planes), (THREADS,), *args)


def options() -> tuple[str, ...]:
    """The compiler options that gpuseg adds to CuPy's."""
    headers = b"".join(path.read_bytes() for path in sorted(SOURCES.glob("*.cuh")))
    return (
        "--std=c++17",
        "--fmad=false",  # a * b + c rounds twice, as in NumPy; kernels that want FMA call it
        f"-I{SOURCES}",
        # CuPy's disk cache does not notice that an included file has changed.
        f"-DGPUSEG_HEADERS=0x{hashlib.sha256(headers).hexdigest()[:16]}",
    )


@lru_cache(1024)
def _check_extents(kernel: str, grid: tuple[int, ...], block: tuple[int, ...]) -> None:
    for what, sizes, limits in (("grid", grid, MAX_GRID), ("block", block, MAX_BLOCK)):
        fits = all(1 <= size <= limit for size, limit in zip(sizes, limits, strict=False))
        if not fits or not 1 <= len(sizes) <= len(limits):
            raise ValueError(f"{kernel}: the {what} {sizes} must lie between (1,) and {limits}")
    if prod(block) > MAX_THREADS:
        raise ValueError(f"{kernel}: a block of {block} has more than {MAX_THREADS} threads")


def _argument(kernel: str, index: int, value: Any, device: int) -> object:
    if isinstance(value, np.void):
        return np.asarray(value)  # CuPy passes a host array of one element by value
    if value is None or isinstance(value, np.generic):
        return value
    array = value.array if isinstance(value, Strided) else value
    if not isinstance(array, cupy.ndarray):
        raise TypeError(
            f"{kernel}: argument {index} must be a device array, None or a NumPy scalar "
            f"such as np.int32(3), not {type(array).__module__}.{type(array).__name__}"
        )
    if array is value and not array.flags.c_contiguous:
        raise ValueError(f"{kernel}: argument {index} is not C-contiguous")
    if array.size and array.data.device_id != device:
        raise ValueError(
            f"{kernel}: argument {index} is on GPU {array.data.device_id}, not on GPU {device}"
        )
    return array


def _function(device: int, module: str, kernel: str, shared: int) -> Any:
    key = (device, module, kernel)
    with _lock:
        if key not in _compiled:
            _compiled[key] = _compile(module, kernel)
        function = _compiled[key]
        # Past 48 KB, static and dynamic together, a kernel has to ask for its shared memory.
        if shared and shared > function.max_dynamic_shared_size_bytes:
            function.max_dynamic_shared_size_bytes = shared
    return function


def _compile(module: str, kernel: str) -> Any:
    code = (SOURCES / f"{module}.cu").read_text(encoding="utf-8")
    try:
        compiled = cupy.RawModule(code=code, options=options(), name_expressions=[kernel])
        return compiled.get_function(kernel)
    except cupy.cuda.compiler.CompileException as error:
        raise BackendError(f"{kernel} in {module}.cu does not compile: {error}") from error
