"""Stacks in arrays, TIFFs, xarray and OME-Zarr."""

import json
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import rioxarray
import tifffile
import xarray
import yaozarrs
import zarr
from label_files import UTM, contents, read_features, read_table, save_scene
from numpy.testing import assert_array_equal

import gpuseg
from gpuseg.cli import main

# The third phase is in the last plane only.
TRUTH = np.ones((4, 64, 80), np.uint8)
TRUTH[:, :, 40:], TRUTH[3, 30:] = 2, 3
VOLUME = np.uint16(
    1000 * TRUTH.astype(int) + np.random.default_rng(0).integers(200, size=TRUTH.shape)
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model():
    return gpuseg.fit(VOLUME, 3, scale=1, plane_axis=0)


@pytest.fixture(scope="module")
def labels(model):
    return np.stack([model.predict(plane) for plane in VOLUME])


@pytest.fixture
def ct():
    sizes = {"axes": "ZYX", "spacing": 3, "unit": "um"}
    tifffile.imwrite("ct.tif", VOLUME, imagej=True, resolution=(2, 2), metadata=sizes)


def test_one_model_is_sampled_across_the_planes(labels):
    assert np.unique(labels[3, 40:]).size == 1 and labels[3, 50, 0] not in labels[:3]
    assert_array_equal(gpuseg.segment(VOLUME, 3, scale=1, plane_axis=0), labels)


def test_every_kind_of_array_gives_the_same_stack(model, labels):
    np.save("a.npy", np.moveaxis(VOLUME, 0, 1))
    assert_array_equal(model.predict("a.npy", plane_axis=1), labels)
    assert_array_equal(model.predict(zarr.array(VOLUME), plane_axis=0, tile=32), labels)
    lazy = model.predict(da.from_array(np.moveaxis(VOLUME, 0, 2), 30), plane_axis=-1)
    assert_array_equal(lazy.compute(), labels)
    found = model.predict(VOLUME.reshape(2, 1, 2, 64, 80), plane_axis=(0, 2), channel_axis=1)
    assert_array_equal(found, labels.reshape(2, 2, 64, 80))


@pytest.mark.unchecked
def test_a_device_stack_stays_on_the_device(cuda, model, labels):
    found = model.predict(cuda.upload(VOLUME), plane_axis=0, backend="cuda")
    assert_array_equal(found.get(), labels)


def test_masks_and_hints_go_by_plane(model, labels):
    keep = TRUTH != 2
    keep[0] = False
    assert_array_equal(model.predict(VOLUME, plane_axis=0, mask=keep), labels * keep)
    assert_array_equal(model.predict(VOLUME, plane_axis=0, mask=keep[1]), labels * keep[1])
    hints = np.zeros_like(TRUTH)
    hints[1::2, 10::35, 10:70] = TRUTH[1::2, 10::35, 10:70]
    assert np.mean(gpuseg.segment(VOLUME, plane_axis=0, hints=hints) == TRUTH) > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plane_axis": 3}, "plane_axis must be"),
        ({"plane_axis": 0, "channel_axis": 0}, "each need an axis"),
        ({"plane_axis": 0, "method": "crf"}, "choose a plane"),
        ({"plane_axis": 0, "mask": TRUTH[1:]}, "the mask has shape"),
        ({"plane_axis": 0, "hints": TRUTH[3]}, "a plane for each"),
    ],
)
def test_what_does_not_suit_a_stack_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        gpuseg.segment(VOLUME, **options)


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif", "a.ome.zarr"])
def test_a_file_keeps_its_axes_and_voxel_size(ct, labels, name, capsys):
    command = f"segment ct.tif -o {name} -k 3 --scale 1 --csv a.csv --skip-existing".split()
    assert main(command) == main(command) == main(["info", name]) == 0
    out = capsys.readouterr().out
    assert "1 skipped" in out and "Z (4, 3 µm apart), Y, X" in out and "0.5 x 0.5 µm" in out
    assert_array_equal(np.asarray(gpuseg.io.open_labels(name))[..., 0], labels)
    rows = read_table(Path("a.csv"))
    assert [(int(r["plane"]), int(r["class"]) - 1) for r in rows] == list(np.ndindex(4, 3))
    for row in rows:
        count = np.count_nonzero(labels[int(row["plane"])] == int(row["class"]))
        assert (int(row["pixels"]), float(row["volume_um3"])) == (count, count * 0.75)


def test_a_voxel_size_can_be_given(ct):
    stack = gpuseg.open("ct.tif", pixel_size="20nm, 0.1um")
    assert (stack.georeference.pixel_size, stack.axes[0].step) == ((0.02, 0.02), 0.1)
    with pytest.raises(ValueError, match="'0,5um'"):
        gpuseg.open("ct.tif", pixel_size="0,5um")


