"""The crf through the public functions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import gpuseg
from benchmarks import li_tables
from gpuseg import Crf, backends, scenes


def crf(image, method="crf", backend="numpy", **options):
    return gpuseg.segment(image, method=method, backend=backend, **options)


def accuracy(labels, truth):
    table = np.zeros((256, 256))
    np.add.at(table, (labels, truth), 1)
    return table[linear_sum_assignment(-table)].sum() / labels.size


def quarters(shape, bands, seed=0):
    """Noise round a different random colour in each quarter."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(shape)
    truth = 2 * (rows > 0.45 * shape[0]) + (columns > 0.55 * shape[1])
    colours = rng.permuted(np.tile([40, 90, 140, 190], (bands, 1)), axis=1).T
    return rng.normal(colours[truth], 10).clip(0, 255).astype(np.uint8), truth


def holes(shape):
    rows, columns = np.indices(shape)
    outside = np.hypot(rows - 0.3 * shape[0], columns - 0.25 * shape[1]) > 0.15 * min(shape)
    return outside & (rows + columns < 0.9 * sum(shape)) & ((rows * 7 + columns * 3) % 41 > 0)


def test_three_stripes_over_100_seeds():
    errors = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        left = rng.integers(56, 145)
        right = left + 56 if seed % 2 else rng.integers(left + 56, 201)
        image, truth = scenes.stripes((left, right) if seed % 10 else (96, 160), rng=seed)
        labels = crf(image, rng=seed)
        assert labels.max() == 2
        assert labels[128, 0] == labels[128, -1]
        errors.append(np.mean((labels == labels[128, 0]) != (truth == 1)))
    assert np.mean(errors) < 0.006


@pytest.mark.parametrize(("site", "papers_best"), [(32, 6.2), (16, 10.1)])
def test_merging_needs_fewer_sweeps_than_the_paper(site, papers_best):
    sweeps, *failures = np.mean([li_tables.merging_run(site, seed) for seed in range(100)], 0)
    assert sweeps < papers_best
    assert not any(failures)


def test_the_tables_are_printed(capsys, monkeypatch):
    monkeypatch.setattr(li_tables, "MOSAIC_RUNS", 1)
    li_tables.stripe_table(32, 1)
    li_tables.mosaic_table()
    rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    assert rows[3].startswith("| 50 | 6.2 / 0 / 0 | ")
    assert len(rows) == (2 + 8) + (2 + 3 * 4)


def test_recurring_textures_in_a_large_image():
    image, truth = scenes.mosaic((1536, 2048), 5, 30)
    labels = crf(image)
    assert accuracy(labels, truth) > 0.9
    assert labels.max() <= 7


def test_flat_colours_that_are_close_stay_apart():
    truth = scenes.regions((256, 256), 4, 4)
    colours = np.uint8([[0, 0, 0], [0, 0, 0], [255, 255, 255], [200, 30, 30], [200, 50, 30]])
    labels = crf(colours[truth])
    assert labels.max() == 4
    assert accuracy(labels, truth) > 0.97


@pytest.mark.parametrize("method", [Crf(), Crf.paper()])
@pytest.mark.parametrize(
    "shape", [(256, 256), (300, 500, 3), (40, 33), (64, 64, 100), (1, 900), (1100, 1100)]
)
def test_noise_and_constants_are_one_class(shape, method):
    noise = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    for image in (noise, np.full(shape, 7, np.uint8)):
        assert (crf(image, method) == 1).all()


@pytest.mark.parametrize("method", [Crf(), Crf.paper(unused_label=True)])
@pytest.mark.parametrize("scale", [None, 1, 5, 256])
@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (2, 3), (37, 51)])
def test_any_size(shape, scale, method):
    labels = crf(quarters(shape, 2)[0], method, scale=scale)
    assert (labels.shape, labels.dtype) == (shape, np.uint8)
    assert np.unique(labels).tolist() == list(range(1, int(labels.max()) + 1))


@pytest.mark.parametrize("bands", [1, 3, 7, 40])
def test_any_number_of_bands(bands):
    image, truth = quarters((150, 131), bands)
    labels = crf(image)
    assert labels.max() == 4
    assert accuracy(labels, truth) > 0.97


