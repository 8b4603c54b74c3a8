"""The recipes on real scenes as they are delivered. These tests skip without the sample data."""

import numpy as np
import pyogrio.raw
import pytest
from label_files import read_labels, read_table

import gpuseg
from gpuseg.cli import main

# Places in the Sentinel-2 scene, model-labelled from a picture of it.
VILLAGE, FOREST = np.s_[195:220, 85:105], np.s_[135:160, 12:35]
FIELD, CREEK = np.s_[245:265, 190:215], np.s_[448:456, 290:305]
# And in the slide of skin.
DERMIS, EPIDERMIS = np.s_[2350:2600, 1000:1130], np.s_[1850:1950, 1270:1400]
LOOSE_KERATIN, DENSE_KERATIN = np.s_[1350:1650, 1330:1480], np.s_[960:1060, 1480:1560]


def run(*words):
    assert main([*map(str, words), "-q"]) == 0


def test_sentinel_2_gives_fields_that_explain_ndvi(shared, tmp_path):
    files = sorted((shared / "scenes/sentinel2").glob("*.jp2"))
    out, fields = tmp_path / "out.tif", tmp_path / "fields.gpkg"
    run("segment", *files, "--stack", "-k", 8, "-o", out, "--min-size", 20, "--polygons", fields)
    red, nir = np.asarray(gpuseg.open(files, bands=["B04", "B08"]), float).transpose(2, 0, 1)
    labels = read_labels(out)
    ndvi, labels = ((nir - red) / (nir + red))[labels > 0], labels[labels > 0]
    means = np.bincount(labels, ndvi) / np.maximum(1, np.bincount(labels))
    assert 1 - np.var(ndvi - means[labels]) / np.var(ndvi) >= 0.85
    (areas,) = pyogrio.raw.read(fields, columns=["area_m2"])[3]
    assert np.count_nonzero((areas > 1e4) & (areas < 5e5)) > 200  # fields of 1 to 50 hectares


def test_raleigh_goes_from_training_polygons_to_named_areas(shared, tmp_path):
    folder, table = shared / "scenes/raleigh", tmp_path / "cover.csv"
    options = "--stack", "--bands", "1-5", "--hints", folder / "landsat96_polygons.shp"
    run("segment", folder, *options, "-o", tmp_path / "cover.tif", "--csv", table)
    rows = {row["name"]: row for row in read_table(table)}
    assert len(rows) == 7 and min(rows, key=lambda name: float(rows[name]["mean_50"])) == "water"
    labelled = np.count_nonzero(read_labels(tmp_path / "cover.tif"))
    assert sum(float(row["area_m2"]) for row in rows.values()) == pytest.approx(labelled * 28.5**2)


@pytest.mark.parametrize("wanted", [None, 12])
def test_sentinel_2_keeps_village_forest_field_and_creek_apart(shared, wanted):
    labels = gpuseg.segment(
        gpuseg.open(sorted((shared / "scenes/sentinel2").glob("*.jp2"))), wanted
    )
    spots = VILLAGE, FOREST, FIELD, CREEK
    found = [np.bincount(labels[spot].ravel()).argmax() for spot in spots]
    assert len(set(found)) == len(spots)
    assert np.mean(labels == found[0]) < 0.05


@pytest.mark.parametrize("skip_glass", [False, True])
def test_a_slide_of_skin_has_dermis_epidermis_and_keratin(shared, skip_glass):
    image = gpuseg.open(shared / "formats/wsi/CMU-1-Small-Region.svs", skip_glass=skip_glass)
    found = []
    for seed in range(4):
        labels = gpuseg.segment(image, rng=seed)
        spots = (labels[spot] for spot in (DERMIS, EPIDERMIS, LOOSE_KERATIN, DENSE_KERATIN))
        dermis, epidermis, *keratin = (
            np.bincount(x[x != labels[100, 100]]).argmax() for x in spots
        )
        assert dermis != epidermis
        found.append(bool(set(keratin) - {dermis, epidermis}))
    assert np.mean(found) >= 0.75


@pytest.mark.parametrize("seed", range(3))
def test_raleighs_town_is_not_lumped_with_its_forest(shared, seed):
    image = gpuseg.open(sorted((shared / "scenes/raleigh").glob("*.tif")))
    labels = gpuseg.segment(image, rng=seed)
    shares = np.sort(np.bincount(labels[labels > 0]) / np.count_nonzero(labels))
    assert shares[-1] < 0.85
    assert shares[-2] > 0.08
