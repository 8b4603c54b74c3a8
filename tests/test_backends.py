"""The choice of backend, in fresh interpreters with a CuPy that is broken in each usual way."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpuseg import backends

TESTS = Path(__file__).parent
DRIVER = "import ctypes; real = ctypes.CDLL; ctypes.CDLL = lambda name, *rest: "
NO_DRIVER = DRIVER + "real('absent' if 'cuda.so' in str(name) else name, *rest)\n"
ANY_DRIVER = DRIVER + "real(None if 'cuda.so' in str(name) else name, *rest)\n"
WORKING = (
    ANY_DRIVER
    + """
import emulator
emulator.install()
import cupy
def broken(*args, **kwargs):
    raise RuntimeError("libnvrtc.so.13: cannot open shared object file")
"""
)
BROKEN = {
    "no NVIDIA driver": (NO_DRIVER, "--gpus all"),
    "CuPy is not installed": (ANY_DRIVER + "import sys; sys.modules['cupy'] = None", ".[cuda12]"),
    "no usable GPU": (WORKING + "cupy.cuda.runtime.memGetInfo = broken", "CUDA_VISIBLE_DEVICES"),
    "cannot compile and run a kernel (RuntimeError: libnvrtc": (
        WORKING + "cupy.RawModule = broken",
        ".[cuda13]",
    ),
}
OBSERVE = """
import json, sys, warnings
warned, warnings.showwarning = [], lambda message, *_: warned.append(str(message))
import gpuseg
loaded = sorted(name for name in ("cupy", "scipy", "rasterio") if sys.modules.get(name))
from gpuseg.backends import doctor

def outcome(name):
    try:
        return gpuseg.backends.get(name).name
    except gpuseg.backends.BackendError as error:
        return f"BackendError: {error}"

text, ok = doctor.report()
seen = dict(loaded=loaded, default=outcome(None), cuda=outcome("cuda"), text=text, ok=ok)
seen["warned"] = warned
print(json.dumps(seen))
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="fakes a Linux driver")


def observe(setup, setting=""):
    paths = os.pathsep.join(map(str, (TESTS, TESTS.parent)))
    environment = {**os.environ, "GPUSEG_BACKEND": setting, "PYTHONPATH": paths}
    command = [sys.executable, "-c", f"{setup}\n{OBSERVE}"]
    return json.loads(subprocess.check_output(command, env=environment))


@pytest.mark.parametrize("reason", BROKEN)
def test_broken_cuda_gives_numpy_and_says_why(reason):
    setup, fix = BROKEN[reason]
    seen = observe(setup)
    assert seen["default"] == "numpy" and seen["ok"]
    assert seen["cuda"].startswith("BackendError")
    for message in (seen["text"], seen["cuda"]):
        assert reason in message and fix in message
    card_fails = setup.startswith(WORKING)
    assert [reason in text and fix in text for text in seen["warned"]] == [True] * card_fails


def test_a_hidden_gpu_gives_numpy_with_no_warning():
    hidden = "def hidden():\n error = OSError(); error.status = 100; raise error\n"
    seen = observe(WORKING + hidden + "cupy.cuda.runtime.memGetInfo = hidden")
    assert seen["default"] == "numpy" and not seen["warned"]
    assert "no GPU is visible" in seen["text"]


def test_cuda_that_the_setting_asks_for_does_not_fall_back():
    seen = observe(WORKING + "cupy.RawModule = broken", "cuda")
    assert seen["default"].startswith("BackendError") and ".[cuda13]" in seen["default"]
    assert not seen["ok"] and "FAILED" in seen["text"]


def test_working_cuda_is_chosen_unless_the_setting_says_otherwise(gpu):
    seen = observe(WORKING)
    assert seen["default"] == "cuda" and seen["ok"] and "CPU emulator" in seen["text"]
    seen = observe(WORKING, "NumPy")
    assert (seen["default"], seen["cuda"]) == ("numpy", "cuda")


def test_a_bad_setting_spares_import_and_doctor():
    seen = observe(NO_DRIVER, "gpu")
    assert "GPUSEG_BACKEND is 'gpu'" in seen["default"]
    assert not seen["ok"] and "set it to cuda or numpy" in seen["text"]


@pytest.mark.parametrize("driver", [NO_DRIVER, ANY_DRIVER], ids=["no driver", "driver"])
def test_import_loads_nothing_heavy_and_so_starts_nothing_on_a_gpu(driver):
    assert observe(driver)["loaded"] == []


def test_backends_are_cached_and_names_checked():
    assert backends.get("numpy") is backends.get("numpy")
    with pytest.raises(ValueError, match="backend must be 'cuda', 'numpy' or None, not 'gpu'"):
        backends.get("gpu")
