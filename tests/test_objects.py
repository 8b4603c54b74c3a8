"""Pillow images and DataArrays get the labels of their files."""

import numpy as np
import PIL.Image
import pytest
from label_files import UTM, dataset, save_scene
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.control import GroundControlPoint

import gpuseg

rioxarray = pytest.importorskip("rioxarray")
xarray = pytest.importorskip("xarray")
pytestmark = pytest.mark.filterwarnings(
    "ignore:(Scales|Offsets) differ across bands", "ignore:Use `@`"
)

IMAGE, TRUTH = gpuseg.scenes.mosaic((96, 128), 2)


@pytest.mark.parametrize("mode", ["P", "RGBA", "LA", "turned"])
def test_a_pillow_image_gets_its_files_labels(tmp_path, mode):
    picture, exif = PIL.Image.fromarray(IMAGE), PIL.Image.Exif()
    if mode == "turned":
        exif[274] = 6
    elif mode == "P":
        picture = picture.quantize(256).remap_palette(
            np.random.default_rng(0).permutation(256).tolist()
        )
    else:
        picture = picture.convert(mode)
        picture.putalpha(PIL.Image.fromarray(np.tri(96, 128, 90, np.uint8) * 255))
    picture.save(tmp_path / "a.png", exif=exif)
    expected = gpuseg.segment(tmp_path / "a.png")
    with PIL.Image.open(tmp_path / "a.png") as opened:
        assert_array_equal(gpuseg.segment(opened), expected)
        assert_array_equal(gpuseg.segment(opened.copy()), expected)


def test_a_pillow_images_edits_count_and_its_palette_holds_labels(tmp_path):
    PIL.Image.fromarray(IMAGE).save(tmp_path / "a.png"), gpuseg.write(tmp_path / "b.png", TRUTH)
    with PIL.Image.open(tmp_path / "a.png") as picture, PIL.Image.open(tmp_path / "b.png") as truth:
        picture.paste((9, 9, 9), (0, 0, 128, 96))
        assert (gpuseg.segment(picture) == 1).all()
        assert gpuseg.metrics.score(truth, TRUTH).accuracy == 1


@pytest.fixture
def scene(tmp_path):
    values = np.int16(IMAGE)
    values[:, :20, 1] = -9999
    path = save_scene(tmp_path / "a.tif", values, ("a", "b", "c"), nodata=-9999, **UTM)
    with dataset(path, "r+") as file:
        file.scales, file.offsets = (0.5, 1, 2), (3, 0, 0)
    return path


@pytest.mark.parametrize(
    "options", [{}, {"chunks": 50}, {"masked": True}, {"mask_and_scale": True}]
)
def test_a_data_array_is_read_as_its_file(scene, options):
    model = gpuseg.fit(scene, 2)
    with rioxarray.open_rasterio(scene, **options) as array:
        assert_array_equal(gpuseg.segment(array, 2), model.predict(scene))
        for same in (
            array.transpose("x", "band", "y"),
            array.sel(band=[3, 1, 2]).expand_dims("time"),
        ):
            assert_array_equal(model.predict(same), model.predict(scene))


def test_a_sliced_data_array_places_its_labels(tmp_path, scene):
    with rioxarray.open_rasterio(scene) as array:
        gpuseg.write(tmp_path / "b.tif", TRUTH[10::2, 4:], like=array[0, 10::2, 4:])
    with dataset(tmp_path / "b.tif") as file:
        assert (file.crs, file.transform) == (UTM["crs"], Affine(10, 0, 500_040, 0, -20, 3_999_905))


def test_a_rotated_data_array_and_control_points_are_placed(tmp_path):
    points = [GroundControlPoint(y, x, 10 + x / 99, 50 - y / 99) for y in (0, 90) for x in (0, 90)]
    save_scene(tmp_path / "a.tif", TRUTH, crs=UTM["crs"], transform=Affine(8, 3, 1000, 2, -9, 5000))
    save_scene(tmp_path / "b.tif", TRUTH, crs="EPSG:4326", gcps=points)
    for name, part in (("a", np.s_[10:, 20:]), ("b", np.s_[:, :])):
        with rioxarray.open_rasterio(tmp_path / f"{name}.tif") as array:
            gpuseg.write(tmp_path / f"{name}.png", TRUTH[part], like=array[0][part])
    assert gpuseg.open(tmp_path / "a.png").georeference.transform == Affine(8, 3, 1190, 2, -9, 4950)
    found = gpuseg.open(tmp_path / "b.png").georeference.gcps
    assert_allclose([(p.row, p.col, p.x) for p in found], [(p.row, p.col, p.x) for p in points])


def test_a_data_array_has_planes_unless_they_are_called_bands():
    array = xarray.DataArray(np.moveaxis(IMAGE, 2, 0), dims=("z", "y", "x"))
    assert gpuseg.segment(array).dims == ("z", "y", "x")
    assert_array_equal(gpuseg.segment(array, channel_axis=0), gpuseg.segment(IMAGE))


@pytest.mark.parametrize(
    "shape", [(21, 22, 50), (37, 41, 40), (32, 32, 32), (30, 60, 200), (60, 34, 20), (1, 40, 3)]
)
def test_a_small_cube_has_its_bands_last(shape):
    assert gpuseg.segment(np.ones(shape, np.uint8)).shape == shape[:2]


def test_a_saved_array_with_bands_first_is_refused_too(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((3, 40, 40)))
    with pytest.raises(ValueError, match="channel_axis"):
        gpuseg.segment(tmp_path / "a.npy")
    assert gpuseg.segment(tmp_path / "a.npy", channel_axis=-1).shape == (3, 40)
