"""The small stand-ins for scipy.ndimage give what it gives."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

from gpuseg.base import morphology


@pytest.mark.parametrize("share", [0, 0.05, 0.4, 0.6, 1])
@pytest.mark.parametrize("shape", [(9,), (1, 1), (1, 7), (7, 1), (60, 47), (6, 9, 5)])
def test_they_equal_scipys(shape, share):
    grid = np.random.default_rng(0).random(shape) < share
    for one in (grid, grid.T):
        assert_array_equal(morphology.pieces(one), ndimage.label(one)[0])
        for radius in (0, 1, 3):
            expected = ndimage.maximum_filter(one, 2 * radius + 1)
            assert_array_equal(morphology.dilated(one, radius), expected)


def test_the_default_command_does_not_wait_for_scipy(tmp_path):
    np.save(tmp_path / "in.npy", np.random.default_rng(0).random((200, 200, 3)))
    code = "import sys, gpuseg.cli as c; sys.exit(c.main(sys.argv[1:]) or 'scipy' in sys.modules)"
    words = "segment", tmp_path / "in.npy", "-o", tmp_path / "out.tif"
    assert subprocess.run([sys.executable, "-c", code, *words], check=False).returncode == 0
