"""Real CuPy and NVRTC over a CUDA runtime that does nothing, to count and time the host's share.

CuPy's compiled modules find each other's C functions in tables of capsules when they are imported.
`install` points the entries for the CUDA calls at Python functions, so it has to come first. What
the host reads back from the device comes from `answers`, which an emulated run has recorded.
"""

import ctypes
from collections import Counter, deque
from collections.abc import Callable
from itertools import count
from types import ModuleType
from typing import Any

MEMORY = 80 << 30
TO_DEVICE, TO_HOST = 1, 2  # kinds of copy
CARD = {"name": b"idle runtime", "major": 9, "minor": 0, "warpSize": 32, "multiProcessorCount": 132}
# By CUDA's numbers: threads and shared memory of a block, warp size, processors and capability.
ATTRIBUTES = {1: 1024, 8: 48 << 10, 10: 32, 16: 132, 75: 9, 76: 0}
IGNORED = (
    *("setDevice", "_ensure_context", "free", "freeHost", "streamDestroy", "streamWaitEvent"),
    *("eventDestroy", "eventRecord"),
)
ZERO = ("getDevice", "streamIsCapturing", "streamGetFlags", "eventQuery", "pointerGetMemoryType")
CREATING = (
    *("streamCreate", "streamCreateWithFlags", "streamCreateWithPriority"),
    *("eventCreate", "eventCreateWithFlags"),
)


class IdleRuntime:
    """Counts "launches" (of kernels and of fills), "uploads" and "syncs" (waits for the device)."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.kernels: list[str] = []
        self.answers: deque[bytes | int] = deque()
        self._names: dict[int, str] = {}
        self._handles = count(8, 8)
        self._free_address = 1 << 40
        self._kept: list[Any] = []  # callbacks and pinned memory, for the life of the process

    def install(self) -> None:
        from cupy_backends.cuda.api import driver, runtime

        def constant(value: Any) -> Callable[..., Any]:
            return lambda *_: value

        def counted(kind: str) -> Callable[..., None]:
            return lambda *_: self.counts.update([kind])

        calls = {
            **dict.fromkeys(IGNORED, constant(None)),
            **dict.fromkeys(ZERO, constant(0)),
            **dict.fromkeys(CREATING, self._handle),
            **dict.fromkeys(("memcpy", "memcpyAsync"), self._copy),
            **dict.fromkeys(("memset", "memsetAsync"), counted("launches")),
            **{f"{what}Synchronize": counted("syncs") for what in ("stream", "event", "device")},
            "getDeviceCount": constant(1),
            "getDeviceProperties": constant(CARD),
            "deviceGetAttribute": lambda attribute, *_: ATTRIBUTES.get(attribute, 0),
            "deviceGetPCIBusId": constant("0"),
            "driverGetVersion": constant(13000),
            "runtimeGetVersion": constant(13000),
            "memGetInfo": constant((MEMORY, MEMORY)),
            "malloc": self._allocate,
            "hostAlloc": self._pin,
        }
        for name, function in calls.items():
            self._replace(runtime, name, function)
        calls = {
            "moduleLoadData": self._handle,
            "moduleUnload": constant(None),
            "moduleGetFunction": self._function,
            "launchKernel": self._launch,
            "funcGetAttribute": constant(ATTRIBUTES[1]),
            "ctxGetCurrent": constant(8),
            "ctxGetDevice": constant(0),
        }
        for name, function in calls.items():
            self._replace(driver, name, function)

    def _replace(self, module: ModuleType, name: str, function: Callable[..., Any]) -> None:
        capsule, api = module.__pyx_capi__[name], ctypes.pythonapi
        signature = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
        result, _, parameters = signature(capsule).decode().rstrip(")").partition("(")
        types = [_c_type(text) for text in (result, *parameters.split(",")) if text != "void"]
        self._kept.append(callback := ctypes.PYFUNCTYPE(*types)(function))
        api.PyCapsule_SetPointer(ctypes.py_object(capsule), ctypes.cast(callback, ctypes.c_void_p))
        setattr(module, name, function)

    def _handle(self, *_: Any) -> int:
        return next(self._handles)

    def _allocate(self, size: int, *_: Any) -> int:
        address, self._free_address = self._free_address, self._free_address + (size | 511) + 1
        return address

    def _pin(self, size: int, *_: Any) -> int:
        self._kept.append(ctypes.create_string_buffer(size))
        return ctypes.addressof(self._kept[-1])

    def _function(self, module: int, name: str, *_: Any) -> int:
        self._names[handle := self._handle()] = name
        return handle

    def _launch(self, function: int, *_: Any) -> None:
        self.counts["launches"] += 1
        self.kernels.append(self._names[function])

    def _copy(self, target: int, source: int, size: int, kind: int, *_: Any) -> None:
        if kind != TO_HOST:
            self.counts["uploads" if kind == TO_DEVICE else "launches"] += 1
            return
        answer = self.answers.popleft() if self.answers else b""
        data = answer if isinstance(answer, bytes) else int(answer).to_bytes(size, "little")
        if len(data) != size:  # an exception could not pass through CuPy's C code
            self.counts["unanswered"] += 1
        ctypes.memmove(target, data.ljust(size, b"\0"), size)


def _c_type(declaration: str) -> Any:
    declaration = declaration.strip()
    if declaration.startswith("PyObject"):
        return ctypes.py_object
    wide = declaration.startswith(("intptr_t", "size_t", "struct"))
    return ctypes.c_size_t if wide else ctypes.c_int
