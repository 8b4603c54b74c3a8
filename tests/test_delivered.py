"""Data as it is delivered: band files, more of GDAL's formats, vector masks and GeoPackage."""

import pickle
from pathlib import Path

import numpy as np
import pyogrio.raw
import pytest
import rasterio.shutil
import shapely
from label_files import UTM, blobs, contents, dataset, read_labels, read_table, save_scene
from made_files import noise, save, save_shapes, usable
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT

import gpuseg
from gpuseg.base.windows import Window
from gpuseg.cli import main
from gpuseg.io.band_files import band_names
from gpuseg.io.readers import cache, chunked, encoded
from gpuseg.io.writers import geopackage

IMAGE = gpuseg.scenes.mosaic((96, 120), 2)[0] * np.uint16(40) + np.uint16(1)


def grid(size, across=0, down=0):
    return {**UTM, "transform": Affine(size, 0, 500_000 + across, 0, -size, 4_000_000 - down)}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bands():
    return [save_scene(Path(f"s_B0{n}.tif"), IMAGE[..., n - 2], **UTM) for n in (2, 3, 4)]


def test_band_files_give_the_labels_of_one_tiff(bands):
    assert main(["segment", *map(str, bands), "--stack", "-o", "a.tif", "--csv", "a.csv"]) == 0
    assert_array_equal(read_labels(Path("a.tif")), gpuseg.segment(IMAGE))
    assert list(read_table(Path("a.csv"))[0])[-3:] == ["mean_B02", "mean_B03", "mean_B04"]
    model = gpuseg.fit(gpuseg.open(bands), 2)
    assert_array_equal(model.predict(bands), model.predict(IMAGE))
    shuffled = pickle.loads(pickle.dumps(gpuseg.open(bands[::-1])))
    assert_array_equal(model.predict(shuffled), model.predict(IMAGE))
    assert_array_equal(gpuseg.open(bands, bands=["b04", 1]), IMAGE[..., [2, 0]])


@pytest.mark.parametrize("crs", [UTM["crs"], "EPSG:32634"])
def test_other_grids_are_resampled_to_the_finest_as_gdal_does(crs):
    save_scene("fine.tif", IMAGE[..., 0], **UTM)
    save_scene("near.tif", noise(40, 50, dtype=np.int16), nodata=-9, **grid(20, -10, 30))
    with dataset("near.tif") as near, WarpedVRT(near, crs=crs) as moved:
        save_scene("coarse.tif", moved.read(1), crs=crs, transform=moved.transform, nodata=-9)
    options = {"height": 96, "width": 120, "resampling": Resampling.nearest, "tolerance": 1e-9}
    with dataset("coarse.tif") as coarse, WarpedVRT(coarse, **UTM, **options) as warped:
        expected = warped.read(1, masked=True)
    image = gpuseg.open(["coarse.tif", "fine.tif"])
    assert (image.band_names, image.georeference.transform) == (
        ("coarse", "fine"),
        UTM["transform"],
    )
    assert_array_equal(usable(image), ~expected.mask)
    assert_array_equal(image[..., 0].compressed(), expected.compressed())
    assert_array_equal(image[7:50, 11:, 1].data, IMAGE[7:50, 11:, 0])


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ("T18_2020_B8A_20m.jp2 T18_2020_B02_10m.jp2", "B8A B02"),
        ("LC08_SR_B4.TIF LC08_QA_PIXEL.TIF", "B4 QA_PIXEL"),
        ("l7_2000_10.tif l7_2000_70.tif", "10 70"),
        ("may_B4.tif june_B4.tif", "may june"),
    ],
)
def test_bands_are_named_after_their_files(files, names):
    assert band_names(list(map(Path, files.split()))) == names.split()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit s_B02.tif s_B03.tif -o m", "s_B02.tif and s_B03.tif look like bands"),
        ("segment s_B02.tif s_B03.tif -o out", "pass --stack"),
        ("segment s_B02.tif far.tif --stack -o a.tif", "s_B02.tif and far.tif do not overlap"),
        ("segment s_B02.tif plain.tif --stack -o a.tif", "georeferenced and plain.tif is not"),
        ("segment plain.tif small.tif --stack -o a.tif", "plain.tif and small.tif have"),
        ("segment s_B02.tif s_B03.tif --stack -o s_B03.tif --overwrite", "is an input"),
    ],
)
def test_files_that_are_not_one_image_are_refused_by_name(bands, capsys, command, message):
    save_scene("far.tif", IMAGE[..., 0], **grid(10, 5000))
    save_scene("plain.tif", IMAGE[..., 0]), save_scene("small.tif", IMAGE[:9, :, 0])
    before = contents(Path())
    assert main(command.split()) == 1 and message in capsys.readouterr().err
    assert contents(Path()) == before and not Path("out").exists()


