"""Region ids, the minimum size and polygons, against whole-image definitions."""

import json

import numpy as np
import pytest
import tifffile
from label_files import UTM, blobs, read_features, read_labels, read_table, save_scene, streamed
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.features import rasterize
from rasterio.rpc import RPC
from scipy.ndimage import binary_dilation
from skimage.measure import label

import gpuseg
from gpuseg.regions.connected import ConnectedRegions
from gpuseg.regions.outlines import outlines

CASES = [
    (shape, size, block)
    for shape in [(1, 1), (1, 40), (40, 1), (32, 32), (37, 45)]
    for size, block in [(1, 8), (3, 5), (5, 64)]
]


def regions_of(labels, block):
    return ConnectedRegions(streamed(labels, block).tiles, labels.shape[1])


def assembled(blocks, shape):
    whole = np.empty(shape, np.int64)
    for window, values in blocks:
        whole[window.slices] = values
    return whole


def signed_area(ring):
    x, y = (np.array(ring) - ring[0]).T
    return (x[:-1] * y[1:] - x[1:] * y[:-1]).sum() / 2


@pytest.mark.parametrize(("shape", "size", "block"), CASES)
def test_ids_are_the_4_connected_components_in_reading_order(shape, size, block):
    labels = blobs(shape, size)
    ids = assembled(regions_of(labels, block).ids(), shape)
    np.testing.assert_array_equal(ids, label(labels, connectivity=1))


