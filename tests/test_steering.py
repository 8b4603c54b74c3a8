"""Hints in each form, edited models, names in the products, and confidence."""

import json
import pickle
from pathlib import Path
from xml.etree import ElementTree

import dask.array as da
import numpy as np
import PIL.Image
import pytest
import rasterio.shutil
import shapely
from label_files import UTM, contents, dataset, read_features, read_labels, read_table, save_scene
from made_files import save_shapes
from numpy.testing import assert_array_equal
from rasterio import Affine, warp

import gpuseg
from gpuseg.base.strokes import MAX_STROKE_PIXELS
from gpuseg.cli import main
from gpuseg.io import hints as reading
from gpuseg.io.inputs import as_source

TRUTH = np.repeat(np.uint8([1, 2, 3]), 40)[None].repeat(96, 0)
COLOURS = np.array([(0, 0, 0), (60, 90, 170), (70, 150, 60), (190, 160, 110)])
IMAGE = np.uint8(COLOURS[TRUTH] + np.random.default_rng(0).integers(-25, 25, (*TRUTH.shape, 3)))
BOXES = [shapely.box(x, 30, x + 10, 60) for x in (15, 55, 95)]
HINTS = np.zeros_like(TRUTH)
for x in (15, 55, 95):
    HINTS[30:60, x : x + 10] = TRUTH[0, x]


def on_map(shapes, crs=UTM["crs"]):
    def moved(points):
        return np.transpose(warp.transform(UTM["crs"], crs, *(UTM["transform"] * points.T)))

    return shapely.transform(shapes, moved)


def drawn(hints, image=IMAGE, field=None):
    """The strokes that are read from hints, as an array of class numbers; and the names."""
    source = as_source(image)
    (strokes,), numbers, names, _ = reading.read([hints], [source], field)
    found = np.zeros(source.shape[:2], np.uint8)
    found[strokes.rows, strokes.columns] = np.array([0, *numbers])[strokes.classes]
    return found, names


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_scene("in.tif", IMAGE, **UTM)


@pytest.fixture(scope="module")
def model():
    return gpuseg.fit(IMAGE, 3, scale=1)


def test_labels_carry_the_hints_numbers_everywhere(backend):
    numbers = np.uint8([0, 200, 7, 31])
    model = gpuseg.fit(IMAGE, hints=numbers[HINTS])
    labels = model.predict(IMAGE, backend=backend.name)
    assert model.classes == (7, 31, 200) and np.mean(labels == numbers[TRUTH]) > 0.97
    model.save("m")
    assert_array_equal(gpuseg.Model.load("m").predict(IMAGE, tile=64), labels)
    assert_array_equal(gpuseg.segment(da.from_array(IMAGE, 50), hints=numbers[HINTS]), labels)


@pytest.mark.parametrize(
    ("name", "crs"), [("h.gpkg", "EPSG:32633"), ("h.shp", "EPSG:3857"), ("h.geojson", "EPSG:4326")]
)
def test_shapes_are_reprojected_and_names_differ_by_more_than_case(name, crs):
    names = ["Bare soil", "forest", "water", " bare  SOIL"]
    shapes = on_map([*BOXES, shapely.Point(3.5, 4.5)], crs)
    found, read = drawn(save_shapes(name, shapes, crs, label=names, id=[9, 8, 7, 9]), "in.tif")
    assert read == {1: "Bare soil", 2: "forest", 3: "water"} and found[4, 3] == 1
    found[4, 3] = 0
    assert_array_equal(found, HINTS)
    assert drawn(name, "in.tif", "ID")[0][40, ::20].tolist() == [0, 9, 0, 8, 0, 7]


@pytest.mark.parametrize("bare", [False, True])
def test_qupaths_export_is_in_pixels_with_small_shapes_on_top(bare):
    classes = [{"name": "Tumor"}, {"names": ["Stroma", "Positive"]}, {"name": "Tumor"}, None]
    line, speck = (
        shapely.LineString([(10.5, 10.5), (30.5, 10.5)]),
        shapely.box(100, 80, 100.3, 80.3),
    )
    shapes = [shapely.box(0, 0, 50, 50), line, speck, BOXES[2]]
    features = [
        {"type": "Feature", "geometry": shape.__geo_interface__, "properties": {"name": "a"}}
        for shape in shapes
    ]
    for feature, one in zip(features, classes, strict=True):
        feature["properties"] |= {"classification": one} if one else {}
    content = features if bare else {"type": "FeatureCollection", "features": features}
    Path("h.geojson").write_text(json.dumps(content), "utf-8-sig")
    with pytest.warns(UserWarning, match="1 shapes have no classification"):
        found, names = drawn("h.geojson")
    assert names == {1: "Stroma: Positive", 2: "Tumor"} and found[80, 100] == 2
    assert (found[10, 10:31] == 1).all() and np.count_nonzero(found) == 2501


