"""Runs gpuseg's CUDA backend on the CPU: unmodified kernels and launchers, behind a strict `cupy`.

modules.py   the stand-ins for `cupy` and `cupyx`, limited by names.py to what CuPy really has
array.py     device arrays; streams.py has devices, streams and events
kernel.py    launches, with argument types checked; build.py compiles kernels with g++
native/      CUDA's vocabulary as C++ headers, the thread scheduler and the access checker
state.py     `gpu`: the settings and counters that tests use

It cannot see 32-bit index overflow, races between streams, or how fast anything is.
"""

import sys

from .build import problem
from .modules import stand_ins
from .state import KernelError, gpu

__all__ = ["KernelError", "gpu", "install", "problem"]


def install():
    """Make `import cupy` give the stand-in from now on, in this process."""
    for name in list(sys.modules):
        if name.partition(".")[0] in ("cupy", "cupyx") or name.startswith("gpuseg.backends.cuda"):
            del sys.modules[name]
    sys.modules.update(stand_ins())