def test_one_row_is_split_where_it_steps():
    row = np.random.default_rng(0).normal(np.repeat([0, 10], 500), 1)[None]
    assert accuracy(crf(row), np.repeat([[0, 1]], 500, axis=1)) > 0.99


def test_a_hole_gets_no_ring_whatever_fills_it():
    (image, truth), mask = quarters((256, 300), 3), holes((256, 300))
    labels = crf(image, mask=mask)
    np.testing.assert_array_equal(labels > 0, mask)
    assert labels.max() == 4
    assert accuracy(labels[mask], truth[mask]) > 0.98
    np.testing.assert_array_equal(crf(image * mask[:, :, None], mask=mask), labels)
    np.testing.assert_array_equal(crf(np.where(mask[:, :, None], image, np.nan)), labels)


def test_noise_of_random_shapes_is_one_class():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        shape = (*(2 ** rng.uniform(0, 8, 2)).astype(int), rng.choice([1, 3, 7]))
        assert crf(rng.gamma(1 + seed % 5, size=shape), rng=seed).max() == 1


def test_masked_noise_is_one_class():
    image, mask = np.random.default_rng(0).normal(size=(512, 512, 3)), holes((512, 512))
    mask[300:400, 200:400] &= np.random.default_rng(1).random((100, 200)) < 0.7
    np.testing.assert_array_equal(crf(image, mask=mask), mask)


@pytest.mark.parametrize("share", [0.00002, 0.001, 0.05])
def test_a_mask_of_specks(share):
    mask = np.random.default_rng(0).random((256, 256)) < share
    mask[100, 100] = True
    np.testing.assert_array_equal(crf(scenes.stripes()[0], mask=mask) > 0, mask)


@pytest.mark.parametrize("tile", [1, 40, 128])
def test_tiles_do_not_change_the_labels(tile):
    image, mask = scenes.mosaic((203, 177), 3)[0], holes((203, 177))
    for options in ({}, {"mask": mask}):
        np.testing.assert_array_equal(crf(image, tile=tile, **options), crf(image, **options))


def test_at_most_255_classes():
    colours = np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8)
    image = colours.repeat(8, 0).repeat(8, 1)
    labels = crf(image, Crf.paper(threshold=0.05, levels=1, random_voters=0), scale=2)
    assert np.unique(labels).tolist() == list(range(1, 256))


def test_means_alone_do_not_see_grain():
    image = np.random.default_rng(0).normal(100, np.repeat([10, 14], 128), (256, 256))
    assert crf(image).max() == 2
    assert crf(image, Crf(features="mean")).max() == 1


def test_a_feature_image_stands_in_for_the_values():
    (features, truth), image = quarters((128, 128), 2), np.ones((128, 128, 3))
    image[:9, :9] = np.nan
    labels = crf(image, Crf(features=features))
    np.testing.assert_array_equal(labels == 0, np.isnan(image[:, :, 0]))
    assert accuracy(labels, truth) > 0.95
    with pytest.raises(ValueError, match="feature image has shape"):
        crf(image, Crf(features=features[1:]))


def test_only_distant_voters_join_the_outer_stripes():
    def joined(voters, seed):
        settings = Crf.paper(random_voters=voters, features="mean", temperature=0.5, levels=1)
        labels = crf(scenes.stripes(rng=seed)[0], settings, scale=32, rng=seed)
        return labels[128, 0] == labels[128, -1]

    assert sum(joined(2, seed) for seed in range(10)) >= 8
    assert sum(joined(0, seed) for seed in range(10)) <= 2


def test_an_unused_label_lets_a_small_region_emerge():
    image = scenes.stripes()[0]
    image[40:46, 40:46] = 255
    settings = Crf(schedule="paper", fine_sweeps=4)
    assert crf(image, settings).max() == 2
    assert crf(image, replace(settings, unused_label=True))[42, 42] > 2