def test_qupaths_shapes_on_several_planes_are_refused():
    shapes = [BOXES[z].__geo_interface__ | {"plane": {"c": -1, "z": z, "t": 0}} for z in (1, 2)]
    Path("h.json").write_text(json.dumps(shapes))
    with pytest.raises(ValueError, match="several planes"):
        drawn("h.json")


def test_numbers_that_labels_cannot_hold_become_names():
    found, names = drawn(
        save_shapes("h.gpkg", on_map(BOXES), UTM["crs"], c=[0, 311, 512]), "in.tif"
    )
    assert names == {1: "0", 2: "311", 3: "512"}
    assert_array_equal(found, HINTS)


def test_a_vector_class_with_no_value_under_it_is_named_with_its_band():
    values = np.float32(IMAGE)
    values[:, :40, 1] = np.nan
    save_shapes("h.gpkg", BOXES, UTM["crs"], label=["a", "b", "c"])
    with pytest.warns(UserWarning, match="class 'a' lie only on .* leave out band 'band 2'"):
        model = gpuseg.fit(values, hints="h.gpkg")
    assert model.names == {2: "b", 3: "c"}
    assert np.mean(model.predict(values) == TRUTH * (TRUTH > 1)) > 0.97


def test_a_label_file_on_another_grid_is_aligned():
    grid = Affine(50, 0, 500_050, 0, -50, 3_999_950)
    save_scene("h.tif", HINTS[5::5, 5::5].astype(np.float32), crs=UTM["crs"], transform=grid)
    assert_array_equal(drawn("h.tif", "in.tif")[0], HINTS)


def test_painted_colours_are_named():
    colours = np.uint8([(9, 9, 9, 0), (0, 0, 255, 255), (10, 200, 0, 255), (255, 0, 0, 255)])
    PIL.Image.fromarray(colours[HINTS]).save("h.png")
    found, names = drawn("h.png")
    assert names == {1: "#0000ff", 2: "#0ac800", 3: "#ff0000"}
    assert_array_equal(found, HINTS)


def test_large_hints_are_thinned_and_a_small_class_is_not():
    hints = np.ones((1200, 2100), np.uint8)
    hints[5, :9] = 2
    found = drawn(hints, hints)[0]
    assert np.count_nonzero(found) <= MAX_STROKE_PIXELS and (found[5, :9] == 2).all()
    assert found.any(0).all() and found.any(1).all()


def test_a_list_takes_hints_for_some_of_its_images():
    images = [IMAGE[:, :80], IMAGE, IMAGE[:, 80:]]
    model = gpuseg.fit(images, hints=[HINTS[:, :80], None, HINTS[:, 80:]])
    assert np.mean(model.predict(IMAGE) == TRUTH) > 0.97
    with pytest.raises(ValueError, match="only if all are georeferenced"):
        gpuseg.fit([IMAGE, IMAGE], hints=HINTS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hints": HINTS * 0}, "no hint lies on the image"),
        ({"hints": HINTS == 2}, "one class"),
        ({"hints": HINTS[1:]}, "one value for each pixel"),
        ({"hints": HINTS / 2}, "whole numbers"),
        ({"hints": IMAGE[..., 0]}, "more than 64 classes"),
        ({"hints": HINTS * 5, "mask": TRUTH != 2}, "class 10 lie only on pixels that are masked"),
        ({"hints": HINTS, "n_classes": 3}, "leave out their count"),
        ({"hints": HINTS, "method": "crf"}, "leave out the method"),
        ({"hints": HINTS, "hints_field": "id"}, "only a vector file"),
        ({"hints": "far.gpkg"}, "fields a, b: say which"),
        ({"hints": "far.gpkg", "hints_field": "a"}, "no hint lies on the image"),
    ],
)
def test_bad_hints_are_refused(options, message):
    save_shapes("far.gpkg", BOXES, UTM["crs"], a=[1, 2, 3], b=[1, 2, 3])
    with pytest.raises(ValueError, match=message):
        gpuseg.segment("in.tif", **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("h.gpkg", "<OGRVRTDataSource/>"),
        ("h.geojson", '{"type": "FeatureCollection", "feat'),
        ("h.geojson", '{"features": [], "crs": {"type": "link", "properties": {"href": "a.prj"}}}'),
    ],
)
def test_a_damaged_vector_file_is_named(name, content):
    Path(name).write_text(content)
    with pytest.raises(OSError, match=name):
        gpuseg.segment(IMAGE, hints=name)


def test_a_merged_model_gives_the_old_labels_renumbered(model):
    edited = model.renamed({3: " open  water", 2: "land"}).merged([3, 1])
    assert (edited.classes, edited.names, model.names) == ((1, 2), {1: "open water", 2: "land"}, {})
    assert edited.shares == pytest.approx({1: 2 / 3, 2: 1 / 3}, abs=0.01)
    edited.save("m")
    for same in (gpuseg.Model.load("m"), pickle.loads(pickle.dumps(edited))):
        assert (same.names, same.shares) == (edited.names, edited.shares)
        assert_array_equal(same.predict(IMAGE), np.uint8([0, 1, 2, 1])[model.predict(IMAGE)])
    assert edited.merged([1, 2]).renamed({1: ""}).names == {}


