"""Compile a kernel for the CPU with g++, keeping the result between runs."""

import ctypes
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

NATIVE = Path(__file__).parent / "native"
CACHE = Path(__file__).parents[2] / "build" / "emulator"
COMPILER = (
    *(
        "g++",
        "-std=c++17",
        "-fPIC",
        "-gdwarf-4",
        "-g1",
        "-w",
        "-U_FORTIFY_SOURCE",
        "-fno-gnu-unique",
    ),
    *("-ffp-contract=off", "-fno-strict-aliasing", "-fno-math-errno", "-fsigned-char"),
    *("-fmax-errors=5", "-fno-diagnostics-show-caret"),
)
CHECKS = (
    "-fsanitize=thread,bounds,alignment",
    "--param=tsan-instrument-func-entry-exit=0",
    "--param=tsan-distinguish-volatile=1",
)
ALIGNED = r"(?:(?:__attribute__\(\(aligned\([^;]*?\)\)\)|alignas\([^;]*?\))\s*)?"
DYNAMIC_SHARED = re.compile(
    rf"extern\s+{ALIGNED}__shared__\s+{ALIGNED}([^;\[]+?)\s+(\w+)\s*\[\s*\]([^;]*);"
)


class CompileException(Exception):
    """As `cupy.cuda.compiler.CompileException`."""


def problem():
    """Why the emulator cannot run on this machine, or None."""
    if sys.platform != "linux":
        return "the CUDA emulator needs Linux"
    return None if shutil.which("g++") else "the CUDA emulator needs g++"


def cached(name, ingredients, make):
    """Return the cached file for `ingredients`, calling `make(path)` if there is none.

    The file appears under its final name at once, so processes may race to make it.
    """
    path = CACHE / f"{hashlib.sha256(repr(ingredients).encode()).hexdigest()[:20]}-{name}"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            make(Path(folder, name))
            Path(folder, name).replace(path)
    return path


@cache
def runtime():
    """The scheduler and checker, loaded so that every kernel's library finds their symbols."""

    def make(path):
        _run("-O2", "-shared", "-Wl,-Bsymbolic-functions", NATIVE / "runtime.cpp", "-o", path)

    ingredients = [_toolchain(), *_texts(NATIVE, "runtime.cpp"), *_texts(NATIVE, "checker.h")]
    library = ctypes.CDLL(cached("runtime.so", ingredients, make), os.RTLD_GLOBAL)
    library.emu_launch.restype = ctypes.c_char_p
    return library


def kernel_library(code, kernel, options, checked):
    """The path of a library that exports one kernel of `code`."""
    folders = [option for option in options if option.startswith("-I")]
    macros = [option for option in options if option.startswith("-D")]

    def make(path):
        source = f'#line 1 "kernel.cu"\n{code}\nEMU_EXPORT({kernel})\n'
        shim = ("-nostdinc", "-include", NATIVE / "cuda.h")
        source = _place_shared(_run("-E", *shim, *folders, *macros, "-xc++", "-", source=source))
        compiled = path.with_suffix(".o")
        flags = ("-O1", *CHECKS) if checked else ("-O2",)
        _run(*flags, "-c", "-xc++-cpp-output", "-", "-o", compiled, source=source)
        _run("-shared", "-Wl,-Bsymbolic", compiled, "-o", path)  # without the sanitizers' libraries

    headers = [text for folder in folders for text in _texts(Path(folder[2:]), "*.cuh")]
    ingredients = (_toolchain(), _texts(NATIVE, "*.h"), headers, macros, code, kernel, checked)
    return cached("kernel.so", ingredients, make)


def _place_shared(source):
    """Point dynamic shared arrays at the runtime's buffer, and make static ones thread-local."""
    source = DYNAMIC_SHARED.sub(r"auto* const \2 = (\1 (*)\3)emu_dynamic_shared;", source)
    source = re.sub(r"\b__shared__\s+(alignas\([^;]*?\)+)", r"\1 __shared__", source)
    return re.sub(r"\b__shared__\b", "thread_local", source)


@cache
def _toolchain():
    return _run("--version"), Path(__file__).read_text()


def _texts(folder, pattern):
    return [path.read_text() for path in sorted(folder.glob(pattern))]


def _run(*arguments, source=""):
    result = subprocess.run([*COMPILER, *arguments], input=source, text=True, capture_output=True)
    if result.returncode:
        raise CompileException(result.stderr)
    return result.stdout
