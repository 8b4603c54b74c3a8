"""Label files: their pixels, pyramids, colours, tags and georeferencing."""

import json
import uuid
from xml.etree import ElementTree

import dask.array
import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile
from label_files import UTM, blobs, dataset, never_started, read_labels, save_scene, streamed
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

import gpuseg
from gpuseg.base.streams import LabelStream
from gpuseg.base.windows import Window
from gpuseg.io.writers import cog
from gpuseg.palette import PALETTE

NAMES = ["a.tif", "a.ome.tif", "a.png", "a.npy"]
LABELS = blobs((1100, 1301), values=(0, 1, 7, 200))
SMALL = LABELS[:40, :50]
TURNED = rasterio.Affine(8, 3, 1000, 2, -9, 5000)


@pytest.mark.parametrize("name", [*NAMES, "A.TIFF"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 1301), (513, 1), (512, 1024), (1100, 1301)])
def test_labels_read_back(tmp_path, name, shape):
    labels = LABELS[: shape[0], : shape[1]]
    gpuseg.write(tmp_path / name, labels)
    np.testing.assert_array_equal(read_labels(tmp_path / name), labels, strict=True)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("tile", [(333, 333), (7, 1301), (512, 512), (1100, 50)])
def test_the_file_does_not_depend_on_the_tiling(tmp_path, tile):
    gpuseg.write(tmp_path / "whole.tif", LABELS)
    gpuseg.write(tmp_path / "tiled.tif", streamed(LABELS, *tile))
    assert (tmp_path / "tiled.tif").read_bytes() == (tmp_path / "whole.tif").read_bytes()


@pytest.mark.parametrize(
    "convert",
    [
        lambda labels: labels.astype(">i8"),
        np.asfortranarray,
        lambda labels: np.ma.masked_array(np.where(labels, labels, 9), labels == 0),
        lambda labels: labels.tolist(),
    ],
)
def test_any_whole_number_array_is_written_as_uint8(tmp_path, convert):
    gpuseg.write(tmp_path / "a.npy", convert(LABELS[:200, :300]))
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), LABELS[:200, :300], strict=True)


def test_each_dask_chunk_is_computed_once(tmp_path):
    computed = []

    def count(block):
        computed.append(block.size)
        return block

    chunks = ((100, 0, 1000), (700, 601))
    lazy = dask.array.from_array(LABELS, chunks).map_blocks(count, meta=LABELS[:0, :0])
    gpuseg.write(tmp_path / "a.tif", lazy)
    np.testing.assert_array_equal(read_labels(tmp_path / "a.tif"), LABELS)
    assert sum(computed) == LABELS.size


def test_the_last_pixel_of_more_than_2_to_the_31_is_right(tmp_path):
    shape, ones = (46_400, 46_500), np.ones((512, 46_500), np.uint8)

    def tiles():
        for top in range(0, shape[0], 512):
            band = ones[: shape[0] - top]
            band[-1, -1] = 5 if top + 512 >= shape[0] else 1
            yield Window(top, 0, top + len(band), shape[1]), band

    gpuseg.write(tmp_path / "a.tif", LabelStream(shape, 5, tiles))
    with dataset(tmp_path / "a.tif") as written:
        assert written.read(1, window=((46_399, 46_400), (46_498, 46_500))).tolist() == [[1, 5]]


@pytest.mark.parametrize("big", [False, True])
def test_a_geotiff_is_cloud_optimised(tmp_path, monkeypatch, big):
    if big:
        monkeypatch.setattr(cog, "CLASSIC_BYTES", 0)
    path, scene = tmp_path / "a.tif", save_scene(tmp_path / "in.tif", LABELS, **UTM)
    gpuseg.write(path, LABELS, like=scene)
    with dataset(path) as written:
        assert written.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (written.nodata, written.overviews(1)) == (0, [2, 4])
        assert (written.crs, written.transform) == tuple(UTM.values())
        assert written.colormap(1)[7] == (*PALETTE[7], 255)
        assert written.colormap(1)[0][3] == 0
        np.testing.assert_array_equal(written.read(1), LABELS)
    with tifffile.TiffFile(path) as tiff:
        assert tiff.is_bigtiff == big
        tiles = [offset for page in list(tiff.pages)[::-1] for offset in page.dataoffsets]
        assert tiles == sorted(tiles)
        assert max(tag.valueoffset for page in tiff.pages for tag in page.tags) < tiles[0]


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif"])
def test_pyramids_hold_only_real_labels(tmp_path, name):
    gpuseg.write(tmp_path / name, streamed(LABELS, 333))
    with tifffile.TiffFile(tmp_path / name) as tiff:
        levels = tiff.series[0].levels
        for step, level in zip((1, 2, 4), levels, strict=True):
            np.testing.assert_array_equal(level.asarray(), LABELS[::step, ::step])
            np.testing.assert_array_equal(level.keyframe.colormap.T >> 8, PALETTE)


def test_a_png_has_a_palette_and_a_transparent_zero(tmp_path):
    gpuseg.write(tmp_path / "a.png", LABELS)
    with PIL.Image.open(tmp_path / "a.png") as picture:
        shown = np.asarray(picture.convert("RGBA"))
    np.testing.assert_array_equal(shown[..., :3], PALETTE[LABELS])
    np.testing.assert_array_equal(shown[..., 3] > 0, LABELS > 0)


def test_every_label_has_its_own_colour():
    assert len(np.unique(PALETTE, axis=0)) == 256


def _points(count):
    places = np.random.default_rng(0).random((count, 2)) * 40
    return [GroundControlPoint(y, x, 10 + x / 100, 50 - y / 100, 3.0) for y, x in places]


