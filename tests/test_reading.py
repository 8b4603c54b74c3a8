"""What pixels a file holds."""

import io
import sys

import numpy as np
import PIL.Image
import pytest
import rasterio
import tifffile
from made_files import noise, save, usable
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ImageOps
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer

import gpuseg
from gpuseg.base.windows import Window, cover
from gpuseg.io.reading import ImageNotice, open_labels


@pytest.fixture
def tif(tmp_path):
    return tmp_path / "a.tif"


def two_textures(bands=1):
    rng = np.random.default_rng(0)
    values = rng.normal(0, 4, (128, 128, bands)) + 80
    values[:, 64:] = rng.normal(170, 20, (128, 64, bands))
    return values.clip(1, 255)


def test_slicing_is_numpys_and_keeps_invalid_pixels(tif):
    values = noise(40, 50, 3, dtype=np.uint16)
    values[5, 6, 1] = 0
    expected = np.ma.masked_array(values, np.repeat((values == 0).any(2)[..., None], 3, 2))
    with gpuseg.open(save(tif, values, nodata=0)) as image:
        s = np.s_
        for index in (5, s[3:9, -45:], s[::-3, 4:40:7], s[..., 1], s[-1, :], s[9:3]):
            assert image[index].tolist() == expected[index].tolist()
        with pytest.raises(IndexError):
            image[40]
    assert_array_equal(np.asarray(image), values)


@pytest.mark.parametrize(("fill", "nodata"), [(0, 0), (np.nan, None), (1e30, 1e30)])
def test_a_hole_is_unlabelled_whatever_fills_it(tif, fill, nodata):
    values, keep = np.float32(two_textures()), np.ones((128, 128), bool)
    keep[40:70, 50:90] = False
    expected = gpuseg.segment(values, mask=keep)
    values[~keep] = fill
    assert_array_equal(gpuseg.segment(save(tif, values, nodata=nodata)), expected)
    assert_array_equal(gpuseg.segment(gpuseg.open(save(tif, values), nodata=fill)), expected)


def test_all_nodata(tif):
    with pytest.raises(ValueError, match="no valid pixel"):
        gpuseg.segment(save(tif, np.zeros((40, 40), np.uint8), nodata=0))


def test_nodata_replaces_the_files_own(tif):
    save(tif, np.uint8([[0, 1, 2]]), nodata=0)
    assert usable(gpuseg.open(tif, nodata=2)).tolist() == [[True, True, False]]
    assert usable(gpuseg.open(tif, nodata=np.nan)).all()


def test_any_colour_under_alpha_zero(tmp_path):
    results = []
    for colour in (0, 255):
        values = np.uint8(two_textures(4))
        values[..., 3] = 255
        values[30:60, 30:90] = (colour, 0, colour, 0)
        PIL.Image.fromarray(values).save(tmp_path / "a.png")
        results.append(gpuseg.segment(tmp_path / "a.png"))
    assert_array_equal(*results)
    assert_array_equal(results[0] == 0, values[..., 3] == 0)


def test_near_infrared_tagged_as_alpha(tif):
    values = noise(64, 64, 4)
    values[:8, :, 3] = 0
    save(tif, values, photometric="RGB", alpha="YES")
    with pytest.warns(ImageNotice, match="band 4 is tagged as alpha but holds data"):
        image = gpuseg.open(tif)
    assert_array_equal(image, values)
    assert usable(image).all() and usable(gpuseg.open(tif, bands=[1, 2, 3])).all()
    image = gpuseg.open(tif, bands=[1, 2, 3, 4])
    assert usable(image).all()
    assert not image.notices
    assert_array_equal(image, values)


def test_alpha_after_band_four_with_a_mask_band_and_nodata(tif):
    values, mask = noise(8, 8, 6, dtype=np.uint16), np.full((8, 8), 255, np.uint8)
    values[..., 5] = 65535
    values[0, 0, 5], values[1, 1, 2], mask[2, 2] = 0, 0, 0

    tifffile.imwrite(tif, values, planarconfig="contig", extrasamples=[0, 0, 0, 0, 2])
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning), rasterio.open(tif, "r+") as dataset:
        dataset.nodata = 0
        dataset.write_mask(mask)
    assert np.argwhere(~usable(gpuseg.open(tif))).tolist() == [[0, 0], [1, 1], [2, 2]]


