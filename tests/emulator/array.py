"""`cupy.ndarray` over NumPy: it does not mix with host arrays, and counts waits for the device."""

from types import SimpleNamespace

import numpy as np

from . import names
from .state import current, gpu
from .streams import Device

POISON = 0xCB  # fills memory that nothing has written
NO_PEER_ACCESS = "The device where the array resides is different from the current device"
# Their results' shapes or values have to reach the host.
SYNCHRONISING = frozenset(
    {"argwhere", "bincount", "compress", "flatnonzero", "item", "nonzero", "tolist", "unique"}
)


class ndarray:
    """A device array. `host` is the NumPy array behind it, which only the emulator may touch."""

    __slots__ = ("__weakref__", "_device", "host")
    __array_ufunc__ = None  # stricter than CuPy, which sends np.add(device, 1) to cupy.add
    __hash__ = None

    def __init__(self, host, device=None):
        if host.dtype.char not in "?bhilqBHILQefdFD" or not host.dtype.isnative:
            raise ValueError(f"Unsupported dtype {host.dtype}")
        gpu.account_for(host)
        self.host, self._device = host, current.device if device is None else device

    @property
    def __cuda_array_interface__(self):
        return self.host.__array_interface__

    def __dlpack_device__(self):
        return 2, self._device

    def __dlpack__(self, **options):
        return self

    @property
    def data(self):
        return SimpleNamespace(ptr=self.host.ctypes.data, device_id=self._device)

    @property
    def device(self):
        return Device(self._device)

    def get(self, stream=None, order="C", out=None, blocking=True):
        gpu.sync(self.host)
        if out is None:
            return self.host.copy(order)
        _check_copy(self, out)
        out[...] = self.host
        return out

    def set(self, arr, stream=None):
        _check_copy(self, arr)
        self.host[...] = arr
        if stream is not None:
            stream.reads(arr)

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __repr__(self):
        return f"device {self.host!r}"

    def __len__(self):
        return len(self.host)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index):
        index = _index(index)  # the ellipsis makes a single element a view, as it is in CuPy
        whole = index if any(part is ... for part in index) else (*index, ...)
        part = self.host[whole]
        if (
            self._device != current.device
            and part.size
            and not np.may_share_memory(part, self.host)
        ):
            raise ValueError(NO_PEER_ACCESS)
        return ndarray(part, self._device)

    def __setitem__(self, index, value):
        self.host[_index(index)] = unwrap(value)

    def __getattr__(self, name):
        if name.startswith("_") or not names.exists("cupy.ndarray", name):
            raise AttributeError(f"'cupy.ndarray' object has no attribute {name!r}")
        value = getattr(self.host, name)
        if not callable(value):
            return ndarray(value, self._device) if isinstance(value, np.ndarray) else value
        return lift(getattr(np.ndarray, name), name).__get__(self)


def wrap(value):
    """Move a NumPy result to the device. CuPy has no scalars: a sum is an array too."""
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(wrap, value))
    return ndarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def unwrap(value):
    """The NumPy operand for a CuPy one."""
    if type(value) in (tuple, list):
        return type(value)(map(unwrap, value))
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return value.host if isinstance(value, ndarray) else value


def lift(function, name=""):
    """Make a NumPy function take and return device arrays."""

    def lifted(*args, **kwargs):
        result = function(*unwrap(args), **{key: unwrap(value) for key, value in kwargs.items()})
        if name in SYNCHRONISING:
            for value in _read_back(name, unwrap(args), result):
                gpu.sync(value)
        for array in _foreign(args):
            if not isinstance(result, np.ndarray) or not np.may_share_memory(result, array.host):
                raise ValueError(NO_PEER_ACCESS)
            return ndarray(result, array._device)  # a view needs no kernel
        return wrap(np.asarray(result) if name == "count_nonzero" else result)

    return lifted


def _foreign(values):
    """The arrays among nested arguments that are not on the current device."""
    for value in values:
        if type(value) in (tuple, list):
            yield from _foreign(value)
        elif isinstance(value, ndarray) and value._device != current.device:
            yield value


def _read_back(name, args, result):
    """What the host has to learn to finish one of SYNCHRONISING."""
    if name in ("item", "tolist"):
        return [args[0]]
    if name == "bincount":
        return [(args[0] < 0).any(), args[0].max(initial=0)]
    return [len(result[0] if isinstance(result, tuple) else result)]


def _index(index):
    parts = index if isinstance(index, tuple) else (index,)
    for part in parts:
        if getattr(part, "dtype", None) == np.bool_:
            gpu.sync(int((part.host if isinstance(part, ndarray) else part).sum()))
    return tuple(part.host if isinstance(part, ndarray) else part for part in parts)


def _check_copy(device, host):
    if (host.shape, host.dtype) != (device.shape, device.dtype):
        raise ValueError("a copy between host and device needs equal shapes and dtypes")
    if not (host.flags.c_contiguous and device.flags.c_contiguous):
        raise RuntimeError("a copy between host and device needs contiguous arrays")


def _to_python(kind):
    def convert(self):
        gpu.sync(self.host)
        return kind(self.host)

    return convert


_BINARY = "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift"
_OPERATORS = [side + name for name in _BINARY.split() for side in ("", "r", "i")]
for _name in (*_OPERATORS, "lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert"):
    setattr(ndarray, f"__{_name}__", lift(getattr(np.ndarray, f"__{_name}__")))
for _kind in (bool, int, float):
    setattr(ndarray, f"__{_kind.__name__}__", _to_python(_kind))
