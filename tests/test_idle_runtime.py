"""Real CuPy and NVRTC accept every call, and the host does no more than it should."""

from importlib.machinery import PathFinder

import pytest

from benchmarks import gpu_host

# Launches and syncs, at most. A model whose classes claim small patches launches two more.
BUDGETS = {
    "textures": (12, 0),
    "textures, checked": (13, 1),
    "pixels": (8, 0),
    "textures, masked": (26, 1),
    "textures, host image": (12, 1),
}


@pytest.fixture(scope="module")
def costs(missing_tool):
    """`measure` fails unless CuPy reads back just what the emulator did, to the same result."""
    import emulator

    if problem := emulator.problem() or (not PathFinder.find_spec("cupy") and "CuPy is missing"):
        missing_tool(problem)
    return gpu_host.measure(list(BUDGETS), 256, timed=False)


def test_predict_stays_within_its_launches_and_syncs(costs):
    for name, (launches, syncs) in BUDGETS.items():
        claims = sum("claim" in kernel for kernel in costs[name].kernels)
        assert 0 < costs[name].launches - claims <= launches, (name, costs[name].kernels)
        assert costs[name].syncs <= syncs, name
    assert costs["textures"].uploads == costs["pixels"].uploads == 0  # tables are packed once
