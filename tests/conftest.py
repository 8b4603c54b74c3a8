"""Fixtures for the backends. With no usable GPU, `cupy` is the emulator for the whole run."""

import os
import shutil
import sys
import zlib
from importlib import import_module
from pathlib import Path

import emulator
import pytest

from gpuseg import backends
from gpuseg.backends import probe

EMULATED = probe.cuda_problem() is not None
if EMULATED:
    emulator.install()


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "unchecked: emulate kernels without the access checker, which is much quicker"
    )


def pytest_report_header():
    return f"CUDA backend: {'emulated on the CPU' if EMULATED else 'on a GPU'}"


@pytest.fixture(scope="session")
def missing_tool():
    """Call with the reason why a test cannot run: it skips, or fails under CI=true."""
    return pytest.fail if os.environ.get("CI") == "true" else pytest.skip


@pytest.fixture
def cuda(request, monkeypatch, missing_tool):
    """The CUDA backend, on a GPU or emulated. While it is in use, backend="cuda" works too."""
    if EMULATED:
        if problem := emulator.problem():
            missing_tool(problem)
        monkeypatch.setattr(probe, "cuda_problem", lambda: None)
        emulator.gpu.restart()
        emulator.gpu.checked = request.node.get_closest_marker("unchecked") is None
    yield backends.get("cuda")
    assert_launched_kernels_are_listed()


def assert_launched_kernels_are_listed():
    """An instance that its launcher does not list would escape the NVRTC test."""
    for _, module, kernel in import_module("gpuseg.backends.cuda.launch")._compiled:
        if launcher := sys.modules.get(f"gpuseg.backends.cuda.{module}"):
            assert kernel in launcher.KERNELS, f"{kernel} is missing from {module}.KERNELS"


@pytest.fixture
def gpu(cuda):
    """The emulated GPU, with its `launches`, `syncs` and `memory`. Skips on a real one."""
    if not EMULATED:
        pytest.skip("this test looks inside the emulator, and a real GPU is in use")
    return emulator.gpu


@pytest.fixture
def run_source(cuda, tmp_path, monkeypatch):
    """Launches a kernel from a string of CUDA code: run_source(code, grid, block, *args)."""
    launch = import_module("gpuseg.backends.cuda.launch")
    shutil.copy(launch.SOURCES / "common.cuh", tmp_path)
    monkeypatch.setattr(launch, "SOURCES", tmp_path)

    def run(code, *args, kernel="kernel", **options):
        module = f"test_{zlib.crc32(code.encode())}"
        (tmp_path / f"{module}.cu").write_text(f'#include "common.cuh"\n{code}')
        launch.launch(module, kernel, *args, **options)

    return run


@pytest.fixture(params=["numpy", "cuda"])
def backend(request):
    """Each backend in turn."""
    return request.getfixturevalue("cuda") if request.param == "cuda" else backends.get("numpy")


@pytest.fixture(scope="session")
def shared():
    """The folder of sample data beside the checkout. Skips where there is none."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip(f"there is no sample data in {folder}")
    return folder
