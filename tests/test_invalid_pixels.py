"""What is nodata, and what is data."""

import numpy as np
import pytest
import tifffile
from label_files import dataset
from made_files import noise, save, usable
from numpy.testing import assert_allclose, assert_array_equal

import gpuseg
from gpuseg.base.notices import ImageNotice

IMAGE = gpuseg.scenes.mosaic((128, 160), 2)[0]
LOWEST = float(np.finfo(np.float32).min)


@pytest.fixture
def tif(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("nodata", [-3.40282e38, -3.4e38, 3.4028e38, -9999.9, 1e30, 0])
def test_float_nodata_is_what_gdal_masks(tif, dtype, nodata):
    values = np.array([[nodata, nodata * (1 - 2e-7), nodata / 3e6, LOWEST, -LOWEST, 1e-30]], dtype)
    with dataset(save(tif, values, nodata=nodata)) as file:
        expected = file.read_masks(1) > 0
    assert_array_equal(usable(gpuseg.open(tif)), expected)
    assert_array_equal(usable(gpuseg.open(tif, nodata=nodata)), expected)


def test_a_nodata_colour_needs_every_band_at_every_level(tif):
    def describe(file):
        file.update_tags(NODATA_VALUES="1 2 3")
        file.build_overviews([2])

    save(tif, np.uint16([[[1, 2, 3], [1, 2, 4]]]).repeat(2, 0).repeat(2, 1), describe)
    assert usable(gpuseg.open(tif, level=1, bands=[1])).tolist() == [[False, True]]
    assert usable(gpuseg.open(tif, nodata=np.nan)).all()


@pytest.mark.parametrize(("dtype", "pure"), [(np.uint8, True), (np.uint16, False)])
def test_one_band_of_nodata_spares_only_an_8_bit_colour(tif, dtype, pure):
    values = np.array([[[0, 0, 0], [0, 40, 70], [9, 9, 9]]], dtype)
    assert usable(gpuseg.open(save(tif, values, nodata=0))).tolist() == [[False, pure, True]]
    assert usable(gpuseg.open(save(tif, values), nodata=0)).tolist() == [[False, pure, True]]


@pytest.mark.parametrize("kind", ["tag", "option", "nan", "masked", "dask"])
def test_an_empty_band_is_left_out_and_named(tif, kind):
    whole = np.insert(np.float32(IMAGE), 1, 7, 2)
    holed = np.where(np.arange(4) == 1, np.float32(-1), whole)
    image = {
        "tag": lambda: save(tif, holed, nodata=-1),
        "option": lambda: gpuseg.open(save(tif, holed), nodata=-1),
        "nan": lambda: np.where(holed < 0, np.nan, holed),
        "masked": lambda: np.ma.masked_less(np.int16(holed), 0),
        "dask": lambda: pytest.importorskip("dask.array").ma.masked_less(np.int16(holed), 0),
    }[kind]()
    expected = gpuseg.segment(IMAGE, 2)
    with pytest.warns(ImageNotice, match="no value: band 2$"):
        assert_array_equal(gpuseg.segment(image, 2), expected)
    with pytest.warns(ImageNotice, match="no value: band 2$"):
        model = gpuseg.fit([whole, image], 2)
    assert model.n_bands == 3
    assert_array_equal(model.predict(image), model.predict(whole))


def test_a_band_with_one_value_is_not_empty():
    image = np.float32(IMAGE)
    image[..., 1] = np.nan
    image[0, 0, 1] = 5
    assert np.count_nonzero(gpuseg.segment(image)) == 1


def test_a_model_names_the_empty_band_that_it_needs():
    with pytest.raises(ValueError, match="needs band 3"):
        gpuseg.fit(IMAGE, 2).predict(IMAGE * np.array([1, 1, np.nan]))


@pytest.mark.parametrize(("dtype", "opaque"), [(np.uint8, 255), (np.uint16, 255), (np.uint8, 128)])
def test_a_true_alpha_band_still_hides(tif, dtype, opaque):
    values = noise(64, 64, 4, dtype=dtype)
    values[..., 3] = opaque
    values[:20, :, 3] = 0
    values[20:24, :, 3] = 128  # a soft edge
    image = gpuseg.open(save(tif, values, photometric="RGB", alpha="YES"))
    assert (image.shape[2], np.count_nonzero(~usable(image))) == (3, 20 * 64)


def test_nodata_under_jpeg_is_called_ambiguous(tif):
    with pytest.warns(ImageNotice, match="ambiguous"):
        gpuseg.open(save(tif, IMAGE, compress="jpeg", nodata=0))
    with pytest.warns(ImageNotice, match="ambiguous"):
        gpuseg.open(save(tif, IMAGE, compress="jpeg"), nodata=0)
    assert not gpuseg.open(tif).notices


def test_scale_and_offset_apply_after_nodata_at_every_level(tif):
    def describe(file):
        file.scales, file.offsets, file.descriptions = (0.5, 2), (-1, 0), ("a", "b")
        file.build_overviews([2])

    save(tif, np.uint16([[[0, 0], [10, 10]]]).repeat(2, 0).repeat(2, 1), describe, nodata=0)
    image = gpuseg.open(tif, level=1, bands=["b", "a"])
    assert image[0].tolist() == [[None, None], [20, 4]]
    assert gpuseg.open(tif, raw=True)[0, 3].tolist() == [10, 10]


def test_an_fei_micrograph_has_its_pixel_size_and_no_caption(tif):
    text = "[Scan]\r\nPixelWidth=2.5e-08\r\nPixelHeight=5e-08\r\n"
    text += "[Image]\r\nResolutionX=40\r\nResolutionY=24\r\n"
    tifffile.imwrite(tif, noise(30, 40), extratags=[(34682, "s", 0, text, True)])
    image = gpuseg.open(tif)
    assert_allclose(image.georeference.pixel_size, (0.025, 0.05))
    assert usable(image)[:24].all() and not usable(image)[24:].any()
    assert gpuseg.open(tif, pixel_size="2 um").georeference.pixel_size == (2, 2)


def test_a_zeiss_pixel_size_follows_the_pictures_width(shared):
    size = gpuseg.open(shared / "scenes/sem/zeiss.tif").georeference.pixel_size
    assert_allclose(size, (2 * 0.005825, 2 * 0.005825), 1e-3)
