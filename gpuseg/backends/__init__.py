"""The choice between CUDA and NumPy, made once at import.

The import starts nothing on a GPU. If it finds a driver and CuPy, the first use of `chosen` or
`get` runs a kernel to confirm the choice.
"""

import os
import threading
import warnings
from functools import cache
from typing import NamedTuple

from gpuseg.backends import probe
from gpuseg.backends.base import Backend, BackendError
from gpuseg.base.arrays import Array, on_device

__all__ = ["NAMES", "Backend", "BackendError", "Choice", "chosen", "get", "of"]

NAMES = ("cuda", "numpy")
SETTING = "GPUSEG_BACKEND"


class Choice(NamedTuple):
    """The default backend's name, and why. A bad setting is kept, and refused when it is used."""

    name: str
    reason: str


def get(name: str | None = None, device: int | None = None) -> Backend:
    """Return the backend called `name`, or the one chosen at import.

    CUDA uses the current GPU, unless another `device` is given. Raises ValueError for an unknown
    name, and BackendError if the backend cannot run.
    """
    if name is None:
        name = _confirmed().name
        if name not in NAMES:
            raise BackendError(f"{SETTING} is {name!r}: set it to cuda or numpy, or unset it")
    if name == "numpy":
        return _numpy()
    if name != "cuda":
        raise ValueError(f"backend must be 'cuda', 'numpy' or None, not {name!r}")
    if problem := probe.cuda_problem():
        raise BackendError(
            f"the cuda backend cannot run: {problem.reason}. "
            f"To fix it, {problem.fix}. Or choose the numpy backend"
        )
    import cupy

    return _cuda(cupy.cuda.runtime.getDevice() if device is None else device)


def of(array: Array) -> Backend:
    """The backend that holds `array`."""
    return get("cuda" if on_device(array) else "numpy")


def _choose() -> Choice | None:
    """The choice, or None for CUDA if it proves to work."""
    if name := os.environ.get(SETTING, "").strip().lower():
        return Choice(name, f"{SETTING} is set to {name}")
    problem = probe.missing()
    return problem and Choice("numpy", problem.reason)


def _confirmed() -> Choice:
    global chosen
    with _lock:
        if "chosen" not in globals():
            problem = probe.cuda_problem()
            works = Choice("cuda", "CuPy, a GPU and NVRTC all work")
            chosen = Choice("numpy", problem.reason) if problem else works
            if problem and problem.reason != probe.NO_DEVICE:
                warnings.warn(
                    f"gpuseg runs on the CPU, because {problem.reason}. To fix it, {problem.fix}. "
                    f"Or set {SETTING}=numpy",
                    RuntimeWarning,
                    stacklevel=3,
                )
    return chosen


def __getattr__(name: str) -> Choice:
    if name != "chosen":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _confirmed()


@cache
def _numpy() -> Backend:
    from gpuseg.backends.numpy import NumpyBackend

    return NumpyBackend()


@cache
def _cuda(device: int) -> Backend:
    from gpuseg.backends.cuda import CudaBackend

    return CudaBackend(device)


_lock = threading.Lock()
chosen: Choice
if _certain := _choose():
    chosen = _certain
