"""Damaged files, files that point elsewhere, and what reading holds on to."""

import gc
import multiprocessing
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import psutil
import pytest
import rasterio
import tifffile
from made_files import noise, save
from numpy.testing import assert_array_equal
from rasterio.env import get_gdal_config

import gpuseg
from gpuseg.base.windows import Window, cover
from gpuseg.io.readers import cache, checksums, chunked, encoded, gdal, raw

WRITERS = {
    "a.png": lambda path, values: PIL.Image.fromarray(values).save(path),
    "a.jpg": lambda path, values: PIL.Image.fromarray(values).save(path),
    "progressive.jpg": lambda path, v: PIL.Image.fromarray(v).save(path, progressive=True),
    "a.npy": np.save,
    "fortran.npy": lambda path, values: np.save(path, np.asfortranarray(values)),
    "plain.tif": tifffile.imwrite,
    "planar.tif": lambda path, v: tifffile.imwrite(path, v.transpose(2, 0, 1), photometric="rgb"),
    "plain-tiles.tif": lambda path, values: tifffile.imwrite(path, values, tile=(16, 32)),
    "strips.tif": lambda path, values: save(path, values, compress="deflate", blockysize=8),
    "tiles.tif": lambda path, v: tifffile.imwrite(path, v, tile=(32, 32), compression="zlib"),
    "jpeg.tif": lambda path, values: save(path, values, compress="jpeg", tiled=True),
    "imagej.tif": lambda path, v: tifffile.imwrite(path, v.transpose(2, 0, 1), imagej=True),
    "a.ome.tif": lambda path, values: tifffile.imwrite(
        path, values.transpose(2, 0, 1), photometric="minisblack", compression="zlib"
    ),
}
VRT = """<VRTDataset rasterXSize="8" rasterYSize="8">
<Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>
<VRTRasterBand dataType="Byte" band="1"><SimpleSource>
<SourceFilename relativeToVRT="1">other.tif</SourceFilename>
</SimpleSource></VRTRasterBand></VRTDataset>"""


def written(folder, name, shape=(200, 320, 3)):
    WRITERS[name](folder / name, noise(*shape))
    return folder / name


@pytest.fixture
def decoded(monkeypatch):
    """Shrink the cache to a part of the test images, and record what is decoded."""
    monkeypatch.setattr(cache, "BUDGET", 160_000)
    monkeypatch.setattr(chunked, "TILE_BYTES", 3000)
    monkeypatch.setattr(chunked, "STRIP_BYTES", 6000)
    monkeypatch.setattr(chunked, "OVERLAP", 16)
    monkeypatch.setattr(raw, "MAPPED_BYTES", 6000)
    windows, decode = [], encoded.EncodedRaster.decode

    def record(self, window):
        windows.append(window)
        return decode(self, window)

    monkeypatch.setattr(encoded.EncodedRaster, "decode", record)
    return windows


@pytest.mark.parametrize("name", WRITERS)
def test_windows_from_many_threads_and_a_pickled_copy(tmp_path, name, decoded):
    image = gpuseg.open(written(tmp_path, name))
    whole = np.asarray(image)
    if "jp" not in name:
        assert_array_equal(whole, noise(200, 320, 3))
    windows = [window.grown(8, 1, (200, 320)) for window in cover((200, 320), 70)][::-1]
    with ThreadPoolExecutor(4) as pool:
        found = [
            *pool.map(image.read, windows),
            *pickle.loads(pickle.dumps(image)).read_many(windows),
        ]
    for window, pixels in zip(windows * 2, found, strict=True):
        assert_array_equal(pixels.values, whole[window.slices])


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "planar.tif", "strips.tif", "tiles.tif"])
def test_tiles_in_row_order_decode_each_block_once_in_bounded_memory(tmp_path, name, decoded):
    image = gpuseg.open(written(tmp_path, name, (600, 320, 3)))
    for window in cover((600, 320), 128):
        image.read(window.grown(8, 1, (600, 320)))
        assert cache.chunks._size <= cache.BUDGET + 160 * 320 * 3
    assert sum(np.prod(window.shape) for window in decoded) == 600 * 320


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_patches_take_one_pass(tmp_path, name, decoded):
    corners = np.random.default_rng(0).integers(180, size=(60, 2)).tolist()
    gpuseg.open(written(tmp_path, name)).read_many(
        [Window(y, x, y + 20, x + 20) for y, x in corners]
    )
    assert decoded == sorted(set(decoded))


