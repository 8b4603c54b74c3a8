"""Find out whether CUDA can run here, cheapest test first."""

import ctypes
import sys
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from gpuseg.backends.base import Backend, BackendError

DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
INSTALL = (
    'run pip install ".[cuda12]" or pip install ".[cuda13]" in the gpuseg checkout, '
    "whichever CUDA version nvidia-smi shows, and keep only one CuPy installed"
)
FIX_DRIVER = "use a machine with an NVIDIA GPU and its driver (in a container, pass --gpus all)"
FIX_DEVICE = "check that nvidia-smi lists a GPU with free memory, visible in CUDA_VISIBLE_DEVICES"
ERROR_NO_DEVICE, NO_DEVICE = 100, "no GPU is visible"  # cudaErrorNoDevice


class Problem(NamedTuple):
    """Why CUDA cannot run, and what to do about it."""

    reason: str
    fix: str


def missing() -> Problem | None:
    """What CUDA lacks, as far as that shows without starting it."""
    if not has_driver():
        return Problem("there is no NVIDIA driver", FIX_DRIVER)
    if find_spec("cupy") is None:
        return Problem("CuPy is not installed", INSTALL)
    return None


@cache
def cuda_problem() -> Problem | None:
    """Return None if a kernel compiles and runs on a GPU."""
    if problem := missing():
        return problem
    # A broken installation raises anything from OSError to CuPy's own classes.
    try:
        failure, fix = "CuPy cannot be imported", INSTALL
        import cupy

        failure, fix = "CuPy finds no usable GPU", f"{FIX_DEVICE}; if it does, {INSTALL}"
        cupy.cuda.runtime.memGetInfo()

        failure, fix = "CuPy imports, but cannot compile and run a kernel", INSTALL
        from gpuseg.backends.cuda import CudaBackend

        try_kernel(CudaBackend(cupy.cuda.runtime.getDevice()))
    except Exception as error:
        if getattr(error, "status", None) == ERROR_NO_DEVICE:
            return Problem(NO_DEVICE, FIX_DEVICE)
        detail = " ".join(str(error).split())
        return Problem(f"{failure} ({type(error).__name__}: {detail})", fix)
    return None


def has_driver() -> bool:
    """Whether NVIDIA's driver library loads, which is far quicker to learn than importing CuPy."""
    try:
        ctypes.CDLL(DRIVER)
    except OSError:
        return False
    return True


def try_kernel(backend: Backend) -> None:
    """Run a small operation, and raise BackendError unless its result is right."""
    values = np.arange(256, dtype=np.uint8).reshape(16, 16, 1)
    low, gain = np.zeros(1, np.float32), np.full(1, 3, np.float32)
    levels, _ = backend.quantise.quantise(backend.upload(values), None, low, gain, (16, 16))
    if not np.array_equal(backend.download(levels).ravel(), 3 * np.arange(256)):
        raise BackendError(f"a test kernel gave a wrong result on the {backend.name} backend")