def test_a_region_that_winds_through_many_tiles_has_one_id(tmp_path):
    labels = np.ones((1100, 1100), np.uint8)
    labels[:, ::100] = 2
    labels[0, np.arange(1100) // 100 % 2 == 0] = labels[-1, np.arange(1100) // 100 % 2 == 1] = 2
    gpuseg.write(tmp_path / "a.tif", streamed(labels, 333), regions=tmp_path / "r.tif")
    ids = read_labels(tmp_path / "r.tif")
    assert np.unique(ids[labels == 2]).tolist() == [1]
    np.testing.assert_array_equal(ids, label(labels, connectivity=1))


@pytest.mark.parametrize("name", ["r.tif", "r.ome.tif", "r.npy"])
def test_more_than_65535_ids_survive(tmp_path, name):
    board = (np.indices((130, 600)).sum(0) % 2 + 1).astype(np.uint8)
    expected = np.arange(1, board.size + 1, dtype=np.uint32).reshape(board.shape)
    gpuseg.write(tmp_path / "a.png", board, regions=tmp_path / name)
    np.testing.assert_array_equal(read_labels(tmp_path / name), expected, strict=True)
    gpuseg.write(tmp_path / f"again-{name}", tmp_path / name)
    np.testing.assert_array_equal(read_labels(tmp_path / f"again-{name}"), expected, strict=True)


@pytest.mark.parametrize(("shape", "size", "block"), CASES)
def test_no_small_region_is_left_but_islands(shape, size, block):
    labels, least = blobs(shape, size), 12
    sieved = assembled(regions_of(labels, block).sieved(least), shape)
    np.testing.assert_array_equal(sieved == 0, labels == 0)
    before, after = label(labels, connectivity=1), label(sieved, connectivity=1)
    was_large = np.bincount(before.ravel())[before] >= least
    np.testing.assert_array_equal(sieved[was_large], labels[was_large])
    for region in np.flatnonzero(np.bincount(after.ravel())[1:] < least) + 1:
        assert not sieved[binary_dilation(after == region) & (after != region)].any()


def test_a_small_region_joins_the_neighbour_that_it_borders_most():
    labels = np.ones((20, 20), np.uint8)
    labels[:, 14:], labels[8:11, 13:18] = 2, 3
    sieved = assembled(regions_of(labels, 9).sieved(16), labels.shape)
    np.testing.assert_array_equal(sieved, np.where(labels == 3, 2, labels))
    np.testing.assert_array_equal(assembled(regions_of(labels, 9).sieved(15), (20, 20)), labels)


def test_the_minimum_size_changes_the_labels_and_every_product(tmp_path):
    labels = np.ones((600, 600), np.uint8)
    labels[:, 300:], labels[510:514, 510:514], labels[5, 5] = 2, 3, 0
    names = {"regions": "r.npy", "csv": "t.csv", "polygons": "p.geojson"}
    products = {kind: tmp_path / name for kind, name in names.items()}
    gpuseg.write(tmp_path / "a.tif", labels, min_size=17, **products)
    expected = np.where(labels == 3, 2, labels)
    np.testing.assert_array_equal(read_labels(tmp_path / "a.tif"), expected)
    np.testing.assert_array_equal(read_labels(products["regions"]), expected)
    assert [row["pixels"] for row in read_table(products["csv"])] == ["179999", "180000"]
    assert [f["properties"]["pixels"] for f in read_features(products["polygons"])] == [
        179_999,
        180_000,
    ]


@pytest.mark.parametrize("values", [(0, 1, 2, 3), (1, 1, 2)])
@pytest.mark.parametrize(("shape", "size", "block"), CASES)
def test_outlines_are_simple_rings_round_exactly_the_region(shape, size, block, values):
    labels = blobs(shape, size, values)
    regions, ids = regions_of(labels, block), label(labels, connectivity=1)
    traced = dict(outlines(regions.ids(), shape, regions.bottoms))
    assert sorted(traced) == list(range(1, ids.max() + 1))
    for region, rings in traced.items():
        areas = [signed_area(ring) for ring in rings]
        assert areas[0] > 0 > max(areas[1:], default=-1)
        assert sum(areas) == (ids == region).sum()
        assert all(len(np.unique(ring, axis=0)) == len(ring) - 1 for ring in rings)
    shapes = [
        ({"type": "Polygon", "coordinates": [ring.tolist() for ring in rings]}, region)
        for region, rings in traced.items()
    ]
    if shapes:
        np.testing.assert_array_equal(rasterize(shapes, shape, dtype="int32"), ids)


def polygons_of(folder, labels, like):
    gpuseg.write(folder / "a.tif", labels, like=like, polygons=folder / "p.geojson")
    return json.loads((folder / "p.geojson").read_text())


@pytest.mark.parametrize(
    "place",
    [
        UTM,
        {"crs": "+proj=laea +lat_0=12 +lon_0=34", "transform": Affine(8, 3, 1000, 2, -9, 5000)},
        {"crs": "EPSG:4326", "transform": Affine(1e-5, 0, 10, 0, 1e-5, 50)},
    ],
)
def test_polygons_lie_on_the_scene(tmp_path, place):
    labels = blobs((530, 90))
    collection = polygons_of(tmp_path, labels, save_scene(tmp_path / "in.tif", labels, **place))
    named = collection["crs"]["properties"]["name"] if "crs" in collection else "EPSG:4326"
    assert CRS.from_user_input(named) == CRS.from_user_input(place["crs"])
    shapes = [(f["geometry"], f["properties"]["class"]) for f in collection["features"]]
    drawn = rasterize(shapes, labels.shape, transform=place["transform"])
    np.testing.assert_array_equal(drawn, labels)
    assert all(signed_area(shape["coordinates"][0]) > 0 for shape, _ in shapes)


def test_polygons_follow_the_curve_of_control_points(tmp_path):
    grid = [(y, x) for y in (0, 50, 100) for x in (0, 128, 256)]
    gcps = [GroundControlPoint(y, x, 10 + x / 1e3, 50 - y / 1e3 + (x / 1e3) ** 2) for y, x in grid]
    ones = np.ones((100, 256), np.uint8)
    scene = save_scene(tmp_path / "in.tif", ones, gcps=gcps, crs="EPSG:4326")
    ring = np.array(polygons_of(tmp_path, ones, scene)["features"][0]["geometry"]["coordinates"][0])
    for point in (p for p in gcps if p.row != 50):
        assert np.abs(ring - (point.x, point.y)).max(1).min() < 1e-9


def test_control_points_in_a_line_give_pixels_and_a_notice(tmp_path):
    ones, gcps = np.ones((4, 4), np.uint8), [GroundControlPoint(n, n, n, n) for n in range(4)]
    scene = save_scene(tmp_path / "in.tif", ones, gcps=gcps, crs="EPSG:32633")
    with pytest.warns(UserWarning, match="in pixels"):
        collection = polygons_of(tmp_path, ones, scene)
    assert "crs" not in collection
    assert collection["features"][0]["geometry"]["coordinates"][0][2] == [4, 4]


def test_polygons_follow_rpcs(tmp_path):
    one, lon, lat = np.eye(20)[:3].tolist()
    rpcs = RPC(0, 100, 50, -0.1, one, lat, 19.5, 20, 10, 0.2, one, lon, 19.5, 20)
    ones = np.ones((40, 40), np.uint8)
    collection = polygons_of(tmp_path, ones, save_scene(tmp_path / "in.tif", ones, rpcs=rpcs))
    ring = np.array(collection["features"][0]["geometry"]["coordinates"][0])
    np.testing.assert_allclose([ring.min(0), ring.max(0)], [(9.8, 49.9), (10.2, 50.1)], atol=1e-6)


def test_a_slides_polygons_are_in_pixels_of_level_0(tmp_path):
    with tifffile.TiffWriter(tmp_path / "in.ome.tif") as tiff:
        tiff.write(np.ones((400, 600), np.uint8), subifds=1, tile=(64, 64))
        tiff.write(np.ones((100, 150), np.uint8), subfiletype=1, tile=(64, 64))
    labels = np.zeros((100, 150), np.uint8)
    labels[10:20, 30:50] = 2
    collection = polygons_of(tmp_path, labels, gpuseg.open(tmp_path / "in.ome.tif", level=1))
    (feature,) = collection["features"]
    assert feature["geometry"]["coordinates"] == [
        [[120, 40], [200, 40], [200, 80], [120, 80], [120, 40]]
    ]
    assert feature["properties"]["objectType"] == "annotation"
    assert feature["properties"]["classification"]["name"] == "Class 2"


def test_labels_with_no_region_give_an_empty_collection(tmp_path):
    assert polygons_of(tmp_path, np.zeros((3, 3), np.uint8), None)["features"] == []