def test_numbered_tiles_and_slices_are_a_batch_and_so_are_folders_of_bands(bands):
    for n in (1, 2):
        save_scene(f"tile_{n}.tif", IMAGE[..., 0], **grid(10, 1200 * n))
        save_scene(f"well_B{n}.tif", IMAGE[..., 0])
        Path(f"day{n}").mkdir()
        for band in bands:
            Path(f"day{n}", band).write_bytes(band.read_bytes())
    for files in ("tile_1.tif tile_2.tif well_B1.tif well_B2.tif", "day1 --no-stack"):
        assert main(f"fit {files} -o m -k 2 --overwrite".split()) == 0
    assert main(["segment", "day1", "day2", "--stack", "-o", "out", "-k", "2"]) == 0
    assert sorted(contents(Path("out"))) == ["day1.tif", "day2.tif"]
    with pytest.raises(ValueError, match=r"gpuseg.open\(\[...\]\)"):
        gpuseg.fit(bands)


@pytest.mark.parametrize(
    ("name", "opened", "options"),
    [
        ("a.jp2", "a.jp2", {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}),
        ("a.img", "a.img", {"driver": "ENVI", "interleave": "bil"}),
        ("a.bsq", "a.hdr", {"driver": "ENVI"}),
        ("a.vrt", "a.vrt", {"driver": "VRT"}),
        ("a.nc", "a.nc", {"driver": "netCDF"}),
        ("a.nc", "a.nc", {"driver": "netCDF", "format": "NC4", "compress": "deflate"}),
    ],
)
def test_more_of_gdals_formats(name, opened, options):
    rasterio.shutil.copy(save_scene("in.tif", np.int16(IMAGE), **UTM), name, **options)
    image = gpuseg.open(opened)
    assert_array_equal(image, IMAGE)
    assert (image.georeference.crs, image.georeference.transform) == tuple(UTM.values())
    assert_array_equal(gpuseg.open(opened, bands=[image.band_names[2]]), IMAGE[..., 2:])
    assert (Path("in.tif").absolute() in image.files) == name.endswith("vrt")


@pytest.mark.parametrize("driver", ["ENVI", "JP2OpenJPEG"])
def test_a_file_cut_short_is_an_error(driver):
    path = save(Path("a.dat"), IMAGE, driver=driver)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(OSError, match="cut short"):
        np.asarray(gpuseg.open(path))


def test_jpeg_2000_is_decoded_once_however_small_the_cache(monkeypatch):
    monkeypatch.setattr(cache, "BUDGET", 10_000), monkeypatch.setattr(cache, "SPARE_DISK", 0)
    monkeypatch.setattr(chunked, "TILE_BYTES", 1000)
    exact = {"reversible": True, "quality": 100, "blockxsize": 32, "blockysize": 32}
    image = gpuseg.open(save(Path("a.jp2"), IMAGE, driver="JP2OpenJPEG", **exact))
    assert_array_equal(image, IMAGE)
    monkeypatch.setattr(encoded.EncodedRaster, "decode", None)
    assert_array_equal(image, IMAGE)


def test_a_large_read_is_shared_among_threads(monkeypatch):
    monkeypatch.setattr(chunked, "SHARED_BYTES", 0), monkeypatch.setattr(chunked, "TILE_BYTES", 99)
    save_scene("a.tif", IMAGE, tiled=True, blockxsize=16, blockysize=16, compress="deflate")
    assert_array_equal(gpuseg.open("a.tif"), IMAGE)


def test_netcdf_times_are_planes_and_hdf5_variables_are_bands():
    import h5py
    import xarray

    values = noise(2, 3, 20, 30, dtype=np.int16)
    coords = {
        "time": [0, 1, 2],
        "y": ("y", 50.0 - np.arange(20), {"units": "degrees_north", "axis": "Y"}),
    }
    coords["x"] = ("x", np.arange(30.0), {"units": "degrees_east", "axis": "X"})
    variables = {n: (("time", "y", "x"), v) for n, v in zip("ab", values, strict=True)}
    xarray.Dataset(variables, coords).to_netcdf("a.nc", engine="scipy")
    stack = gpuseg.open("a.nc")
    assert (stack.band_names, [axis.name for axis in stack.axes]) == (("a", "b"), ["T"])
    assert_array_equal(stack, np.moveaxis(values, 0, -1))
    assert gpuseg.open("a.nc", bands=["b"], plane=1).georeference.crs.is_geographic
    gpuseg.write("a.tif", labels := gpuseg.segment(stack, 2), like=stack)
    with dataset("a.tif") as file:
        assert file.transform == stack.georeference.transform and (file.read() == labels).all()
    with h5py.File("a.h5", "w") as file:
        file["scan/a"], file["scan/b"], file["small"] = *values[:, 0], values[0, 0, :5]
    assert_array_equal(gpuseg.open("a.h5"), np.moveaxis(values[:, 0], 0, -1))
    assert_array_equal(gpuseg.open("a.h5", bands=["small"])[..., 0], values[0, 0, :5])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<VRTRasterBand", '<VRTRasterBand subClass="VRTDerivedRasterBand"', "VRTDerived"),
        ("<VRTRasterBand", '<VRTRasterBand subclass="VRTRawRasterBand"', "subclass"),
        ("<SourceBand>", "<PixelFunctionCode/><SourceBand>", "PixelFunctionCode"),
        (">in.tif<", ">/vsimem/in.tif<", "vsimem"),
        (">in.tif<", ">GTIFF_DIR:1:in.tif<", "GTIFF_DIR"),
        (">in.tif<", ">notes.txt<", "not a TIFF"),
        (">in.tif<", ">a.vrt<", "nested"),
    ],
)
def test_a_vrt_may_only_arrange_local_rasters(old, new, message):
    rasterio.shutil.copy(save_scene("in.tif", IMAGE[..., 0]), "a.vrt", driver="VRT")
    Path("a.vrt").write_text(Path("a.vrt").read_text().replace(old, new))
    Path("notes.txt").write_text("not a raster")
    with pytest.raises(ValueError, match=message):
        gpuseg.open("a.vrt")


