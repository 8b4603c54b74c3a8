"""The GPU check's own logic, with no GPU."""

import os
import re
import subprocess
import sys

import pytest

from benchmarks import gpu_check, gpu_speed, gpu_stages
from benchmarks.gpu_stages import Outcome
from benchmarks.machine import ROOT
from benchmarks.segmenters import BASELINE, PEERS
from gpuseg import scenes
from gpuseg.metrics import score


def run_check(folder, *options):
    command = [sys.executable, "-m", "benchmarks.gpu_check", "-o", folder / "report.md", *options]
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    status = subprocess.run(command, cwd=ROOT, env=hidden).returncode
    return status, (folder / "report.md").read_text()


def test_with_no_gpu_it_fails_and_says_why(tmp_path):
    status, report = run_check(tmp_path)
    assert status == 1
    assert "| Machine | failed |" in report and "| Kernel tests | not run |" in report
    assert "the cuda backend cannot run" in report


def test_a_rehearsal_is_marked_as_one(tmp_path, gpu):
    status, report = run_check(tmp_path, "--rehearse", "--only", "large")
    assert status == 0, report
    assert "no GPU was used" in report and "| An image of over 2^31 pixels | passed |" in report


def test_the_speed_stages_rehearse_with_no_extras_and_print_no_speed(tmp_path, gpu, monkeypatch):
    for package in ("rasterio", "cv2", "sklearn", "matplotlib"):
        (tmp_path / f"{package}.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    status, report = run_check(tmp_path, "--rehearse", "--only", "speed", "kernels")
    assert status == 0, report
    assert all(f"| {case} | - | - |" in report for case in gpu_speed.TARGETS)
    # 3 bytes in, and 6 out with a third as many again for the halvings.
    assert re.search(r"`predict` \| `quantise.mixed<u8, 3>` \| 1 \| 11\.\d+ \| - \|", report)
    kernels = [line for line in report.splitlines() if re.search(r"\| `\w+\.\w+", line)]
    assert len(kernels) > 30 and all(line.endswith("| - | - | - | - |") for line in kernels)


@pytest.mark.unchecked
def test_the_cupy_peer_follows_the_cpu_one(cuda):
    from benchmarks import cupy_peer

    image, _ = scenes.mosaic((150, 170), [1, 4])
    labels = cuda.download(cupy_peer.gabor_k_means(cuda.upload(image), 2))
    assert score(labels, PEERS[BASELINE](image, 2), unlabelled=None).accuracy > 0.99


def test_a_stage_that_overruns_is_stopped():
    outcome, text = gpu_check.run_apart(gpu_check.STAGES[0], True, 0)
    assert outcome is Outcome.FAILED and "Stopped after" in text


@pytest.mark.parametrize(
    ("says", "status", "outcome"),
    [
        ("ERROR SUMMARY: 0 errors", 0, Outcome.PASSED),
        ("ERROR SUMMARY: 2 errors", 1, Outcome.FAILED),
        ("Error: Device not supported", 1, Outcome.SKIPPED),
    ],
)
def test_the_sanitizers_verdict_is_passed_on(tmp_path, monkeypatch, says, status, outcome):
    program = tmp_path / "compute-sanitizer"
    program.write_text(f"#!/bin/sh\necho '========= {says}'\nexit {status}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert gpu_stages.sanitizer(False) is outcome


def test_only_cuda_tests_run_and_a_missing_extra_skips(tmp_path):
    (tmp_path / "test_files.py").write_text("import absent_package")
    (tmp_path / "test_kernels.py").write_text(
        "import pytest\n"
        "@pytest.fixture\n"
        "def cuda(): ...\n"
        "def test_kernel(cuda): ...\n"
        "def test_kernel_with_files(cuda): import absent_package\n"
        "def test_broken_kernel(cuda): import gpuseg.absent\n"
        "def test_something_else(): assert False\n"
    )
    command = [sys.executable, "-m", "pytest", "-p", "benchmarks.kernel_selection", tmp_path]
    result = subprocess.run(command, cwd=ROOT, text=True, capture_output=True)
    assert "1 failed, 1 passed, 2 skipped" in result.stdout
