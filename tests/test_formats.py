"""Public files of many kinds, against what other decoders found in them."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest

import gpuseg
from gpuseg.base.windows import Window, cover
from gpuseg.io.readers.raster import ReadOptions
from gpuseg.io.readers.slide import SlideRaster

FORMATS = Path(__file__).parents[2] / "shared" / "formats"
EXPECTED = json.loads((FORMATS / "expected.json").read_text()) if FORMATS.exists() else {}
pytestmark = pytest.mark.skipif(not EXPECTED, reason="needs the collection of public files")
AS_WE_READ = {
    "geo/RGB.byte.tif": {"invalid": 184_823},  # where all three colours are nodata
    "made/rgbn_tagged_alpha.tif": {"channels": 4, "invalid": 0},  # its alpha is near-infrared
}
SLIDE = FORMATS / "wsi/CMU-1-Small-Region.svs"


@pytest.mark.parametrize("name", EXPECTED)
def test_reads_as_expected(name):
    expected = EXPECTED[name] | AS_WE_READ.get(name, {})
    with warnings.catch_warnings(record=True, action="always") as caught:
        image = gpuseg.open(FORMATS / name, plane=0 if "planes" in expected else None)
    assert len(caught) == ("rgbn" in name)
    height, width, _ = image.shape
    assert image.shape == (expected["height"], expected["width"], expected["channels"])
    pixels = image.read(Window(0, 0, height, width))
    usable = pixels.usable()
    assert pixels.values.dtype == image.dtype
    assert np.count_nonzero(~usable) == expected["invalid"]
    assert str(image.path) in image.describe()
    if name in AS_WE_READ:  # the means are of the colours, where no band is 0
        usable, pixels = pixels.values.all(2), pixels._replace(values=pixels.values[..., :3])
    close = {"abs": 1} if expected.get("lossy") else {"rel": 1e-4}
    if "mean" in expected:
        assert pixels.values[usable].mean(0, float) == pytest.approx(expected["mean"], **close)
    if "top_left_mean" in expected:
        corner = np.s_[: height // 2, : width // 2]
        mean = pixels.values[corner][usable[corner]].mean(dtype=float)
        assert mean == pytest.approx(expected["top_left_mean"], **close)
    if "um_per_px" in expected:
        assert image.georeference.pixel_size == pytest.approx([expected["um_per_px"]] * 2)
    if "planes" in expected:
        assert (
            len(gpuseg.open(FORMATS / name, plane_axis=None if "ome" in name else 0).planes)
            == expected["planes"]
        )


def test_openslide_agrees_with_gdal():
    pytest.importorskip("openslide")
    slide, image = SlideRaster(SLIDE, ReadOptions()), gpuseg.open(SLIDE)
    window = Window(900, 700, 1500, 1400)
    assert (slide.shape, slide.georeference) == (image.shape, image.georeference)
    assert np.abs(np.int16(slide.read(window).values) - image.read(window).values).mean() < 0.5


def test_the_slides_label_and_macro_pictures_are_not_levels():
    with pytest.raises(ValueError, match="only level 0"):
        gpuseg.open(SLIDE, level=1)


def test_glass_is_skipped_and_tissue_is_whole():
    image = gpuseg.open(SLIDE, skip_glass=True)
    valid = np.empty(image.shape[:2], bool)
    for window in cover(image.shape[:2], 1000):
        valid[window.slices] = image.read(window).usable()
    assert not valid[2200:2600, :400].any()
    assert valid[900:1100, 1000:1200].all()


def test_an_undeclared_radar_border():
    image = gpuseg.open(FORMATS / "geo/s1_grd_gcps.tif", nodata=0, log=True)
    assert np.count_nonzero(gpuseg.segment(image) == 0) == 21506
    assert len(image.georeference.gcps) == 210