def test_a_transparent_colour_needs_all_its_bands(tmp_path):
    picture = PIL.Image.fromarray(np.uint8([[[1, 2, 3], [1, 2, 4]]]))
    picture.save(tmp_path / "a.png", transparency=(1, 2, 3))
    assert usable(gpuseg.open(tmp_path / "a.png", bands=[2])).tolist() == [[False, True]]


def test_band_order_and_names(tif):
    values = noise(8, 9, 3, dtype=np.uint16)
    kinds = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]
    image = gpuseg.open(save(tif, values, lambda d: setattr(d, "colorinterp", kinds)))
    assert_array_equal(image, values[..., ::-1])
    image = gpuseg.open(tif, bands=(3, 1, 1))
    assert_array_equal(image, values[..., [2, 0, 0]])
    assert (image.band_names, image.reading) == (("red", "blue", "blue"), {"bands": [3, 1, 1]})


def test_sixteen_bit_min_is_white_keeps_its_depth(tif):
    values = noise(9, 9, 1, dtype=np.uint16)
    tifffile.imwrite(tif, values[..., 0], photometric="miniswhite")
    assert_array_equal(gpuseg.open(tif), 65535 - values)


@pytest.mark.parametrize("suffix", ["jpg", "tif", "png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_upright(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"a.{suffix}", PIL.Image.Exif()
    exif[274] = orientation
    picture = PIL.Image.fromarray(noise(24, 40))
    picture.save(path, exif=exif, quality=100) if suffix == "jpg" else picture.save(path, exif=exif)
    picture.getexif()[274] = orientation
    expected, image = np.asarray(ImageOps.exif_transpose(picture)), gpuseg.open(path)
    assert_allclose(np.asarray(image)[..., 0], expected, atol=2)
    window = Window(3, 5, 11, 21)
    assert_array_equal(image.read_many([window])[0].values, np.asarray(image)[window.slices])


@pytest.mark.parametrize("suffix", ["npy", "tif"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_plain_arrays_with_a_channel_axis(tmp_path, suffix, axis):
    values, path = noise(20, 30, 6, dtype=">u2"), tmp_path / f"a.{suffix}"
    (np.save if suffix == "npy" else tifffile.imwrite)(path, np.moveaxis(values, 2, axis))
    assert_array_equal(gpuseg.open(path, channel_axis=axis), values)
    assert_array_equal(
        gpuseg.open(path, channel_axis=axis, bands=[6, 2])[3:9], values[3:9, :, [5, 1]]
    )
    if suffix == "tif":
        with pytest.raises(ValueError, match="give the channel axis"):
            gpuseg.open(path)


def test_a_compressed_array_of_rows_says_what_to_do(tif):
    tifffile.imwrite(tif, noise(20, 30, 6), compression="zlib")
    with pytest.raises(ValueError, match="planarconfig"):
        gpuseg.open(tif, channel_axis=-1)


@pytest.mark.parametrize(
    "options",
    [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True, "compression": "zlib"}],
)
def test_stacks_of_planes_and_channels(tif, options):
    values = noise(2, 3, 5, 20, 30, dtype=np.uint16)
    tifffile.imwrite(tif, values, metadata={"axes": "TZCYX"}, **options)
    assert_array_equal(gpuseg.open(tif), np.moveaxis(values, 2, -1))
    assert_array_equal(gpuseg.open(tif, plane=4), values[1, 1].transpose(1, 2, 0))


def test_ome_with_channels_outermost_and_two_scenes(tif):
    first, second = noise(2, 3, 20, 30), noise(16, 17)
    metadata = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    metadata |= {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}
    with tifffile.TiffWriter(tif, ome=True) as writer:
        writer.write(first, metadata=metadata, photometric="minisblack")
        writer.write(second)
    image = gpuseg.open(tif, plane=2)
    assert_array_equal(image, first[:, 2].transpose(1, 2, 0))
    assert (image.band_names, image.georeference.pixel_size) == (("DAPI", "GFP"), (0.25, 0.5))
    assert_array_equal(gpuseg.open(tif, plane=3)[..., 0], second)


@pytest.mark.parametrize(("axes", "shape"), [("CYX", (2, 64, 96)), ("YXS", (64, 96, 3))])
def test_ome_pyramids(tif, axes, shape):
    values = noise(*shape)
    half = values[:, ::2, ::2] if axes == "CYX" else values[::2, ::2]
    metadata = {"axes": axes, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    with tifffile.TiffWriter(tif, ome=True, bigtiff=True) as writer:
        writer.write(values, subifds=1, tile=(32, 32), metadata=metadata)
        writer.write(half, subfiletype=1, tile=(32, 32))
    image = gpuseg.open(tif, level=1)
    assert_array_equal(image, half.transpose(1, 2, 0) if axes == "CYX" else half)
    assert (image.georeference.pixel_size, image.georeference.downsample) == ((1, 1), (2, 2))


def test_pixel_sizes(tif):
    tifffile.imwrite(tif, noise(8, 8), imagej=True, resolution=(4, 2), metadata={"unit": "um"})
    assert gpuseg.open(tif).georeference.pixel_size == (0.25, 0.5)
    tifffile.imwrite(tif, noise(8, 8), resolution=(20_000, 20_000), resolutionunit="CENTIMETER")
    assert gpuseg.open(tif).georeference.pixel_size == (0.5, 0.5)
    tifffile.imwrite(tif, noise(8, 8), resolution=(300, 300), resolutionunit="INCH")
    assert gpuseg.open(tif).georeference.pixel_size is None


@pytest.mark.parametrize("external", [False, True])
def test_a_levels_transform_and_nodata(tif, external):
    values, transform = noise(65, 90), rasterio.Affine(8, 6, 1000, 6, -8, 2000)
    values[:20] = 0
    crs = rasterio.CRS.from_proj4("+proj=laea +lat_0=41 +lon_0=7 +ellps=GRS80")
    save(tif, values, crs=crs, transform=transform, nodata=0)
    with rasterio.Env(TIFF_USE_OVR=external), rasterio.open(tif, "r+") as dataset:
        dataset.build_overviews([2])
    image = gpuseg.open(tif, level=1)
    place = image.georeference
    assert image.shape == (33, 45, 1)
    assert_allclose(np.reshape(place.transform, (3, 3)) @ (45, 33, 1), (2110, 2020, 1))
    assert (place.crs, place.unit, place.pixel_size[0]) == (crs, "metre", 20)
    assert not usable(image)[:9].any()
    assert len(image.files) == 1 + external


def test_a_levels_control_points_and_rpcs(tif):
    gcps = [GroundControlPoint(y, x, x / 100, y / 100) for y, x in [(0, 0), (64, 0), (32, 64)]]
    one, line, sample = np.eye(20)[[0, 2, 1]].tolist()
    rpcs = RPC(0, 1, 40, 1, one, line, 32, 32, 10, 1, one, sample, 32, 32)
    save(
        tif, noise(64, 64), lambda d: d.build_overviews([4]), gcps=gcps, rpcs=rpcs, crs="EPSG:4326"
    )
    place = gpuseg.open(tif, level=1).georeference
    assert [(point.row, point.col) for point in place.gcps] == [(0, 0), (16, 0), (8, 16)]
    assert (place.crs.to_epsg(), place.transform) == (4326, None)
    with RPCTransformer(rpcs) as fine, RPCTransformer(place.rpcs) as coarse:
        assert_allclose(coarse.xy(3, 5, offset="ul"), fine.xy(12, 20, offset="ul"), atol=1e-3)


def test_a_world_file_places_a_png_and_counts_as_an_input(tmp_path):
    PIL.Image.fromarray(noise(8, 8)).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("2\n0\n0\n-2\n101\n199\n")
    image = gpuseg.open(tmp_path / "a.png")
    assert image.georeference.transform == rasterio.Affine(2, 0, 100, 0, -2, 200)
    assert [file.name for file in image.files] == ["a.png", "a.pgw"]


def test_log_and_complex_radar(tif):
    image = gpuseg.open(save(tif, np.complex64([[6 + 8j, 0, 1000]])), log=True)
    assert image[0, :, 0].tolist() == pytest.approx([10, None, 30])
    with pytest.raises(ValueError, match="decibels already"):
        gpuseg.open(save(tif, np.float32([[-12, -8, 1]])), log=True)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_labels_are_a_palettes_indices(tmp_path, name):
    indices = noise(9, 9) % 3
    picture = PIL.Image.fromarray(indices)
    picture.putpalette([255, 0, 0, 0, 0, 0, 9, 9, 200])
    picture.save(tmp_path / name)
    assert_array_equal(open_labels(tmp_path / name)[..., 0], indices)
    assert_array_equal(gpuseg.open(tmp_path / name), picture.convert("RGB"))


def test_masks_of_every_kind(tmp_path, tif):
    keep = noise(9, 12) > 100
    save(tif, noise(9, 12))
    PIL.Image.fromarray(keep).convert("RGB").save(tmp_path / "rgb.png")
    tifffile.imwrite(tmp_path / "bits.tif", keep)
    np.save(tmp_path / "flags.npy", keep)
    for mask in (keep, *(tmp_path / name for name in ("rgb.png", "bits.tif", "flags.npy"))):
        image = gpuseg.open(tif, mask=mask)
        assert_array_equal(usable(image), keep)
        assert mask is keep or mask in image.files
    with pytest.raises(ValueError, match="the mask has shape"):
        gpuseg.open(tif, mask=keep.T)


def test_glass_goes_without_pinholes_for_any_tiling(tif):
    slide = 238 + noise(301, 333, 3) % 6
    slide[60:200, 100:260] = (200, 120, 170)
    slide[100:130, 150:180] = slide[150, 120:240] = 240  # gaps within the tissue
    slide[250:255, 40:45] = 30  # dust
    image = gpuseg.open(save(tif, slide), skip_glass=True)
    expected = np.zeros((301, 333), bool)
    expected[60:200, 100:260] = True
    assert_array_equal(usable(image), expected)
    blots = np.kron(noise(31, 34) < 6, np.ones((10, 10), bool))[:301, :333]
    slide[blots] = 90
    image = gpuseg.open(save(tif, slide), skip_glass=True)
    windows, whole = list(cover((301, 333), 37)), usable(image)
    for window, patch in zip(windows, image.read_many(windows), strict=True):
        assert_array_equal(patch.usable(), whole[window.slices])


def test_glass_goes_right_up_to_the_tissue_but_for_a_version_1_model(tif):
    tissue = np.hypot(*np.indices((200, 200)) - 100) < 45
    slide = np.where(tissue[..., None], np.uint8([200, 120, 170]), np.uint8(240))
    image = gpuseg.open(save(tif, slide), skip_glass=True)
    assert not usable(image)[~tissue].any()
    assert usable(image)[tissue].mean() > 0.99  # a few pixels of a cell count as noise
    assert usable(image.as_tagged()).sum() > tissue.sum()


def test_a_slide_without_the_extra_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "openslide", None)
    (tmp_path / "a.mrxs").write_bytes(b"slide")
    with pytest.raises(ImportError, match=r"\[slides\]"):
        gpuseg.open(tmp_path / "a.mrxs")


def test_openslide_reads_levels(tmp_path):
    pytest.importorskip("openslide")
    from gpuseg.io.readers.raster import ReadOptions
    from gpuseg.io.readers.slide import SlideRaster

    values = noise(128, 192, 3)
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(values, tile=(32, 32), metadata=None)
        writer.write(values[::2, ::2], tile=(32, 32), subfiletype=1, metadata=None)
    slide = SlideRaster(tmp_path / "a.tif", ReadOptions(bands=(3,), level=1))
    assert_array_equal(slide.read(Window(5, 7, 60, 90)).values, values[10:120:2, 14:180:2, 2:])
    assert slide.georeference.downsample == (2, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": [0]}, "a band must be"),
        ({"bands": []}, "bands must name"),
        ({"bands": [3]}, "bands are 1 to 2"),
        ({"level": 1}, "only level 0"),
        ({"plane": 1}, "only plane 0"),
        ({"nodata": "0"}, "must be a number"),
        ({"nodata": -9999}, "cannot be -9999"),
        ({"skip_glass": True}, "bright-field"),
        ({"channel_axis": 3}, "channel_axis"),
    ],
)
def test_options_that_do_not_suit(tif, options, message):
    with pytest.raises(ValueError, match=message):
        gpuseg.open(save(tif, noise(8, 8, 2)), **options)


def test_a_jpeg_2000_slide_goes_to_openslide(tmp_path):
    pytest.importorskip("openslide")
    values, path, coded = noise(64, 64, 3), tmp_path / "a.svs", io.BytesIO()
    PIL.Image.fromarray(values).save(coded, "JPEG2000", no_jp2=True)
    layout = {"shape": values.shape, "dtype": "u1", "tile": (64, 64), "compression": "zlib"}
    description = "Aperio Image Library\n|MPP = 0.25"
    tifffile.imwrite(
        path, iter([coded.getvalue()]), description=description, metadata=None, **layout
    )
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags["Compression"].overwrite(33005)
    image = gpuseg.open(path)
    assert_array_equal(image, values)
    assert image.georeference.pixel_size == (0.25, 0.25)


def test_an_ome_image_in_two_files(tmp_path):
    values = noise(2, 8, 9)
    parts = "".join(
        f'<TiffData FirstC="{n}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{n}.ome.tif">urn:uuid:{n}</UUID></TiffData>'
        for n in range(2)
    )
    for n in range(2):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{n}"><Image ID="Image:0"><Pixels DimensionOrder="XYCZT" Type="uint8" '
            f'SizeX="9" SizeY="8" SizeC="2" SizeZ="1" SizeT="1">{parts}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{n}.ome.tif", values[n], description=xml, metadata=None)
    image = gpuseg.open(tmp_path / "0.ome.tif")
    assert_array_equal(image, values.transpose(1, 2, 0))
    assert [file.name for file in image.files] == ["0.ome.tif", "1.ome.tif"]
    image.files[1].unlink()
    with pytest.raises(OSError, match="missing"):
        gpuseg.open(tmp_path / "0.ome.tif")


def halves_found(labels):
    halves = np.tile(np.arange(128) >= 64, (128, 1))
    scores = gpuseg.metrics.score(labels, halves)
    return scores.n_found == 2 and scores.accuracy > 0.97


def test_one_scene_at_three_depths(tmp_path, tif):
    values = np.uint8(two_textures(3))
    PIL.Image.fromarray(values).save(tmp_path / "a.png")
    np.save(tmp_path / "a.npy", values / 1000)
    labels = gpuseg.segment(tmp_path / "a.png")
    assert halves_found(labels)
    for path in (save(tif, np.uint16(values) * 16), tmp_path / "a.npy"):
        assert gpuseg.metrics.score(gpuseg.segment(path), labels).accuracy > 0.98


def test_classes_that_differ_only_in_band_seven(tif):
    values = np.random.default_rng(0).normal(2000, 50, (128, 128, 8))
    values[:, 64:, 6] += 400
    assert halves_found(gpuseg.segment(save(tif, np.uint16(values))))


@pytest.mark.parametrize("log", [False, True])
def test_radar_outliers_make_no_class(tif, log):
    values = np.random.default_rng(0).gamma(4, 0.01, (128, 128)).astype(np.float32)
    values[:, 64:] *= 6
    values[10::40, 20::30] = 1e4
    assert halves_found(gpuseg.segment(gpuseg.open(save(tif, values), log=log)))


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (40, 40)])
def test_tiny_and_constant_files_have_one_class(tif, shape):
    assert (gpuseg.segment(save(tif, np.full(shape, 7, np.uint8))) == 1).all()