@pytest.mark.parametrize(
    ("edit", "argument", "message"),
    [
        ("merged", [1, 1], "two classes"),
        ("merged", [1, 4], "no class 4"),
        ("renamed", {4: "a"}, "no class 4"),
        ("renamed", {1: "Sea ice", 2: "seaice"}, "merge them"),
        ("renamed", {1: "a\x1b[2J"}, "printable"),
        ("renamed", {1: 5}, "text"),
    ],
)
def test_bad_edits_are_refused(model, edit, argument, message):
    with pytest.raises(ValueError, match=message):
        getattr(model, edit)(argument)


def test_names_reach_every_product_as_text(model):
    names = {1: '=1+1;@a,"b"', 3: "<forêt> & co"}
    stream = model.renamed(names).stream("in.tif")
    gpuseg.write("a.tif", stream, csv="a.csv", polygons="a.geojson")
    assert [row["name"] for row in read_table(Path("a.csv"))] == ["'=1+1;'@a,\"b\"", "", names[3]]
    for properties in (feature["properties"] for feature in read_features(Path("a.geojson"))):
        wanted = names.get(properties["class"], "Class 2")
        assert properties["name"] == properties["classification"]["name"] == wanted
    with dataset("a.tif") as file:
        rasterio.shutil.copy(file, "a.vrt", driver="VRT")  # which shows what GDAL has read
    found = [one.text for one in ElementTree.parse("a.vrt").iter("Category")]
    assert found == [None, names[1], None, names[3]]


@pytest.mark.parametrize("options", [{"hints": HINTS}, {"n_classes": 3, "method": "mrf-em"}, {}])
def test_confidence_is_the_same_in_an_array_and_a_file(options):
    model, odd = gpuseg.fit(IMAGE, **options), IMAGE.copy()
    odd[20:70, 5:35] = (255, 0, 255)
    sure = model.confidence(odd, mask=TRUTH < 3, force=True)
    assert sure.dtype == np.uint8 and sure.max() <= 100
    assert_array_equal(sure > 0, TRUTH < 3)
    assert sure[35:55, 15:25].mean() < sure[35:55, 55:65].mean()
    stream = model.stream(odd, mask=TRUTH < 3, tile=64, force=True)
    gpuseg.write("a.png", stream, confidence="sure.tif")
    assert_array_equal(read_labels(Path("sure.tif")), sure)
    with dataset("sure.tif") as file:
        assert file.colorinterp[0].name == "gray"


def test_a_cluster_gives_names_and_confidence_too(model):
    from distributed import LocalCluster

    edited = model.merged([1, 2]).renamed({3: "c"})
    edited.save("m"), save_shapes("area.gpkg", on_map(BOXES), UTM["crs"])
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        command = (
            "segment in.tif --model m --mask area.gpkg -o a.tif --confidence c.tif --csv a.csv"
        )
        assert main([*command.split(), "--scheduler", cluster.scheduler_address]) == 0
    assert_array_equal(read_labels(Path("a.tif")), edited.predict(IMAGE, mask=HINTS))
    assert_array_equal(read_labels(Path("c.tif")), edited.confidence(IMAGE, mask=HINTS))
    assert [row["name"] for row in read_table(Path("a.csv"))] == ["", "c"]


def test_the_commands_fit_edit_and_apply_hints(capsys):
    save_shapes("in.gpkg", on_map(BOXES), UTM["crs"], cover=["a", "b", "c"], n=[3, 2, 1])
    save_scene("other.tif", IMAGE[:, ::-1], **UTM)
    hints = "--hints {stem}.gpkg --hints-field cover"
    for command in (
        f"fit in.tif other.tif -o m {hints}",
        f"segment in.tif other.tif -o out --confidence out --csv all.csv {hints}",
        "edit m -o m2 --merge A,3 --name 3=rest",
        "segment in.tif -o b.tif --model m2",
        "info m2",
    ):
        assert main(command.split()) == 0
    assert capsys.readouterr().out.split()[-6:] == ["1", "67%", "rest", "2", "33%", "b"]
    model = gpuseg.Model.load("m")
    labels = model.predict("in.tif")
    assert_array_equal(read_labels(Path("out/in.tif")), labels)
    assert_array_equal(read_labels(Path("b.tif")), np.uint8([0, 1, 2, 1])[labels])
    assert_array_equal(read_labels(Path("out/in_confidence.tif")), model.confidence("in.tif"))
    rows = [(row["image"], row["name"]) for row in read_table(Path("all.csv"))]
    assert rows == [(image, name) for image in ("in", "other") for name in "abc"]
    before = contents(Path())
    for command in (
        "edit m -o m --merge 1,2 --overwrite",
        "edit m -o m3 --merge 1,9",
        "edit m -o m3 --name water",
        "segment in.tif -o c.tif --model m --hints in.gpkg",
        f"segment in.tif -o c.tif --polygons in.gpkg --overwrite {hints}",
    ):
        assert main(command.split()) == 1 and contents(Path()) == before
