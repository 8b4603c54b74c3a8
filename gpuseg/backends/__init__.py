"""The choice between CUDA and NumPy, made once at import."""

import os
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


def get(name: str | None = None) -> Backend:
    """Return the backend called `name`, or the one chosen at import. CUDA uses the current GPU.

    Raises ValueError for an unknown name, and BackendError if the backend cannot run.
    """
    if name is None:
        name = chosen.name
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

    return _cuda(cupy.cuda.runtime.getDevice())


def of(array: Array) -> Backend:
    """The backend that holds `array`."""
    return get("cuda" if on_device(array) else "numpy")


def _choose() -> Choice:
    if name := os.environ.get(SETTING, "").strip().lower():
        return Choice(name, f"{SETTING} is set to {name}")
    if problem := probe.cuda_problem():
        return Choice("numpy", problem.reason)
    return Choice("cuda", "CuPy, a GPU and NVRTC all work")


@cache
def _numpy() -> Backend:
    from gpuseg.backends.numpy import NumpyBackend

    return NumpyBackend()


@cache
def _cuda(device: int) -> Backend:
    from gpuseg.backends.cuda import CudaBackend

    return CudaBackend(device)


chosen = _choose()
