"""The per-class table, the overlay and the plot."""

import matplotlib
import numpy as np
import PIL.Image
import pytest
import tifffile
from label_files import UTM, blobs, read_table, save_scene
from rasterio import Affine

import gpuseg
from gpuseg.base import pictures
from gpuseg.base.sources import ArraySource
from gpuseg.palette import PALETTE

ONES = np.ones((100, 100), np.uint8)
EARTH = 5.10065622e14  # square metres, on WGS 84


def table_of(folder, labels, like):
    gpuseg.write(folder / "a.npy", labels, like=like, csv=folder / "t.csv")
    return read_table(folder / "t.csv")


def test_the_table_has_pixels_area_and_means(tmp_path):
    labels = blobs((1030, 70))
    values = np.random.default_rng(0).normal(1000, 300, (*labels.shape, 2)).astype(np.float32)
    values[labels == 0], values[:9] = np.inf, np.nan
    rows = table_of(tmp_path, labels, save_scene(tmp_path / "in.tif", values, ("a", "b"), **UTM))
    assert [row["class"] for row in rows] == ["1", "2", "3"]
    for number, row in enumerate(rows, 1):
        inside = labels == number
        assert (int(row["pixels"]), float(row["area_m2"])) == (inside.sum(), inside.sum() * 100)
        assert float(row["share"]) == pytest.approx(inside.sum() / (labels > 0).sum(), 1e-5)
        means = np.nanmean(values[inside].astype(float), 0)
        assert [float(row["mean_a"]), float(row["mean_b"])] == pytest.approx(means)


@pytest.mark.parametrize(
    ("crs", "transform", "area"),
    [
        ("EPSG:4326", Affine(3.6, 0, -180, 0, -1.8, 90), EARTH),
        # A degree at 60 north is 55,800.0 m east and 111,412.3 m north.
        ("EPSG:4326", Affine(1e-4, 0, 179.995, 0, -1e-4, 60.005), 558.000 * 1114.123),
        # Web Mercator's metres are half as long there: 8,399,738 is 60 north.
        ("EPSG:3857", Affine(10, 0, 0, 0, -10, 8_400_238), 501.260 * 500.417),
        ("EPSG:2263", Affine(10, 0, 1e6, 0, -10, 2e5), (1000 * 1200 / 3937) ** 2),
        ("IAU_2015:49910", Affine(10, 0, 0, 0, -10, 0), 1e6),
    ],
)
def test_areas_are_square_metres_on_the_ground(tmp_path, crs, transform, area):
    scene = save_scene(tmp_path / "in.tif", ONES, crs=crs, transform=transform)
    assert float(table_of(tmp_path, ONES, scene)[0]["area_m2"]) == pytest.approx(area, 2e-4)


def test_a_scene_with_corners_in_space_has_an_area(tmp_path):
    place = {"crs": "+proj=ortho +R=6371000", "transform": Affine(13e4, 0, -65e5, 0, -13e4, 65e5)}
    disc = (np.hypot(*np.indices((100, 100)) - 49.5) < 40).astype(np.uint8)
    cap = 2 * np.pi * 6371e3**2 * (1 - np.sqrt(1 - (40 * 130 / 6371) ** 2))
    rows = table_of(tmp_path, disc, save_scene(tmp_path / "in.tif", disc, **place))
    assert float(rows[0]["area_m2"]) == pytest.approx(cap, 0.02)