def test_a_batch_holds_few_files_open(tmp_path):
    path = written(tmp_path, "tiles.tif", (40, 40, 3))

    def held():
        return sum(file.path.startswith(str(tmp_path)) for file in psutil.Process().open_files())

    images = [gpuseg.open(shutil.copy(path, tmp_path / f"{n}.tif")) for n in range(50)]
    assert held() == 0
    for image in images:
        np.asarray(image)
    assert held() == cache.IDLE_HANDLES
    image.close()
    assert held() == cache.IDLE_HANDLES - 1
    del images
    gc.collect()
    assert held() == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_shares_no_handle(tmp_path):
    image = gpuseg.open(written(tmp_path, "tiles.tif"))
    image[:5, :5]
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(len(cache.handles._idle) + int(image[-1, -1, 0] == 0))
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_gdals_settings_are_left_as_they_were(tmp_path):
    names = ("GDAL_CACHEMAX", *gdal.OPTIONS)
    before = [get_gdal_config(name) for name in names]
    gpuseg.segment(written(tmp_path, "a.png"), tile=128)
    with gdal.session(tmp_path):
        assert get_gdal_config("GDAL_CACHEMAX") <= gdal.CACHE_BYTES
    assert [get_gdal_config(name) for name in names] == before


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kept", [0.0001, 0.001, 0.3, 0.6, 0.98])
def test_a_truncated_file_is_an_error(tmp_path, name, kept):
    path = written(tmp_path, name)
    os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(OSError, match=name):
        np.asarray(gpuseg.open(path))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "strips.tif", "tiles.tif", "jpeg.tif"])
def test_a_damaged_file_is_an_error_each_time(tmp_path, name):
    path = written(tmp_path, name)
    data = bytearray(path.read_bytes())
    start = len(data) // 3
    data[start : start + 2000] = b"\xff\xd0" * 1000  # JPEG has no checksum, but has markers
    path.write_bytes(data)
    image = gpuseg.open(path)
    for _ in range(2):
        with pytest.raises(OSError, match="damaged"):
            np.asarray(image)


def test_a_file_that_changes_is_an_error(tmp_path):
    image = gpuseg.open(written(tmp_path, "tiles.tif"))
    written(tmp_path, "tiles.tif", (100, 100, 3))
    with pytest.raises(OSError, match="changed"):
        np.asarray(image)


@pytest.mark.parametrize("name", ["a.tif.msk", "a.tif.OVR", "a.tif.msk.ovr"])
def test_a_vrt_as_a_sidecar_is_not_followed(tmp_path, name):
    for real in ("other.tif", "a.tif", "a.tif.msk"):
        save(tmp_path / real, noise(8, 8))
    (tmp_path / name).write_text(VRT)
    with pytest.raises(OSError, match=r"is not a .*TIFF"):
        gpuseg.open(tmp_path / "a.tif")


def test_overviews_in_another_file_are_not_followed(tmp_path):
    other = str(save(tmp_path / "other.tif", noise(4, 4)))
    save(
        tmp_path / "a.tif",
        noise(8, 8),
        lambda d: d.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=other),
    )
    with pytest.raises(ValueError, match="not followed"):
        gpuseg.open(tmp_path / "a.tif")


def test_only_local_files(tmp_path):
    path = save(tmp_path / "a.tif", noise(8, 8))
    shutil.make_archive(tmp_path / "b", "zip", tmp_path, "a.tif")
    for name in (f"/vsizip/{tmp_path}/b.zip/a.tif", f"zip://{tmp_path}/b.zip!a.tif", path.as_uri()):
        with pytest.raises(OSError, match=r"No such file|only local"):
            gpuseg.open(name)
    with pytest.raises(OSError, match="not a file"):
        gpuseg.open(tmp_path)


