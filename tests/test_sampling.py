"""The quick quantile and gather against NumPy's own."""

import numpy as np
import pytest

from gpuseg.base.sampling import FEW_PIXELS, by_band, quantile


@pytest.mark.parametrize("shape", [1, 2, 101, (30, 7)])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, float])
def test_quantile(shape, dtype):
    values = np.random.default_rng(0).uniform(0, 255, shape).astype(dtype)
    for share in (0, 0.005, 0.5, 0.8, 1):
        assert quantile(values, share) == pytest.approx(np.quantile(values, share))


@pytest.mark.parametrize("count", [0, 5, FEW_PIXELS])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[:, ::2], np.s_[..., :1]])
def test_by_band(count, part):
    rng = np.random.default_rng(0)
    values = rng.integers(999, size=(9, 14, 3))[part]
    rows, columns = (rng.integers(length, size=(2, count)) for length in values.shape[:2])
    expected = np.moveaxis(values[rows, columns], -1, 0)
    np.testing.assert_array_equal(by_band(values, rows, columns), expected)