def _rpcs():
    def terms(index, value=1.0):
        return [value * (place == index) for place in range(20)]

    return RPC(0, 100, 50, 0.1, terms(0), terms(2, -1), 20, 20, 10, 0.1, terms(0), terms(1), 25, 25)


PLACES = {
    "rotated": {"crs": "EPSG:32633", "transform": TURNED},
    "no EPSG code": {"crs": "+proj=laea +lat_0=12 +lon_0=34 +ellps=GRS80", "transform": TURNED},
    "beyond GeoTIFF's keys": {"crs": "+proj=eqearth +lon_0=11 +datum=WGS84", "transform": TURNED},
    "no CRS": {"transform": TURNED},
    "control points": {"crs": "EPSG:4326", "gcps": _points(5)},
    "too many control points for a tag": {"crs": "EPSG:4326", "gcps": _points(11_000)},
    "RPCs": {"rpcs": _rpcs()},
    "RPCs and a transform": {"rpcs": _rpcs(), **UTM},
}


def _place_of(path):
    with dataset(path) as opened:
        points, crs = opened.gcps
        points = [(p.row, p.col, p.x, p.y, p.z) for p in points]
        return opened.crs, opened.transform, points, crs, opened.rpcs and opened.rpcs.to_dict()


@pytest.mark.parametrize("place", PLACES)
def test_georeferencing_is_kept(tmp_path, place):
    scene = save_scene(tmp_path / "in.tif", SMALL, **PLACES[place])
    gpuseg.write(tmp_path / "a.tif", SMALL, like=gpuseg.open(scene), regions=tmp_path / "r.tif")
    assert _place_of(tmp_path / "a.tif") == _place_of(tmp_path / "r.tif") == _place_of(scene)


def test_a_stream_knows_its_image_and_its_model(tmp_path):
    scene = save_scene(tmp_path / "in.tif", gpuseg.scenes.stripes()[0], **UTM)
    model = gpuseg.fit(scene, 2)
    gpuseg.write(tmp_path / "a.tif", model.stream(scene, tile=100))
    np.testing.assert_array_equal(read_labels(tmp_path / "a.tif"), model.predict(scene))
    assert _place_of(tmp_path / "a.tif") == _place_of(scene)
    with dataset(tmp_path / "a.tif") as written:
        tags = written.tags()
    assert (tags["GPUSEG_METHOD"], tags["GPUSEG_N_CLASSES"]) == ("hybrid", "2")
    assert (tags["GPUSEG_SOURCE"], tags["GPUSEG_VERSION"]) == ("in.tif", gpuseg.__version__)


def test_tiffs_have_the_pixel_size(tmp_path):
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5}
    tifffile.imwrite(tmp_path / "in.ome.tif", SMALL, metadata={"axes": "YX", **sizes})
    gpuseg.write(tmp_path / "a.ome.tif", SMALL, like=tmp_path / "in.ome.tif")
    root = ElementTree.fromstring(tifffile.tiffcomment(tmp_path / "a.ome.tif"))
    pixels = root.find(".//{*}Pixels").attrib
    assert {name: float(pixels[name]) for name in sizes} == sizes
    assert pixels["PhysicalSizeXUnit"] == "µm"
    assert uuid.UUID(root.get("UUID")).version == 4  # random, so it does not identify the machine
    gpuseg.write(tmp_path / "a.tif", SMALL, like=tmp_path / "in.ome.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert tiff.pages.first.get_resolution("micrometer") == (4, 2)


def _tags_of(path):
    if path.name.endswith(".ome.tif"):
        root = ElementTree.fromstring(tifffile.tiffcomment(path))
        return {entry.get("K"): entry.text for entry in root.iterfind(".//{*}M")}
    with dataset(path) as opened:
        return opened.tags()


@pytest.mark.parametrize("name", NAMES[:3])
def test_settings_stay_text_in_the_tags(tmp_path, name):
    markup, awkward = '</M><a b="c">&amp; & d', "é\0\n\udcff"
    gpuseg.write(tmp_path / name, SMALL, settings={"a": markup, "b": awkward, "seed": np.int8(3)})
    tags = _tags_of(tmp_path / name)
    assert (tags["GPUSEG_A"], tags["GPUSEG_SEED"]) == (markup, "3")
    assert json.loads(tags["GPUSEG_B"]) == awkward


@pytest.mark.parametrize(
    ("name", "labels", "options", "message"),
    [
        ("a.jpg", SMALL, {}, "must end in .tif"),
        ("a.tif", SMALL[..., None], {}, "2 dimensions"),
        ("a.tif", SMALL[:0], {}, "empty"),
        ("a.tif", SMALL / 2, {}, "whole numbers"),
        ("a.tif", SMALL.astype(int) - 300, {}, "from 0 to"),
        ("a.png", SMALL.astype(int) + 300, {}, "PNG cannot hold"),
        ("a.tif", SMALL.astype(int) + 300, {"min_size": 5}, "up to 255"),
        ("a.tif", SMALL, {"like": SMALL.T}, "but the image has"),
        ("a.tif", SMALL, {"overlay": "b.png"}, "like="),
        ("a.tif", SMALL, {"min_size": -1}, "min_size"),
        ("a.tif", SMALL, {"settings": {"a b": 1}}, "name"),
        ("a.png", never_started((1, 1_000_001)), {}, "pixels a side"),
        ("a.tif", never_started((9, 9)), {"regions": "r.png"}, "PNG cannot hold"),
        ("a.tif", LabelStream((50, 50), 1, streamed(SMALL + 1, 9).tiles), {}, "do not cover"),
    ],
)
def test_bad_input_is_refused(tmp_path, monkeypatch, name, labels, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=message):
        gpuseg.write(name, labels, **options)
    assert not list(tmp_path.iterdir())
