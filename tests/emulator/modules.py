"""The stand-ins for the modules `cupy` and `cupyx`."""

from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np

from . import build, names, streams
from .array import POISON, lift, ndarray, unwrap
from .kernel import RawModule
from .state import OutOfMemoryError, current, gpu

# Functions of types and shapes, whose results stay on the host.
ON_HOST = frozenset({"broadcast_shapes", "can_cast", "issubdtype", "promote_types", "result_type"})


def asarray(a, dtype=None, order=None, *, blocking=False):
    if blocking and not isinstance(a, ndarray):
        gpu.sync()
    if not isinstance(a, ndarray) or a.data.device_id != current.device:
        return array(a, dtype, order=order or "K")
    host = np.asarray(a.host, dtype, order)
    return a if host is a.host else ndarray(host)


def array(obj, dtype=None, copy=True, order="K"):
    source = obj if isinstance(obj, np.ndarray) else _nested(obj)
    return ndarray(np.array(source, dtype, order=order))


def from_dlpack(x):
    if x.__dlpack_device__()[0] != 2:
        raise TypeError("CPU arrays cannot be directly imported to CuPy")
    return x.__dlpack__(stream=1)


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else np.asarray(a)


def empty(shape, dtype=float, order="C"):
    host = np.empty(shape, dtype, order)
    host.ravel("K").view(np.uint8).fill(POISON)
    return ndarray(host)


def empty_like(prototype, dtype=None, shape=None):
    like = np.empty_like(unwrap(prototype), dtype, shape=shape)
    return empty(like.shape, like.dtype, "F" if like.flags.fnc else "C")


def stand_ins():
    """Every module to put in `sys.modules`, by name."""
    pool = SimpleNamespace(
        used_bytes=lambda: gpu.used,
        free_bytes=lambda: 0,
        get_limit=lambda: 0,
        free_all_blocks=lambda: None,
    )
    made = [
        _module(
            "cupy",
            "numpy",
            **{each.__name__: each for each in (array, asarray, asnumpy, empty, empty_like)},
            from_dlpack=from_dlpack,
            __version__="14.0.0+emulated",
            ndarray=ndarray,
            RawModule=RawModule,
            get_default_memory_pool=lambda: pool,
        ),
        _module("cupy.linalg", "numpy.linalg"),
        _module("cupy.fft", "numpy.fft"),
        _module(
            "cupy.cuda",
            Device=streams.Device,
            Event=streams.Event,
            Stream=streams.Stream,
            get_current_stream=streams.get_current_stream,
        ),
        _module("cupy.cuda.compiler", CompileException=build.CompileException),
        _module("cupy.cuda.memory", OutOfMemoryError=OutOfMemoryError),
        _module("cupy.cuda.nvrtc", getVersion=lambda: (0, 0)),
        _module(
            "cupy.cuda.runtime",
            getDevice=lambda: current.device,
            getDeviceCount=lambda: 1,
            getDeviceProperties=lambda device: {"name": b"CPU emulator", "major": 7, "minor": 5},
            memGetInfo=lambda: (gpu.memory - gpu.used, gpu.memory),
            driverGetVersion=lambda: 0,
            runtimeGetVersion=lambda: 0,
        ),
        _module("cupyx", empty_pinned=streams.empty_pinned),
        _module("cupyx.scipy"),
        *(_module(f"cupyx.scipy.{name}", f"scipy.{name}") for name in ("fft", "ndimage", "signal")),
    ]
    modules = {module.__name__: module for module in made}
    for name, module in modules.items():
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(modules[parent], child, module)
    return modules


def _module(name, counterpart=None, **members):
    """A module of `members`, and of whatever its host `counterpart` and the real one both have."""

    def borrow(member):
        if member.startswith("_") or not counterpart or not names.exists(name, member):
            raise AttributeError(f"module {name!r} has no attribute {member!r}")
        value = getattr(import_module(counterpart), member)
        if callable(value) and not isinstance(value, type) and member not in ON_HOST:
            return _device_function(value, member, names.signature(name, member))
        return value

    module = ModuleType(name)
    spec = ModuleSpec(name, None, is_package=True)
    vars(module).update(members, __getattr__=borrow, __path__=[], __spec__=spec)
    return module


def _device_function(function, name, signature):
    lifted = lift(function, name)

    def call(*args, **kwargs):
        if signature:
            signature.bind(*args, **kwargs)  # CuPy lacks many of NumPy's keywords
        return lifted(*args, **kwargs)

    if isinstance(function, np.ufunc):
        call.at = lift(function.at)
    return call


def _nested(value):
    if isinstance(value, list | tuple):
        return [_nested(each) for each in value]
    return value.host if isinstance(value, ndarray) else value
