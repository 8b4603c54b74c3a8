"""The GPU's target cases and its peer, as the GPU check times them."""

import pytest

from benchmarks import gpu_speed, inputs, timing
from benchmarks.tables import square
from gpuseg import backends

pytestmark = pytest.mark.skipif(backends.chosen.name != "cuda", reason=backends.chosen.reason)


@pytest.fixture(scope="module")
def prepared(sized):
    side = gpu_speed.fitting_side(sized(gpu_speed.SIDE))
    return side, gpu_speed.cases(inputs.scene(side))


@pytest.mark.parametrize("name", gpu_speed.TARGETS)
def test_case(measure, prepared, name):
    side, cases = prepared

    def synchronised():
        timing.host_seconds(backends.get("cuda"), cases[name])

    synchronised()
    measure(synchronised, ("gpu", name, square(side)), side**2, rounds=gpu_speed.ROUNDS)
