"""The generated images that other tests take their truth from."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage.measure import label

from gpuseg import scenes


def test_stripes_have_the_papers_means_and_noise():
    image, truth = scenes.stripes((50, 170))
    assert truth[0].tolist() == [1] * 50 + [2] * 120 + [1] * 86
    for number, mean in ((1, 80), (2, 100)):
        assert image[truth == number].mean() == pytest.approx(mean, abs=0.3)
        assert image[truth == number].std() == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize("colour", [False, True])
def test_a_mosaic_shows_each_texture_just_where_its_truth_says(colour):
    shape, chosen = (300, 1100), [9, 0, 4]
    image, truth = scenes.mosaic(shape, chosen, 12, colour)
    assert (image.dtype, truth.dtype, image.ndim) == (np.uint8, np.uint8, 2 + colour)
    assert np.unique(truth).tolist() == [1, 2, 3]
    assert label(truth).max() > 3
    for number, index in enumerate(chosen, 1):
        inside = truth == number
        assert_array_equal(image[inside], scenes.texture(index, shape, colour)[inside])


def test_the_seed_decides_the_layout():
    first, again, other = (scenes.regions((64, 64), 4, 4, rng) for rng in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"textures": 11}, "from 0 to 9"),
        ({"textures": 0}, "at least one"),
        ({"textures": 4, "n_regions": 3}, "n_regions"),
    ],
)
def test_impossible_mosaics_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        scenes.mosaic((64, 64), **options)