def test_a_vrts_bands_may_differ_in_type():
    rasterio.shutil.copy(save_scene("in.tif", IMAGE), "a.vrt", driver="VRT")
    Path("a.vrt").write_text(
        Path("a.vrt").read_text().replace('"UInt16" band="2', '"Float32" band="2')
    )
    assert_array_equal(gpuseg.open("a.vrt"), np.float32(IMAGE), strict=True)


def test_a_warped_vrt_is_read():
    with (
        dataset(save_scene("in.tif", IMAGE, **UTM)) as file,
        WarpedVRT(file, crs="EPSG:3857") as view,
    ):
        rasterio.shutil.copy(view, "a.vrt", driver="VRT")
        assert_array_equal(gpuseg.open("a.vrt"), view.read().transpose(1, 2, 0))


def test_an_area_of_interest_and_what_is_excluded():
    save_scene("in.tif", noise(600, 700), **UTM)
    disc = shapely.Point(504_000, 3_996_000).buffer(1800, quad_segs=500)
    save_shapes("area.gpkg", [disc], UTM["crs"])
    save_scene("cloud.tif", np.uint8([[0, 9]]), **grid(2000, 0, 3000))
    y, x = np.indices((600, 700)) + 0.5
    inside = shapely.contains_xy(disc, 500_000 + 10 * x, 4_000_000 - 10 * y)
    cloud = (x > 200) & (x < 400) & (y > 300) & (y < 500)
    image = gpuseg.open("in.tif", mask="area.gpkg", exclude="cloud.tif")
    assert_array_equal(usable(image), inside & ~cloud)
    part = Window(333, 444, 599, 650)
    assert_array_equal(
        pickle.loads(pickle.dumps(image)).read(part).valid, usable(image)[part.slices]
    )
    assert_array_equal(gpuseg.segment("in.tif", 1, mask="area.gpkg"), inside)
    assert main(["segment", "in.tif", "-o", "a.tif", "-k", "1", "--exclude", "area.gpkg"]) == 0
    assert_array_equal(read_labels(Path("a.tif")), ~inside)


def test_a_geopackage_has_each_regions_area_name_and_means(monkeypatch):
    monkeypatch.setattr(geopackage, "BATCH", 7)
    labels, scene = blobs((96, 120), 15), save_scene("in.tif", IMAGE, ("a", "b", "c"), **UTM)
    gpuseg.write("a.tif", labels, like=scene, regions="r.npy", polygons="a.gpkg", names={2: "sea"})
    meta, _, wkb, columns = pyogrio.raw.read("a.gpkg")
    fields, ids = dict(zip(meta["fields"], columns, strict=True)), np.load("r.npy")
    assert meta["crs"] == UTM["crs"] and sorted(fields["region"]) == list(range(1, ids.max() + 1))
    assert_array_equal(fields["name"] == "sea", fields["class"] == 2)
    assert_allclose(fields["area_m2"], shapely.area(shapely.from_wkb(wkb)))
    assert_allclose(fields["mean_b"], [IMAGE[ids == n, 1].mean() for n in fields["region"]])
    assert sorted(contents(Path())) == ["a.gpkg", "a.tif", "a.tif.aux.xml", "in.tif", "r.npy"]


def test_a_batchs_table_has_the_rows_of_an_earlier_run_too():
    save_scene("a.tif", IMAGE, **UTM), save_scene("=b.tif", IMAGE[::-1], **UTM)
    assert main(["segment", "a.tif", "-o", "out/", "--csv", "a.csv", "-k", "2"]) == 0
    assert (
        main(
            [
                "segment",
                "a.tif",
                "=b.tif",
                "-o",
                "out",
                "--csv",
                "all.csv",
                "-k",
                "2",
                "--skip-existing",
            ]
        )
        == 0
    )
    rows = read_table(Path("all.csv"))
    assert [row.pop("image") for row in rows] == ["a", "a", "'=b", "'=b"]
    assert rows[:2] == read_table(Path("a.csv"))
