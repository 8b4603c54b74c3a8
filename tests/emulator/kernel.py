"""`cupy.RawModule` on the CPU. Unlike CuPy, it holds arguments against the kernel's parameters."""

import ctypes
import subprocess
import threading

import numpy as np
from numpy.lib.array_utils import byte_bounds

from . import build
from .array import ndarray
from .state import KernelError, gpu

DEFAULT_SHARED = 48 << 10  # bytes that a kernel gets without asking
MAX_SHARED = 64 << 10  # on sm_75, the oldest supported
MAX_PARAMETERS = 256

_running = threading.Lock()


class Launch(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("kernel", "args", "buffers")),
        *((name, ctypes.c_uint * 3) for name in ("grid", "block")),
        *((name, ctypes.c_uint) for name in ("buffer_count", "dynamic_bytes", "seed", "checked")),
    )


class RawModule:
    def __init__(self, *, code, options=(), name_expressions=()):
        self.code, self.options = code, options

    def get_function(self, name):
        return RawKernel(self, name)


class RawKernel:
    def __init__(self, module, name):
        self.module, self.name = module, name
        self.max_dynamic_shared_size_bytes = DEFAULT_SHARED
        self._libraries = {}
        self._library()

    def __call__(self, grid, block, args, *, shared_mem=0):
        if shared_mem > min(self.max_dynamic_shared_size_bytes, MAX_SHARED):
            raise KernelError(f"{self.name}: {shared_mem} bytes of shared memory are too many")
        with _running:
            library, parameters = self._library()
            if len(args) != len(parameters):
                raise KernelError(f"{self.name} takes {len(parameters)} arguments, not {len(args)}")
            values = [self._value(i, arg, *parameters[i]) for i, arg in enumerate(args)]
            pointers = np.array([value.ctypes.data for value in values], np.uintp)
            buffers = np.array([_extent(a) for a in args if isinstance(a, ndarray)], np.uintp)
            launch = Launch(
                ctypes.cast(library.emu_run, ctypes.c_void_p),
                *(pointers.ctypes.data, buffers.ctypes.data),
                *((*grid, 1, 1)[:3], (*block, 1, 1)[:3]),
                *(len(buffers), shared_mem, gpu.seed, gpu.checked),
            )
            gpu.launches.append(self.name)
            library.emu_touch_shared()
            failure = build.runtime().emu_launch(ctypes.byref(launch)).decode()
        if failure:
            what, _, offset = failure.partition("@")
            raise KernelError(f"{self.name}: {what}{_source_lines(library, offset)}")

    def _library(self):
        """The kernel as built for the current mode, and its parameters."""
        if gpu.checked not in self._libraries:
            build.runtime()
            module = self.module
            path = build.kernel_library(module.code, self.name, module.options, gpu.checked)
            library = ctypes.CDLL(str(path))
            table = np.empty((MAX_PARAMETERS, 3), np.intc)
            count = library.emu_parameters(ctypes.c_void_p(table.ctypes.data))
            self._libraries[gpu.checked] = library, table[:count].tolist()
        return self._libraries[gpu.checked]

    def _value(self, index, arg, is_pointer, kind, size):
        """The bytes of one argument, in an array."""
        wanted = f"{chr(kind)}{size}{'*' * is_pointer}"
        if arg is None:
            value, got, fits = np.zeros(1, np.uintp), "None", is_pointer
        elif isinstance(arg, ndarray):
            value, got = np.array([arg.data.ptr], np.uintp), f"{arg.dtype.str[1:]}*"
            untyped = is_pointer and chr(kind) == "V"
            fits = untyped or got == wanted or (got, wanted) == ("b1*", "u1*")
        else:
            value = np.array(arg)  # a Python number takes 8 bytes, as in CuPy
            got = value.dtype.str[1:]
            fits = got == wanted and value.size == 1
        if not fits:
            raise KernelError(f"{self.name}: argument {index} must be {wanted}, not {got}")
        return value


def _extent(array):
    start, end = byte_bounds(array.host)
    return start, end - start, array.itemsize


def _source_lines(library, offset):
    if not offset:
        return ""
    command = ["addr2line", "--inlines", "--basenames", "-e", library._name, offset]
    return ", at " + " from ".join(subprocess.check_output(command, text=True).splitlines())
