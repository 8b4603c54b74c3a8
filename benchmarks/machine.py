"""The machine that a benchmark runs on: its name, its BLAS and its memory."""

import ctypes
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
# These tie OpenBLAS to an older processor's code, for results that repeat between machines.
BLAS_PINS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
LIBRARIES = ("numpy", "scipy", "scikit-image", "scikit-learn", "rasterio")
# A process's peak starts at that of its parent, so a small parent has to stand between.
GO_BETWEEN = (
    "import os, sys; child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ); "
    "_, status, used = os.wait4(child, 0); print(used.ru_maxrss); sys.exit(status != 0)"
)


def unpin_blas() -> None:
    """Start this command again without BLAS_PINS, if any is set: NumPy has read them by now."""
    if any(name in os.environ for name in BLAS_PINS):
        environment = {name: value for name, value in os.environ.items() if name not in BLAS_PINS}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


def description() -> str:
    """The hardware and the versions, as a sentence."""
    import cv2

    import gpuseg

    cpuinfo = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    hardware = [
        f"{os.cpu_count()} cores of {name[1] if name else platform.machine()}",
        f"{psutil.virtual_memory().total / 1e9:.0f} GB of memory",
        platform.system(),
    ]
    software = [f"gpuseg {gpuseg.__version__}", f"Python {platform.python_version()}"]
    software += [*(f"{each} {version(each)}" for each in LIBRARIES), f"OpenCV {cv2.__version__}"]
    if gpuseg.backends.chosen.name == "cuda":
        import cupy

        card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())["name"]
        hardware.append(card.decode())
        software.append(f"CuPy {cupy.__version__}")
    return f"{', '.join(hardware)}; {', '.join(software)}."


class LoadWatch:
    """How much of the cores other programs have taken since now."""

    def __init__(self) -> None:
        self._start, self._others = time.monotonic(), self._others_seconds()

    def share(self) -> float:
        available = (time.monotonic() - self._start) * psutil.cpu_count()
        return (self._others_seconds() - self._others) / available

    @staticmethod
    def _others_seconds() -> float:
        everyone, ours = psutil.cpu_times(), os.times()
        busy = everyone.user + everyone.nice + everyone.system
        return busy - (ours.user + ours.system + ours.children_user + ours.children_system)


class MemoryWatch:
    """How far this process's resident memory has risen since now. Only Linux can tell."""

    def __init__(self) -> None:
        self._start = None
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)  # memory that is free but resident would hide a rise
            Path("/proc/self/clear_refs").write_text("5")  # sets the peak to the present size
            self._start = self._peak()

    def rise(self) -> int | None:
        return None if self._start is None else self._peak() - self._start

    @staticmethod
    def _peak() -> int:
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def run_python(arguments: Sequence[object]) -> int:
    """Run Python with these arguments, and return its peak resident memory in bytes."""
    command = [sys.executable, "-S", "-c", GO_BETWEEN, sys.executable, *map(str, arguments)]
    output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    return int(output.split()[-1]) * (1 if sys.platform == "darwin" else 1024)