def test_a_slides_areas_are_square_micrometres(tmp_path):
    sizes = {"axes": "YX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5}
    tifffile.imwrite(tmp_path / "in.ome.tif", ONES, metadata=sizes)
    assert table_of(tmp_path, ONES, tmp_path / "in.ome.tif")[0]["area_um2"] == "1250"


def test_no_area_is_invented_for_a_plain_array(tmp_path):
    assert list(table_of(tmp_path, ONES, ONES)[0]) == ["class", "pixels", "share", "mean_band_1"]


def test_band_names_stay_text(tmp_path):
    names = ("=1+1", 'a,"b"\n@c', "µ", "x;=2", "same", "same")
    scene = save_scene(tmp_path / "in.tif", np.dstack([ONES * n for n in range(6)]), names)
    (row,) = table_of(tmp_path, ONES, scene)
    columns = ["mean_=1+1", "mean_a_b_@c", "mean_µ", "mean_x_=2", "mean_same_5", "mean_same_6"]
    assert list(row)[3:] == columns
    assert list(row.values())[3:] == ["0", "1", "2", "3", "4", "5"]


def test_the_overlay_tints_classes_and_outlines_them(tmp_path):
    labels, image = np.repeat([[0, 1, 2]], 10, 1).repeat(5, 0), np.full((5, 30, 3), 100, np.uint8)
    gpuseg.write(tmp_path / "a.npy", labels, like=image, overlay=tmp_path / "o.png")
    with PIL.Image.open(tmp_path / "o.png") as picture:
        row = np.asarray(picture)[2]
    assert (row[:10] == 100).all() and (row[19] == 255).all()
    np.testing.assert_allclose(row[[12, 25]], 60 + 0.4 * PALETTE[1:3], atol=1)


def test_bands_are_shown_in_the_colours_that_they_are_named_for(tmp_path):
    bands = np.dstack([ONES * value for value in (10, 20, 30, 40)])
    scene = save_scene(
        tmp_path / "in.tif", bands, ("Blue", "Green", "Red", "NIR"), photometric="minisblack"
    )
    assert pictures.shrink(gpuseg.open(scene), ArraySource(ONES)).rgb[0, 0].tolist() == [30, 20, 10]


def test_a_huge_overlay_is_shrunk(tmp_path):
    labels = np.ones((30, 3 * pictures.MAX_SIDE), np.uint8)
    gpuseg.write(tmp_path / "a.npy", labels, like=labels, overlay=tmp_path / "o.jpg")
    with PIL.Image.open(tmp_path / "o.jpg") as picture:
        assert (picture.format, picture.width) == ("JPEG", pictures.MAX_SIDE)


def test_the_legend_is_below_the_picture_and_shows_names(tmp_path):
    labels, legends = blobs((40, 200), values=(1, 3)), []
    for names in ({}, {3: "a long name"}):
        path = tmp_path / f"{len(names)}.png"
        gpuseg.write(path.with_suffix(".npy"), labels, like=labels, overlay=path, names=names)
        with PIL.Image.open(path) as picture:
            legends.append(np.asarray(picture)[40:])
    shown = [(legends[0] == colour).all(2).any() for colour in PALETTE[1:4]]
    assert shown == [True, False, True] and legends[1].sum() < legends[0].sum()


def test_contrast_ignores_outliers_and_invalid_pixels():
    ramp = np.tile(np.linspace(0.1, 0.2, 1501, dtype=np.float32), (65, 1))
    ramp[3, 3], ramp[:, 900:930] = 1e30, np.nan
    labels = blobs(ramp.shape)
    picture = pictures.shrink(ArraySource(ramp), ArraySource(labels), 501)
    np.testing.assert_array_equal(picture.labels, labels[::3, ::3])
    np.testing.assert_allclose(picture.rgb[10, [0, 250, 305, 500], 0], [0, 128, 0, 255], atol=6)


def test_the_plot_shows_image_labels_and_boundaries():
    matplotlib.use("agg")
    image, truth = gpuseg.scenes.mosaic((64, 96), 3)
    figure = gpuseg.plot.show(np.moveaxis(image, 2, 0), truth, channel_axis=0)
    shown = {axis.get_title(): axis.images[0].get_array() for axis in figure.axes}
    np.testing.assert_array_equal(shown["image"], image)
    np.testing.assert_array_equal(shown["labels"], PALETTE[truth])
    np.testing.assert_array_equal(
        (shown["boundaries"] != image).any(2), pictures.boundaries(truth, 2)
    )
    assert [text.get_text() for text in figure.axes[2].get_legend().texts] == ["1", "2", "3"]
    matplotlib.pyplot.close(figure)
