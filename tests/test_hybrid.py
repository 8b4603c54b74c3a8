"""What the default method makes of scenes whose classes are known."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data, draw, transform

import gpuseg
from gpuseg import scenes

SPLIT = pytest.mark.xfail(strict=True, reason="with no scale given, it is split in two or more")


def accuracy(labels, truth):
    return gpuseg.metrics.score(labels, truth).accuracy


def count(labels):
    return len(np.unique(labels[labels > 0]))


def noisy(image, sigma, seed=0):
    noise = np.random.default_rng(seed).normal(0, sigma, image.shape)
    return (image + noise).round().clip(0, 255).astype(np.uint8)


def shapes(side):
    """A background, a disc, a rectangle, a triangle and a bar, as classes 1 to 5."""
    truth, unit = np.ones((side, side), np.uint8), side / 100
    truth[draw.disk((27 * unit, 28 * unit), 17 * unit)] = 2
    truth[int(12 * unit) : int(43 * unit), int(55 * unit) : int(91 * unit)] = 3
    truth[draw.polygon(np.array([55, 88, 88]) * unit, np.array([28, 8, 48]) * unit)] = 4
    truth[int(35 * unit) : int(92 * unit), int(63 * unit) : int(80 * unit)] = 5
    return truth


COLOURS = np.array(
    [(0, 0, 0), (240, 240, 235), (200, 30, 30), (30, 160, 60), (30, 60, 200), (9, 9, 9)]
)


@pytest.mark.parametrize(("textures", "colour"), [(2, True), (3, False), (5, True), (7, True)])
def test_finds_the_classes_of_a_mosaic(textures, colour):
    image, truth = scenes.mosaic((512, 512), textures, colour=colour)
    labels = gpuseg.segment(image)
    assert count(labels) == textures
    assert accuracy(labels, truth) > 0.97


def test_disjoint_regions_of_a_large_scene_share_labels():
    image, truth = scenes.mosaic((4096, 4096), 8, 48)
    labels = gpuseg.segment(image)
    assert count(labels) == 8
    assert accuracy(labels, truth) > 0.985


def test_a_scene_with_more_classes_than_proposals_gets_them_all():
    truth = scenes.regions((1024, 1024), 27, 27)
    colours = 58 + 70 * np.argwhere(np.ones((3, 3, 3)))
    labels = gpuseg.segment(noisy(colours[truth - 1], 12))
    assert count(labels) == 27
    assert accuracy(labels, truth) > 0.99


@pytest.mark.parametrize("edges", [(96, 160), (85, 171), (61, 190)])
def test_the_three_stripes_are_two_classes(edges):
    image, truth = scenes.stripes(edges)
    labels = gpuseg.segment(image)
    assert count(labels) == 2
    assert accuracy(labels, truth) > 0.995


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 300), (24, 24), (128, 128, 3), (512, 512), (90, 700, 5)]
)
def test_noise_and_constant_images_are_one_class(shape):
    rng = np.random.default_rng(0)
    for image in (np.full(shape, 7), rng.random(shape), rng.normal(size=shape)):
        assert (gpuseg.segment(image) == 1).all()


@pytest.mark.parametrize("seed", range(12))
def test_chance_patches_in_noise_are_no_class(seed):
    rng = np.random.default_rng(seed)
    shape = (*rng.integers(200, 450, 2), rng.choice([3, 6]))
    assert (
        gpuseg.segment(rng.exponential(size=shape) if seed % 2 else rng.poisson(3, shape)) == 1
    ).all()


@pytest.mark.parametrize("picture", [data.grass, pytest.param(data.gravel, marks=SPLIT)])
def test_a_homogeneous_texture_is_one_class(picture):
    assert (gpuseg.segment(picture()) == 1).all()


@pytest.mark.parametrize("darkest", [1, 0.8])
def test_nine_in_ten_even_textures_are_one_class(darkest):
    pictures = [data.brick(), data.grass(), data.gravel()]
    pictures += [scenes.texture(k, (256, 256), colour=False) for k in range(scenes.N_TEXTURES)]
    lit = [picture * np.linspace(darkest, 1, len(picture)) for picture in pictures]
    counts = [gpuseg.fit(x, scale=8, rng=seed).n_classes for x in lit for seed in range(3)]
    assert np.mean(np.equal(counts, 1)) >= 0.9


@pytest.mark.parametrize("picture", [data.brick, data.grass, data.gravel])
@pytest.mark.parametrize("darkest", [1, 0.8])
def test_a_photograph_of_one_texture_is_one_class(picture, darkest):
    assert (gpuseg.segment(picture() * np.linspace(darkest, 1, 512), scale=8) == 1).all()


@pytest.mark.parametrize("side", [100, 256, 401, 512, 1500])
@pytest.mark.parametrize("colour", [True, False])
def test_flat_shapes_come_out_exact(side, colour):
    truth = shapes(side)
    image = (COLOURS if colour else np.array([0, 120, 20, 240, 70, 180]))[truth].astype(np.uint8)
    assert accuracy(gpuseg.segment(image), truth) == 1


@pytest.mark.parametrize(("factor", "order", "noise"), [(2, 0, 0), (2, 3, 2), (3, 1, 0), (4, 3, 3)])
def test_an_enlarged_mosaic_gets_larger_cells(factor, order, noise):
    image, truth = scenes.mosaic((384, 384), [0, 1, 2, 5], colour=False)
    larger = noisy(transform.rescale(image, factor, order, preserve_range=True), noise)
    model = gpuseg.fit(larger)
    assert model.scale > 8
    larger_truth = truth.repeat(factor, 0).repeat(factor, 1)
    before = accuracy(gpuseg.segment(image), truth)
    assert accuracy(model.predict(larger), larger_truth) > before - 0.03


def test_small_images_get_finer_cells():
    halves = np.indices((20, 20))[1] // 10 + 1
    assert accuracy(gpuseg.segment(noisy(80 * halves, 5)), halves) == 1
    image, truth = scenes.mosaic((96, 96), [3, 6])
    model = gpuseg.fit(image)
    assert model.scale <= 4
    assert accuracy(model.predict(image), truth) > 0.97


@pytest.mark.xfail(strict=True, reason="it gets small cells, of 2")
def test_a_small_mosaic_gets_cells_of_four():
    assert gpuseg.fit(scenes.mosaic((96, 96), [3, 6])[0]).scale == 4


@pytest.mark.xfail(strict=True, reason="fewer are found unless `detail` and `scale` are set")
def test_more_proposals_find_more_classes_than_can_be_asked_for():
    colours = 38 + 45 * np.argwhere(np.ones((5, 4, 4)))
    image = noisy(colours.reshape(8, 10, 3).repeat(96, 0).repeat(96, 1), 6)
    assert gpuseg.fit(image, method=gpuseg.Hybrid(proposals=160)).n_classes > 64


@pytest.mark.parametrize(("asked", "given"), [(1, 1), (2, 2), (4, 4), (12, 16), (16, 16)])
def test_scale_is_rounded_to_a_power_of_two(asked, given):
    assert gpuseg.fit(scenes.mosaic((128, 128), 2)[0], scale=asked).scale == given


def test_depth_and_gain_do_not_matter():
    image = data.coffee()
    labels = gpuseg.segment(image)
    twelve_bits = (image * (4095 / 255)).round().astype(np.uint16)
    for other in (twelve_bits, (image / 400 + 0.02).astype(np.float32), image - 1000.0):
        np.testing.assert_array_equal(gpuseg.segment(other), labels)


@pytest.mark.parametrize("change", ["mean", "spread"])
@pytest.mark.parametrize("bands", [8, 20])
def test_classes_that_differ_only_in_band_seven(bands, change):
    truth = scenes.regions((300, 300), 2, 4)
    image = np.random.default_rng(0).normal(0, 100, (300, 300, bands))
    image[:, :, 6] += (truth == 2) * (200 if change == "mean" else 1.5 * image[:, :, 6])
    labels = gpuseg.segment((image + 3000).astype(np.uint16))
    assert count(labels) == 2
    assert accuracy(labels, truth) > 0.98


def test_speckle_with_huge_values_gets_no_outlier_class():
    truth, rng = scenes.regions((400, 400), 3, 6), np.random.default_rng(0)
    image = np.array([0, 0.02, 0.1, 0.4])[truth] * rng.gamma(2, 0.5, truth.shape)
    image.flat[rng.integers(image.size, size=40)] = 1e5
    labels = gpuseg.segment(image.astype(np.float32))
    assert count(labels) == 3
    assert accuracy(labels, truth) > 0.98


@pytest.mark.parametrize("hole", ["disc", "aligned", "scattered", "stripes"])
def test_a_hole_gets_no_ring_and_its_fill_is_irrelevant(hole):
    image, truth = scenes.mosaic((384, 384), [1, 3], colour=False)
    row, column = np.indices(truth.shape)
    valid = {
        "disc": np.hypot(row - 180, column - 200) > 75,
        "aligned": (row // 128 != 1) | (column // 128 != 1),
        "scattered": np.random.default_rng(0).random(truth.shape) > 0.2,
        "stripes": (row + column // 7) % 33 > 5,
    }[hole]
    labels = gpuseg.segment(np.where(valid, image, np.nan))
    np.testing.assert_array_equal(labels > 0, valid)
    assert count(labels) == 2
    assert accuracy(labels, truth) > 0.985
    for fill in (0, 1e30):
        np.testing.assert_array_equal(
            gpuseg.segment(np.where(valid, image, fill), mask=valid), labels
        )


@pytest.mark.parametrize(
    "colour",
    [True, pytest.param(False, marks=pytest.mark.xfail(strict=True, reason="about half are"))],
)
def test_a_class_covering_one_percent_is_found_four_times_in_five(colour):
    found = []
    for small in range(scenes.N_TEXTURES):
        for seed in range(2):
            others = [(small + step) % scenes.N_TEXTURES for step in (1, 3, 4)[: 2 + seed]]
            image, truth = scenes.mosaic((512, 512), others, colour=colour, rng=seed)
            patch = np.s_[101:153, 300:352]
            image[patch], truth[patch] = scenes.texture(small, (52, 52), colour), 9
            labels = gpuseg.segment(image, rng=seed)
            own = labels == labels[127, 326]
            found.append((own & (truth == 9)).sum() > 0.75 * (own | (truth == 9)).sum())
    assert np.mean(found) >= 0.8


@pytest.mark.parametrize("colour", [True, False])
@pytest.mark.parametrize(
    ("others", "small"),
    [
        pytest.param([1], 4, marks=pytest.mark.xfail(strict=True, reason="taken for a patchwork")),
        ([1, 2], 3),
        ([2, 3, 5], 9),
        ([3, 6], 8),
    ],
)
def test_a_class_covering_one_percent_is_found(others, small, colour):
    image, truth = scenes.mosaic((512, 512), others, colour=colour)
    patch = np.s_[101:153, 300:352]
    image[patch], truth[patch] = scenes.texture(small, (52, 52), colour), 9
    labels = gpuseg.segment(image)
    own = labels == labels[127, 326]
    assert (own & (truth == 9)).sum() > 0.75 * (own | (truth == 9)).sum()


@pytest.mark.parametrize("ground", ["noise", "textures"])
@pytest.mark.parametrize("thing", ["river", "discs"])
def test_a_thin_river_and_small_discs_survive(thing, ground):
    row, column = np.indices((512, 512))
    inside = np.abs(column - 250 - 60 * np.sin(row / 70)) <= 1.5
    if thing == "discs":
        inside = np.hypot((row + 9) % 171 - 85, (column + 20) % 131 - 65) < 6
    image, colour = noisy(np.full(inside.shape, 150), 12), 30
    if ground == "textures":
        image, colour = scenes.mosaic(inside.shape, [1, 3])[0], (20, 60, 200)
    image[inside] = noisy(np.broadcast_to(colour, image.shape), 4, 1)[inside]
    labels = gpuseg.segment(image)
    own = labels == np.bincount(labels[inside]).argmax()
    assert (own & inside).sum() > 0.9 * (own | inside).sum()
    assert count(labels) == (2 if ground == "noise" else 3)
    assert accuracy(gpuseg.segment(image, count(labels)), labels) > 0.999


@pytest.mark.parametrize(
    "textures",
    [
        pytest.param([1], marks=SPLIT),
        pytest.param([2], marks=SPLIT),
        [1, 2],
        [1, 2, 3, 4],
        [1, 3, 4, 6, 8],
    ],
)
def test_a_ramp_of_light_adds_no_class(textures):
    image = scenes.mosaic((512, 512), textures, colour=False)[0]
    assert count(gpuseg.segment(image * np.linspace(0.8, 1, 512))) == len(textures)


@pytest.mark.parametrize("wanted", [1, 2, 3, 6, 9, 30])
def test_n_classes_gives_that_many(wanted):
    image = scenes.mosaic((512, 512), 6)[0] if wanted < 30 else data.astronaut()
    model = gpuseg.fit(image, wanted)
    assert model.n_classes == count(model.predict(image)) == wanted


def test_one_model_gives_a_texture_the_same_label_in_every_image():
    pairs = [scenes.mosaic((300, 340), chosen) for chosen in ([1, 2], [2, 3], [3, 4, 1])]
    model = gpuseg.fit([image for image, _ in pairs])
    assert model.n_classes == 4
    found = [
        np.unique(ndimage.median_filter(model.predict(scenes.texture(k, (99, 99))), 9))
        for k in (1, 2, 3, 4)
    ]
    assert sorted(np.concatenate(found)) == [1, 2, 3, 4]


@pytest.mark.parametrize("scale", [1, 2, 4, 8, 16])
def test_any_tiling_gives_the_same_labels(scale):
    image = data.astronaut()[:451, 30:]
    image = np.vstack([image, image[::-1]]) if scale == 16 else image
    valid = (
        ndimage.gaussian_filter(np.random.default_rng(0).normal(size=image.shape[:2]), 6) > -0.04
    )
    model = gpuseg.fit(image, 12, scale=scale, mask=valid)
    labels = model.predict(image, mask=valid, tile=4096)
    for tile in (77, 256):
        np.testing.assert_array_equal(model.predict(image, mask=valid, tile=tile), labels)


def test_a_blank_ground_is_one_class_whatever_its_last_bit_does():
    image = np.hstack([scenes.mosaic((512, 256), [1, 2])[0], np.full((512, 384, 3), 243, np.uint8)])
    image[256:, 256:] -= np.random.default_rng(0).integers(2, size=(256, 384, 1), dtype=np.uint8)
    labels = gpuseg.segment(image)
    assert (count(labels), count(labels[:, 260:])) == (3, 1)


@pytest.mark.parametrize("scale", [None, 1, 8])
def test_detail_moves_the_class_count(scale):
    settings = map(gpuseg.Hybrid, (-0.5, 0, 0.5))
    counts = [gpuseg.fit(data.coffee(), method=one, scale=scale).n_classes for one in settings]
    assert counts[0] < counts[1] < counts[2]


def test_diagnostics_hold_the_merges():
    image, truth = scenes.mosaic((512, 512), 3)
    found = gpuseg.diagnose(image)
    counts = [count(labels) for labels in found.labels]
    assert counts == sorted(set(counts), reverse=True)
    assert (counts[-1], len(found.evidence)) == (1, len(counts) - 1)
    assert max(found.evidence[: found.cut]) < found.evidence[found.cut]
    centres = slice(found.scale // 2, None, found.scale)
    assert accuracy(found.labels[found.cut], truth[centres, centres]) > 0.9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"detail": np.nan}, "detail"),
        ({"proposals": 1}, "proposals"),
        ({"proposals": 2.5}, "proposals"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        gpuseg.Hybrid(**settings)


def test_too_coarse_a_scale_is_refused():
    with pytest.raises(ValueError, match="64 at most"):
        gpuseg.segment(np.zeros((9, 9)), scale=128)


@pytest.mark.unchecked
@pytest.mark.parametrize(
    ("shape", "bands", "masked", "scale"),
    [
        ((131, 203), 1, False, None),
        ((150, 97), 3, True, 8),
        ((90, 70), 7, True, 4),
        ((200, 260), 3, False, 16),
        ((77, 130), 1, False, 1),
        ((120, 91), 5, True, 1),
    ],
)
def test_cuda_gives_numpys_labels(cuda, shape, bands, masked, scale):
    image = scenes.mosaic(shape, [1, 3, 4])[0][:, :, np.arange(bands) % 3]
    image[20:23], mask = 0, np.hypot(*np.indices(shape) - 50) > 21 if masked else None
    image = noisy(image, 2)
    expected = gpuseg.segment(image, mask=mask, scale=scale, backend="numpy")
    assert count(expected) > 1
    found = gpuseg.segment(image, mask=mask, scale=scale, backend="cuda")
    np.testing.assert_array_equal(found, expected)


@pytest.mark.unchecked
def test_predict_makes_few_launches_and_syncs(cuda, gpu):
    image = scenes.mosaic((128, 128), 3)[0]
    model, resident = gpuseg.fit(image, 3, scale=8, backend="numpy"), cuda.upload(image)
    model.predict(resident, backend="cuda")
    gpu.reset()
    model.predict(resident, backend="cuda")
    assert len(gpu.launches) <= 36
    assert gpu.syncs <= 2


@pytest.mark.unchecked
def test_cuda_labels_more_classes_than_can_be_asked_for(cuda):
    colours = 38 + 45 * np.argwhere(np.ones((5, 4, 4)))
    image = noisy(colours.reshape(8, 10, 3).repeat(96, 0).repeat(96, 1), 6)
    model = gpuseg.fit(image, method=gpuseg.Hybrid(3, 160), scale=8, backend="numpy")
    part = image[::4, ::4]
    assert model.n_classes > 64
    np.testing.assert_array_equal(
        model.predict(part, backend="cuda"), model.predict(part, backend="numpy")
    )
