"""The emulated GPU's settings and counters."""

import threading
import weakref
from dataclasses import dataclass, field

import numpy as np


class KernelError(AssertionError):
    """A kernel or its launch did something that is undefined on a GPU."""


class OutOfMemoryError(MemoryError):
    """As `cupy.cuda.memory.OutOfMemoryError`."""


@dataclass
class Gpu:
    """Tests set the first fields and read the rest."""

    checked: bool = True  # whether every memory access of a kernel is checked
    seed: int = 0  # of the order in which blocks and threads run
    memory: int = 16 << 30  # bytes, past which an allocation raises OutOfMemoryError
    reads: list | None = None  # if a list, it gets what the host reads from the device, in order
    launches: list[str] = field(default_factory=list)  # the raw kernels launched, in order
    syncs: int = 0  # times that the host waited for the device
    used: int = 0  # bytes in live device arrays
    peak: int = 0  # the most that `used` has been
    refused: int = 0  # allocations that ran out of memory

    def reset(self):
        """Zero the counters."""
        self.launches, self.syncs, self.refused, self.peak = [], 0, 0, self.used

    def restart(self):
        """Restore the settings too."""
        vars(self).update(vars(Gpu()), used=self.used)

    def sync(self, value=None):
        """Count a wait, in which the host may learn an array or a count."""
        with _lock:
            self.syncs += 1
            if self.reads is not None and value is not None and np.size(value):
                self.reads.append(value if isinstance(value, int) else value.tobytes())

    def account_for(self, array):
        """Charge for the memory behind `array` until it is freed, if it is new."""
        while isinstance(array.base, np.ndarray):
            array = array.base
        with _lock:
            if id(array) in _charged:
                return
            if self.used + array.nbytes > self.memory:
                self.refused += 1
                raise OutOfMemoryError(f"Out of memory allocating {array.nbytes:,} bytes")
            self.used += array.nbytes
            self.peak = max(self.peak, self.used)
            _charged.add(id(array))
        weakref.finalize(array, self._release, id(array), array.nbytes)

    def _release(self, identity, size):
        with _lock:
            self.used -= size
            _charged.remove(identity)


class _Current(threading.local):
    """What CUDA keeps for each thread."""

    device = 0
    stream = None


_lock = threading.RLock()  # re-entrant, as the garbage collector may release an array at any time
_charged = set()
gpu = Gpu()
current = _Current()
