"""A model on an image that is stored in another way, or is of something else."""

import numpy as np
import pytest
from label_files import UTM, dataset, save_scene
from numpy.testing import assert_array_equal
from rasterio import Affine

import gpuseg
from gpuseg.base.notices import ImageNotice

IMAGE, TRUTH = gpuseg.scenes.mosaic((192, 192), 3)
VALUES, NAMES = np.float32(IMAGE) + 1, ("nir", "swir", "edge")


def reloaded(model, folder):
    model.save(folder / "m")
    return gpuseg.Model.load(folder / "m")


def test_the_same_reflectances_under_two_offsets(tmp_path):
    for shift in (0, 1000):
        with dataset(
            save_scene(tmp_path / f"{shift}.tif", IMAGE * np.uint16(12) + shift), "r+"
        ) as file:
            file.scales, file.offsets = [1e-4] * 3, [-shift * 1e-4] * 3
    model = gpuseg.fit(tmp_path / "0.tif", 3)
    assert (
        np.mean(model.predict(tmp_path / "1000.tif") == model.predict(tmp_path / "0.tif")) > 0.999
    )


@pytest.mark.parametrize(
    ("fitted", "other"),
    [
        (39 * VALUES, VALUES / 256),
        (39 * VALUES * np.tri(192, 192, 100)[..., None], VALUES / 256),  # with black fill
        (10 * np.log10(VALUES / 256), VALUES / 256),
        (np.uint16(255 * VALUES), np.uint16(16 * VALUES)),
        (VALUES, VALUES + 273),
    ],
)
def test_other_units_are_refused_either_way(tmp_path, fitted, other):
    for first, second in ((fitted, other), (other, fitted)):
        model = reloaded(gpuseg.fit(first, 3, scale=8), tmp_path)
        with pytest.raises(ValueError, match="unlike every class"):
            model.predict(second)


def test_a_crop_of_one_small_dark_class_passes():
    image = np.tile(VALUES, (2, 2, 1))
    image[:40, :40] = np.random.default_rng(0).normal(3, 0.3, (40, 40, 3))
    model = gpuseg.fit(image, 4, scale=8)
    assert model.predict(image[:40, :40]).all()
    assert all(model.predict(VALUES, mask=k == TRUTH).any() for k in (1, 2, 3))


def test_a_dask_image_in_other_units_is_refused_when_it_is_computed():
    lazy = pytest.importorskip("dask.array").from_array(VALUES / 256, 100)
    labels = gpuseg.fit(VALUES, 3).predict(lazy)
    with pytest.raises(ValueError, match="unlike every class"):
        labels.compute()


def test_named_bands_are_found_by_name(tmp_path):
    first = save_scene(tmp_path / "a.tif", VALUES, NAMES)
    turned = save_scene(tmp_path / "b.tif", VALUES[..., ::-1], ("EDGE", "swir", "nir"))
    wider = save_scene(tmp_path / "c.tif", VALUES[..., [0, 2, 0, 1]], ("x", "edge", "nir", "swir"))
    model = reloaded(gpuseg.fit(first, 3), tmp_path)
    assert model.band_names == NAMES
    for image in (turned, wider, gpuseg.open(turned), VALUES):
        assert_array_equal(model.predict(image), model.predict(first))
    chosen = gpuseg.fit(gpuseg.open(wider, bands=[3, 4, 2]), 3)
    assert_array_equal(chosen.predict(turned), model.predict(first))
    both = gpuseg.fit([first, turned], 3)
    assert_array_equal(both.predict(first), gpuseg.fit([first, first], 3).predict(first))


def test_bands_of_other_names_are_refused_until_they_are_chosen(tmp_path):
    model = gpuseg.fit(save_scene(tmp_path / "a.tif", VALUES, NAMES), 3)
    other = save_scene(tmp_path / "b.tif", VALUES, ("nir", "swir", "thermal"))
    with pytest.raises(ValueError, match="no single band named edge"):
        model.predict(other)
    assert_array_equal(model.predict(other, force=True), model.predict(VALUES))
    with pytest.warns(UserWarning, match="fitted with bands"):
        assert_array_equal(
            model.predict(gpuseg.open(other, bands=[1, 2, 3])), model.predict(VALUES)
        )


def test_infrared_tagged_as_alpha_is_read_where_it_looks_like_alpha_too(tmp_path):
    values = np.dstack([IMAGE, IMAGE[..., 0]])
    with pytest.warns(ImageNotice):
        model = gpuseg.fit(save_scene(tmp_path / "a.tif", values), 3)
    values[..., 3] = 0
    path = save_scene(tmp_path / "b.tif", values)
    assert_array_equal(model.predict(path, force=True), model.predict(values, force=True))


def test_only_textures_depend_on_the_pixel_size(tmp_path, monkeypatch):
    def scene(metres, crs="EPSG:32633"):
        return save_scene(
            tmp_path / f"{metres}.tif",
            IMAGE,
            crs=crs,
            transform=Affine(metres, 0, 10, 0, -metres, 50),
        )

    fine, coarse = save_scene(tmp_path / "a.tif", IMAGE, **UTM), scene(20)
    model = reloaded(gpuseg.fit(fine, 3, scale=8), tmp_path)
    with pytest.raises(ValueError, match="pixel size of 10 m, and the image has 20 m"):
        model.predict(coarse)
    for same in (scene(11), scene(9e-5, "EPSG:4326"), scene(33, "EPSG:2263")):
        assert_array_equal(model.predict(same), model.predict(coarse, force=True))
    with pytest.raises(ValueError, match="pixel sizes from 10 m to 20 m"):
        gpuseg.fit([fine, coarse], 3, scale=8)
    monkeypatch.setattr(gpuseg.Model, "scale", 1)  # as pixel classes have
    assert model.predict(coarse).all()
