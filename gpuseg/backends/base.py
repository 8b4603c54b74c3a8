"""What a backend is: a place for arrays, and the operations that methods run there.

Each group of operations is a kernel file `kernels/NAME.cu`, its launcher `cuda/NAME.py` and its
twin `numpy/NAME.py`. The twin documents the operation, and its signature is the type of both.
"""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from gpuseg.base.arrays import Array


class BackendError(RuntimeError):
    """A backend that was asked for cannot run."""


class Backend(ABC):
    """Operations are reached by file and name, as in `backend.quantise.quantise(...)`."""

    name: str
    xp: Any  # numpy or cupy, for the glue between operations
    workers: int  # tiles worth working on at once
    least_tile: int  # pixels a side, below which an image is not cut just to occupy every worker

    if TYPE_CHECKING:
        from gpuseg.backends.numpy import (  # type: ignore[misc]
            blocks,
            claims,
            disparity,
            gabor,
            gaussians,
            holes,
            icm,
            linear,
            mean_field,
            mixture,
            pixels,
            pyramid,
            quantise,
            refine,
            relabel,
            scores,
            surround,
            texture,
            two_means,
            vote,
        )
    else:

        def __getattr__(self, group: str) -> ModuleType:
            if group.startswith("_"):
                raise AttributeError(group)
            module = import_module(f"gpuseg.backends.{self.name}.{group}")
            setattr(self, group, module)
            return module

    @abstractmethod
    def upload(self, array: Array) -> Array:
        """Return a host or device array on this backend, without a copy if it is there."""

    @abstractmethod
    def download(self, array: Array, out: Array | None = None) -> Array:
        """Return one of this backend's arrays in host memory: in `out`, if that is given."""

    def computing(self) -> AbstractContextManager[object]:
        """A context for a run of operations."""
        return nullcontext()

    @abstractmethod
    def lane(self) -> AbstractContextManager[object]:
        """A context in which this thread's work overlaps with other threads'."""

    @abstractmethod
    def tile_side(self, bands: int, resident: bool) -> int:
        """The default tile size, for an image that is on the device already or is not."""

    @abstractmethod
    def free_memory(self) -> int:
        """Bytes that this backend's arrays can still take."""
