"""Each backend operation on the arguments that a method gives it, beside a plain copy."""

from copy import deepcopy
from functools import cache, partial

import pytest

from benchmarks import inputs, operations, timing
from benchmarks.tables import column
from gpuseg import backends
from gpuseg.base.threads import serial_blas

SIDE = 2048  # one tile
ROUNDS = 3


@pytest.fixture(scope="module")
def recorded(sized):
    """Gives each operation's first user on a backend, and the calls that it made."""

    @cache
    def on(backend):
        found = {}
        for user, work in operations.workloads(inputs.scene(sized(SIDE)), backend).items():
            wanted = [name for name in operations.names() if name not in found]
            found |= {
                name: (user, calls)
                for name, calls in operations.record(work, backend, wanted).items()
            }
        return found

    yield on
    on.cache_clear()


@pytest.mark.parametrize("name", operations.names())
def test_operation(measure, sized, recorded, name, backend):
    if name not in recorded(backend):
        pytest.skip("no method needs it for this scene")
    (user, calls), target = recorded(backend)[name], backends.get(backend)

    def fresh_arguments():
        arguments = [deepcopy(call.arguments) for call in calls]
        timing.wait(target)
        return (arguments,), {}

    def replay(arguments):
        for call, each in zip(calls, arguments, strict=True):
            call.run(*each)
        timing.wait(target)

    copy = partial(timing.copy_seconds, target, clock=partial(timing.host_seconds, target))
    facts = {"user": user, "calls": len(calls), "bytes": sum(call.size for call in calls)}
    facts["copy"] = sum(map(cache(copy), (call.size for call in calls)))
    place = "operations", column(f"`{name}`", backend), ""
    with serial_blas():
        measure(replay, place, sized(SIDE) ** 2, rounds=ROUNDS, setup=fresh_arguments, **facts)