def test_a_stacks_regions_are_numbered_through_its_planes(ct):
    gpuseg.write("a.npy", TRUTH, like="ct.tif", regions="r.tif", polygons="p.json", overlay="o.png")
    assert_array_equal(np.load("a.npy"), TRUTH)
    assert tifffile.imread("r.tif").max((1, 2)).tolist() == [2, 4, 6, 9]
    found = [
        (f["properties"]["region"], f["geometry"]["plane"]["z"])
        for f in read_features(Path("p.json"))
    ]
    assert found == list(enumerate([0, 0, 1, 1, 2, 2, 3, 3, 3], 1))
    with pytest.raises(ValueError, match="PNG cannot hold a stack"):
        gpuseg.write("a.png", TRUTH, plane_axis=0)


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif", "a.zarr"])
def test_depth_outside_time_with_a_named_channel(labels, name):
    values = np.stack([VOLUME, VOLUME * 0], 1).reshape(2, 2, 2, 64, 80)
    metadata = {"axes": "ZTCYX", "Channel": {"Name": ["DAPI", "GFP"]}, "TimeIncrement": 5}
    tifffile.imwrite("in.ome.tif", values, metadata=metadata, photometric="minisblack")
    assert main(f"segment in.ome.tif -o {name} -k 3 --scale 1 --bands dapi".split()) == 0
    stack = gpuseg.io.open_labels(name)
    assert sorted(stack.axes) == [("T", 2, 5, 0), ("Z", 2, None, 0)]
    found = np.asarray(stack).swapaxes(0, 1) if stack.axes[0].name == "T" else np.asarray(stack)
    assert_array_equal(found.reshape(labels.shape), labels)


@pytest.mark.parametrize("photometric", ["minisblack", "rgb"])
def test_plain_pages_are_planes_when_told(model, labels, photometric):
    planar = {"planarconfig": "separate"} if photometric == "rgb" else {}
    tifffile.imwrite("a.tif", VOLUME[:3], photometric=photometric, **planar)
    assert_array_equal(model.predict("a.tif", plane_axis=0), labels[:3])


def test_xarray_comes_back_with_its_coordinates_and_lazy(model):
    with rioxarray.open_rasterio(save_scene("a.tif", VOLUME[3], **UTM), chunks=32) as array:
        for result in (model.predict(array), model.confidence(array)):
            assert result.dims == ("y", "x") and result.chunks and result.x.equals(array.x)
            assert (result.rio.crs, result.rio.transform()) == tuple(UTM.values())
        series = xarray.concat([array, array], xarray.Variable("time", [5, 6]))
        result = model.predict(series)
        assert result.time.values.tolist() == [5, 6]
        assert_array_equal(result, [model.predict(VOLUME[3])] * 2)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_datasets_variables_are_bands_with_their_own_fill(lazy):
    red = xarray.DataArray(
        VOLUME[3].copy(), dims=("y", "x"), attrs={"nodata": 0, "scale_factor": 2}
    )
    red[:5] = 0
    data = xarray.Dataset({"red": red, "nir": (("x", "y"), VOLUME[0].T), "note": 3})
    data = data.assign_coords(y=-np.arange(64.0), x=np.arange(80.0)).rio.write_crs(UTM["crs"])
    model = gpuseg.fit(data.chunk(30) if lazy else data, 3)
    result = model.predict(data.chunk(30) if lazy else data)
    assert (model.band_names, result.rio.crs, bool(result.chunks)) == (
        ("red", "nir"),
        UTM["crs"],
        lazy,
    )
    values = np.float32(np.dstack([VOLUME[3] * 2, VOLUME[0]]))
    assert_array_equal(result, model.predict(values, mask=red.values > 0))


def save_zarr(path, values, version):
    group = zarr.open_group(path, mode="w", zarr_format=version)
    axes = [{"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    datasets = []
    for level, step in enumerate((1, 2)):
        group.create_array(f"s{level}", data=values[..., ::step, ::step], chunks=(1, 2, 32, 32))
        changes = [{"type": "scale", "scale": [1, 3000, 500 * step, 250 * step]}]
        changes.append({"type": "translation", "translation": [0, 0, 7000, 9000]})
        datasets.append({"path": f"s{level}", "coordinateTransformations": changes})
    facts = {"multiscales": [{"axes": axes, "datasets": datasets, "version": "0.4"}]}
    facts["omero"] = {"channels": [{"label": "GFP"}, {"label": "DAPI"}]}
    group.attrs.update(facts if version == 2 else {"ome": facts})


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_is_read_with_its_levels_and_written_in_its_place(version):
    save_zarr("in.zarr", np.stack([VOLUME * 0, VOLUME]), version)
    stack = gpuseg.open("in.zarr", bands=["DAPI"], level=1)
    assert_array_equal(np.asarray(stack)[..., 0], VOLUME[:, ::2, ::2])
    gpuseg.write("a.zarr", TRUTH[:, ::2, ::2], like=stack, names={1: "pore"})
    facts = json.loads(Path("a.zarr/labels/classes/.zattrs").read_text())
    scale, shift = facts["multiscales"][0]["datasets"][0]["coordinateTransformations"]
    assert (scale["scale"], shift["translation"]) == ([3, 1, 0.5], [0, 7, 9])
    assert facts["image-label"]["properties"] == [{"label-value": 1, "name": "pore"}]
    assert isinstance(yaozarrs.validate_ome_object(facts), yaozarrs.v04.LabelImage)


def test_a_zarr_pyramid_replaces_only_one_of_gpusegs():
    labels = np.random.default_rng(0).integers(1, 5, (600, 1100), np.uint8)
    gpuseg.write("a.zarr", labels * 0 + 1), gpuseg.write("a.zarr", labels, overwrite=True)
    group = zarr.open_group("a.zarr/labels/classes", mode="r")
    for level in range(3):
        assert_array_equal(group[str(level)], labels[:: 2**level, :: 2**level])
    save_zarr("theirs.zarr", np.stack([VOLUME, VOLUME]), 2)
    before = contents(Path())
    assert {Path(name).parts[0] for name in before} == {"a.zarr", "theirs.zarr"}
    for path, given, message in (("theirs.zarr", labels, "folder"), ("a.zarr", "a.zarr", "input")):
        with pytest.raises(ValueError, match=message):
            gpuseg.write(path, given, overwrite=True)
    assert contents(Path()) == before
