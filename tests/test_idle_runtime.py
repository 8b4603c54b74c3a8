"""Real CuPy and NVRTC accept every call, and the host does no more than it should."""

from importlib.machinery import PathFinder

import pytest

from benchmarks import gpu_host

# Launches and syncs, at most. A model whose classes claim small patches launches two more.
BUDGETS = {
    "textures": (11, 0),
    "textures, checked": (12, 1),
    "hints": (12, 0),
    "mrf-em": (19, 0),
    "pixels": (8, 0),
    "textures, masked": (25, 1),
    "textures, host image": (11, 1),
}


@pytest.fixture(scope="module")
def costs(missing_tool):
    """`measure` fails unless CuPy reads back just what the emulator did, to the same result."""
    import emulator

    if problem := emulator.problem() or (not PathFinder.find_spec("cupy") and "CuPy is missing"):
        missing_tool(problem)
    return gpu_host.measure([*BUDGETS, "fit"], 256, timed=False)


def test_predict_stays_within_its_launches_and_syncs(costs):
    for name, (launches, syncs) in BUDGETS.items():
        claims = sum("claim" in kernel for kernel in costs[name].kernels)
        assert 0 < costs[name].launches - claims <= launches, (name, costs[name].kernels)
        assert costs[name].syncs <= syncs, name
    assert costs["textures"].uploads == costs["pixels"].uploads == 0  # tables are packed once


def test_a_step_of_the_fit_takes_ten_launches_and_one_sync(costs):
    fit = costs["fit"]
    steps = sum("renew" in kernel for kernel in fit.kernels)
    assert steps > 10
    assert fit.launches <= 10 * steps + 120
    assert fit.syncs <= steps + 25
