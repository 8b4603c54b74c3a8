"""Masks, areas, polygons and sidecars lie where the image does."""

import pickle

import numpy as np
import pytest
import tifffile
from label_files import UTM, blobs, dataset, read_features, read_table, save_scene
from made_files import noise, usable
from numpy.testing import assert_array_equal
from rasterio import Affine, warp
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

import gpuseg
from gpuseg.base.windows import cover
from gpuseg.io import aligned

ONES = np.ones((64, 64), np.uint8)


def control_points(west):
    steps = range(0, 65, 16)
    points = [
        GroundControlPoint(r, c, (west + c / 32 + 180) % 360 - 180, 62 - r / 64)
        for r in steps
        for c in steps
    ]
    return {"gcps": points, "crs": "EPSG:4326"}


def corners(path):
    return np.vstack([ring for f in read_features(path) for ring in f["geometry"]["coordinates"]])


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:32633", Affine(10, 0, 500_640, 0, -10, 4_000_000)),
        ("EPSG:32633", Affine(30, 0, 499_000, 0, -30, 4_000_300)),
        ("EPSG:4326", Affine(1e-4, 0, 14.998, 0, -1e-4, 36.146)),
        ("EPSG:3857", Affine(9, 2, 1_669_500, 2, -9, 4_320_600)),
    ],
)
def test_a_mask_on_another_grid_hides_what_gdal_warps_it_over(
    tmp_path, monkeypatch, crs, transform
):
    monkeypatch.setattr(aligned, "READ_PIXELS", 5000)
    keep, expected = blobs((150, 200), values=(0, 1)), np.zeros((150, 200), np.uint8)
    place = {"dst_crs": UTM["crs"], "dst_transform": UTM["transform"]}
    warp.reproject(keep, expected, src_crs=crs, src_transform=transform, **place)
    mask = save_scene(tmp_path / "mask.tif", keep, crs=crs, transform=transform)
    scene = save_scene(tmp_path / "a.tif", noise(150, 200), **UTM)
    image = pickle.loads(pickle.dumps(gpuseg.open(scene, mask=mask)))
    whole = usable(image)
    assert expected.mean() > 0.1 and np.mean(whole == expected) > 0.999 and mask in image.files
    assert all((image.read(w).usable() == whole[w.slices]).all() for w in cover((150, 200), 70))
    assert_array_equal(gpuseg.segment(scene, mask=mask) > 0, whole)


def test_a_world_mask_over_control_points_across_180_degrees(tmp_path):
    world = np.ones((180, 360), np.uint8)
    world[:, 0] = 0
    mask = save_scene(
        tmp_path / "m.tif", world, crs="EPSG:4326", transform=Affine(1, 0, -180, 0, -1, 90)
    )
    valid = usable(
        gpuseg.open(save_scene(tmp_path / "a.tif", ONES, **control_points(179)), mask=mask)
    )
    assert valid[:, :32].all() and not valid[:, 32:].any()


def test_areas_and_polygons_across_180_degrees(tmp_path):
    areas = []
    for west in (10, 179):
        scene = save_scene(tmp_path / f"{west}.tif", ONES, **control_points(west))
        products = {"csv": tmp_path / f"{west}.csv", "polygons": tmp_path / f"{west}.geojson"}
        gpuseg.write(tmp_path / f"{west}.npy", ONES, like=scene, **products)
        areas.append(float(read_table(products["csv"])[0]["area_m2"]))
        longitudes = corners(products["polygons"])[:, 0]
        assert (longitudes.min(), longitudes.max()) == pytest.approx((west, west + 2))
    assert areas[1] == pytest.approx(areas[0], 1e-6)


@pytest.mark.parametrize("name", ["b.png", "b.ome.tif"])
@pytest.mark.parametrize("kind", ["transform", "control points", "rpcs"])
def test_a_sidecar_places_a_format_that_cannot(tmp_path, name, kind):
    one, lon, lat = np.eye(20)[:3].tolist()
    rpcs = RPC(0, 100, 50, -0.1, one, lat, 19.5, 20, 10, 0.2, one, lon, 19.5, 20)
    place = {"transform": UTM, "control points": control_points(10), "rpcs": {"rpcs": rpcs}}[kind]
    gpuseg.write(tmp_path / name, ONES, like=save_scene(tmp_path / "a.tif", ONES, **place))
    with dataset(tmp_path / name) as ours, dataset(tmp_path / "a.tif") as theirs:
        assert (ours.gcps[1] or ours.crs) == (theirs.gcps[1] or theirs.crs)
        assert ours.transform == theirs.transform
        assert [(p.col, p.x) for p in ours.gcps[0]] == [(p.col, p.x) for p in theirs.gcps[0]]
        assert (ours.rpcs and ours.rpcs.lat_off) == (theirs.rpcs and theirs.rpcs.lat_off)
    gpuseg.write(tmp_path / name, ONES, overwrite=True)
    assert not (tmp_path / f"{name}.aux.xml").exists()


def test_a_slides_polygons_count_from_its_scanned_area(tmp_path):
    pytest.importorskip("openslide")
    text = (
        '<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        '<collection sizeX="200000" sizeY="100000"><barcode>eA==</barcode><image>'
        '<creationDate>2024-01-01T00:00:00Z</creationDate><device model="a" version="1"/>'
        '<pixels><dimension sizeX="64" sizeY="64" r="0" ifd="0"/></pixels>'
        '<view sizeX="64000" sizeY="64000" offsetX="100000" offsetY="20000"/><scanSettings>'
        "<objectiveSettings><objective>40</objective></objectiveSettings><illuminationSettings>"
        "<numericalAperture>0.7</numericalAperture><illuminationSource>brightfield</illuminationSource>"
        "</illuminationSettings></scanSettings></image></collection></scn>"
    )
    slide = tmp_path / "a.scn"
    tifffile.imwrite(slide, noise(64, 64, 3), tile=(32, 32), description=text, metadata=None)
    labels = usable(gpuseg.open(slide))
    gpuseg.write(tmp_path / "a.tif", labels, like=slide, polygons=tmp_path / "a.geojson")
    found = corners(tmp_path / "a.geojson")
    assert (labels.shape, *found.min(0), *found.max(0)) == ((100, 200), 0, 0, 64, 64)