def test_diagnostics_give_each_level():
    image = scenes.stripes((75, 150))[0]
    record = gpuseg.diagnose(image, method=Crf(levels=3), scale=30, backend="numpy")
    np.testing.assert_array_equal(record.labels, crf(image, Crf(levels=3), scale=32))
    assert [level.site for level in record.levels] == [32, 16, 8]
    assert [level.labels.shape for level in record.levels] == [(8, 8), (16, 16), (32, 32)]
    np.testing.assert_array_equal(record.levels[-1].labels, record.labels[::8, ::8])
    assert all(level.threshold > 0 for level in record.levels)
    assert record.levels[0].sweeps in (3, 4)
    assert [level.sweeps for level in record.levels[1:]] == [1, 1]


def test_one_texture_takes_no_sweep():
    assert gpuseg.diagnose(np.zeros((64, 64)), method="crf").levels[0].sweeps == 0


def test_the_papers_schedule_sweeps_the_finest_levels_at_least_three_times():
    record = gpuseg.diagnose(scenes.stripes()[0], method=Crf.paper(settled=1), backend="numpy")
    assert [level.sweeps for level in record.levels[:2]] == [1, 1]
    assert min(level.sweeps for level in record.levels[2:]) >= 3


@pytest.mark.parametrize(
    "change",
    [
        {"features": "variance"},
        {"features": None},
        {"schedule": "fast"},
        {"levels": 0},
        {"random_voters": 9},
        {"max_sweeps": None},
        {"fine_sweeps": 1.5},
        {"temperature": float("nan")},
        {"threshold": "1"},
        {"merge": "no"},
    ],
)
def test_bad_settings_are_named(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        Crf(**change)


@pytest.mark.parametrize(("side", "message"), [(20_000, "bytes a pixel"), (70_000, "takes up to")])
def test_what_will_not_fit_is_refused_before_it_is_read(monkeypatch, side, message):
    class Unreadable:
        shape, dtype = (side, side), np.uint8

        def __getitem__(self, index):
            raise AssertionError("the image was read")

    monkeypatch.setattr(type(backends.get("numpy")), "free_memory", lambda self: 1 << 30)
    with pytest.raises(ValueError, match=message):
        crf(Unreadable())


def test_a_satellite_scene_keeps_its_nodata(shared):
    labels = crf(shared / "formats/geo/RGB.byte.tif")
    assert np.count_nonzero(labels == 0) == 184_823
    shallows, deep_water, cloud = labels[480, 120], labels[300, 600], labels[100, 440]
    assert len({shallows, deep_water, cloud}) == 3


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("shape", "bands"), [((1, 1), 1), ((1, 75), 3), ((67, 45), 7), ((99, 131), 3), ((193, 70), 1)]
)
def test_cuda_labels_equal_numpys(cuda, shape, bands, masked):
    image, mask = quarters(shape, bands)[0], holes(shape) if masked and shape[1] > 1 else None
    expected = crf(image, mask=mask)
    np.testing.assert_array_equal(crf(image, mask=mask, backend="cuda", tile=64), expected)


@pytest.mark.parametrize(
    "method",
    [
        Crf.paper(max_sweeps=5, fine_sweeps=4, unused_label=True),
        Crf(features="mean", random_voters=5, temperature=0.3, merge=False),
    ],
)
def test_cuda_diagnostics_equal_numpys(cuda, method):
    image, mask = scenes.mosaic((71, 90), 3)[0], holes((71, 90))
    ours, theirs = (
        gpuseg.diagnose(image, method=method, mask=mask, backend=name) for name in ("cuda", "numpy")
    )
    np.testing.assert_equal(*([vars(level) for level in each.levels] for each in (ours, theirs)))
    np.testing.assert_array_equal(ours.labels, theirs.labels)


@pytest.mark.unchecked
def test_a_device_image_takes_few_launches_and_no_wait_per_sweep(cuda, gpu):
    image = scenes.mosaic((256, 256), 3)[0]
    labels = crf(cuda.upload(image), backend="cuda")
    launches, syncs = len(gpu.launches), gpu.syncs
    assert launches <= 45
    assert syncs <= 26
    np.testing.assert_array_equal(labels.get(), crf(image))
    gpu.reset()
    crf(cuda.upload(image), Crf(max_sweeps=12, fine_sweeps=3), backend="cuda")
    assert gpu.syncs == syncs
