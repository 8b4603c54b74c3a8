"""The options and fixtures of the benchmark suite: `pytest benchmarks`."""

from pathlib import Path

import pytest

from benchmarks import inputs, labelled, machine
from benchmarks.segmenters import METHODS, PEERS
from gpuseg import backends

SMALLEST_SIDE = 64
# How often a case runs, by the most pixels that it may have. Its best time counts.
ROUNDS = {1 << 20: 5, 1 << 24: 2}


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="a data folder of labelled sets")
    parser.addoption("--shrink", type=int, default=1, help="divide sizes by this, and run once")


def pytest_configure(config):
    machine.unpin_blas()
    config.addinivalue_line("markers", "files: runs the command line on files of up to 3.3 GB")


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        metafunc.parametrize("backend", sorted({"numpy", backends.chosen.name}, reverse=True))


@pytest.fixture(scope="session")
def sized(request):
    """Turns a case's side into the one to use."""
    return lambda side: max(SMALLEST_SIDE, side // request.config.option.shrink)


@pytest.fixture(scope="session")
def warm():
    """Keeps imports and compilation out of the first case's time and memory."""
    ours = [
        method._replace(backend=backend)
        for method in METHODS.values()
        for backend in {"numpy", backends.chosen.name}
    ]
    for segment in (*ours, *PEERS.values()):
        segment(inputs.scene(SMALLEST_SIDE), inputs.N_CLASSES)


@pytest.fixture(scope="session")
def prague(request):
    data = request.config.option.data
    if data is None:
        pytest.skip("the Prague mosaics need --data=FOLDER")
    if "prague" not in labelled.set_names(data):
        pytest.skip(f"{data} has no folder called prague")
    return list(labelled.cases(data, "prague"))


@pytest.fixture
def measure(benchmark, request):
    """Times `work()`, and records its peak memory and its place in the report's tables."""

    def run(work, place, pixels, *, rounds=None, setup=None, **facts):
        def forgetfully(*args):  # a result that was kept would count towards the next round's peak
            work(*args)

        rounds = rounds or next((n for most, n in ROUNDS.items() if pixels <= most), 1)
        table, row, column = place
        benchmark.group = f"{table}: {row}"
        memory = machine.MemoryWatch()
        shrunk = request.config.option.shrink > 1
        benchmark.pedantic(forgetfully, setup=setup, rounds=1 if shrunk else rounds)
        benchmark.extra_info.update(table=table, row=row, column=column, pixels=pixels)
        benchmark.extra_info.update(memory=memory.rise(), **facts)
        return benchmark.extra_info

    return run