@pytest.mark.parametrize("name", ["a.png", "tiles.tif", "imagej.tif"])
def test_odd_names_and_a_change_of_folder(tmp_path, monkeypatch, name):
    odd = "s3:a b#c?d!é%20"
    written(tmp_path, name).rename(tmp_path / odd)
    monkeypatch.chdir(tmp_path)
    image = gpuseg.open(odd)
    monkeypatch.chdir(tmp_path.parent)
    assert_array_equal(image, noise(200, 320, 3))


def test_a_pickle_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}]]))
    with pytest.raises(OSError, match="objects"):
        gpuseg.open(tmp_path / "a.npy")


def empty_tiff(path, height, width, count=1):
    profile = {"tiled": True, "blockxsize": 4096, "blockysize": 4096, "sparse_ok": True}
    place = rasterio.Affine.scale(2)
    return rasterio.open(
        path, "w", "GTiff", width, height, count, None, place, "uint8", bigtiff=True, **profile
    )


@pytest.mark.parametrize("size", [(16, 2**21 + 1), (2**20, 2**20), (16, 16, 257)])
def test_past_the_limits(tmp_path, size):
    empty_tiff(tmp_path / "a.tif", *size).close()
    with pytest.raises(ValueError, match="limit"):
        gpuseg.open(tmp_path / "a.tif")


def test_the_last_window_of_over_two_billion_pixels(tmp_path):
    corner = noise(9, 9)
    with empty_tiff(tmp_path / "a.tif", 70_000, 70_000) as dataset:
        dataset.write(corner, 1, window=((69_991, 70_000), (69_991, 70_000)))
    assert_array_equal(gpuseg.open(tmp_path / "a.tif")[-9:, -9:, 0], corner)


@pytest.mark.parametrize(
    "layout", [{"tiled": True}, {"blockysize": 64, "predictor": 2}, {"interleave": "band"}]
)
def test_a_zeroed_page_in_deflated_pixels_is_an_error(tmp_path, layout):
    image = gpuseg.scenes.mosaic((300, 400), 4)[0]
    good = save(tmp_path / "a.tif", image, compress="deflate", **layout).read_bytes()
    for at in np.linspace(5000, len(good) - 9000, 8).astype(int):
        (tmp_path / "a.tif").write_bytes(good[:at] + bytes(4096) + good[at + 4096 :])
        with pytest.raises(OSError, match="damaged"):
            np.asarray(gpuseg.open(tmp_path / "a.tif"))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize("part", ["overview", "mask"])
def test_the_checksums_of_overviews_and_masks_count(tmp_path, part, beside):
    path = save(tmp_path / "a.tif", noise(256, 256), compress="deflate", tiled=True)
    settings = {"TIFF_USE_OVR": beside, "GDAL_TIFF_INTERNAL_MASK": not beside}
    with rasterio.Env(**settings, COMPRESS_OVERVIEW="DEFLATE"), rasterio.open(path, "r+") as file:
        file.write_mask(noise(256, 256) > 99) if part == "mask" else file.build_overviews([2])
    level, home = int(part == "overview"), gpuseg.open(path).files[-1]
    np.asarray(gpuseg.open(path, level=level))
    with tifffile.TiffFile(home) as tiff:
        end = tiff.pages[-1].dataoffsets[0] + tiff.pages[-1].databytecounts[0]
    data = home.read_bytes()
    home.write_bytes(data[: end - 900] + bytes(900) + data[end:])
    with pytest.raises(OSError, match="damaged"):
        np.asarray(gpuseg.open(path, level=level))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
@pytest.mark.parametrize(
    "layout", [{"tiled": True, "predictor": 2}, {"interleave": "band", "endianness": "big"}]
)
def test_sound_deflated_blocks_are_inflated_only_once(tmp_path, monkeypatch, dtype, layout):
    values = noise(300, 400, 3, dtype=dtype)
    image = gpuseg.open(save(tmp_path / "a.tif", values, compress="deflate", **layout))
    monkeypatch.delattr(checksums.Checksums, "_inflate")
    assert_array_equal(image, values)
