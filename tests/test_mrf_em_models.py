"""A fitted MRF-EM model gives the same labels on any tiling and backend, and after saving."""

import numpy as np
import pytest

import gpuseg
from gpuseg import MrfEm, scenes
from gpuseg.methods.base import Tile
from gpuseg.methods.mrf_em import MrfEmClassifier

# Weak priors and wrong class counts keep many sites in doubt, where any difference would show.
SETTINGS = {
    "default": MrfEm(),
    "paper": MrfEm.paper(30, 1 / 30, rounds=2, sweeps=2),
    "annealing": MrfEm(optimiser="annealing", temperature=5, first_weight=4, potts=2, rounds=1),
    "mpm": MrfEm(features="colour", optimiser="mpm", smoothing=0, context=0, potts=1, rounds=1),
}


def scene(shape, masked):
    image = scenes.mosaic(shape, 3, 6)[0]
    rng = np.random.default_rng(0)
    blobs = rng.random((shape[0] // 20 + 1, shape[1] // 20 + 1)).repeat(20, 0).repeat(20, 1) > 0.3
    return image, blobs[: shape[0], : shape[1]] & (rng.random(shape) > 0.05) if masked else None


def fit(image, name="default", **options):
    return gpuseg.fit(image, 5, method=SETTINGS[name], **{"backend": "numpy"} | options)


@pytest.mark.parametrize(("scale", "masked"), [(8, False), (8, True), (5, True), (2, False)])
@pytest.mark.parametrize("name", SETTINGS)
def test_any_tiling_gives_the_same_labels(name, scale, masked):
    image, mask = scene((45 * scale + 3, 50 * scale + 1), masked)
    model = fit(image, name, mask=mask, scale=scale)
    whole = model.predict(image, mask=mask, tile=4096, backend="numpy")
    assert len(np.unique(whole)) > 3
    for tile in (17 * scale, 27 * scale):
        tiled = model.predict(image, mask=mask, tile=tile, backend="numpy")
        np.testing.assert_array_equal(tiled, whole)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_mask_that_hides_nothing_changes_nothing(name):
    image = scene((96, 96), False)[0]
    classifier, backend = (
        fit(image, name, scale=8).labeller.classifier,
        gpuseg.backends.get("numpy"),
    )
    levels = 4 * image.transpose(2, 0, 1).astype(np.int16)
    tiles = Tile(levels, None), Tile(levels, np.ones((96, 96), bool))
    np.testing.assert_array_equal(*(classifier.label(tile, backend) for tile in tiles))


def test_classes_fitted_on_several_images_keep_their_labels():
    images = [scenes.texture(index, (200, 150)) for index in (1, 3, 4)]
    model = gpuseg.fit(images, 3, method="mrf-em")
    labels = [np.unique(model.predict(image)).tolist() for image in images]
    assert sorted(labels) == [[1], [2], [3]]


def test_the_seed_decides_the_random_optimisers():
    image = scene((96, 96), False)[0]
    first, again, other = (fit(image, "mpm", rng=seed).predict(image) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.unchecked
@pytest.mark.parametrize(
    ("name", "bands", "masked"),
    [("default", 1, False), ("default", 3, True), ("default", 7, False)]
    + [(name, 3, True) for name in ("paper", "annealing", "mpm")],
)
def test_the_backends_give_equal_labels(cuda, name, bands, masked):
    image, mask = scene((77, 93), masked)
    image = np.dstack([image, image[::-1], image[:, ::-1]])[..., :bands]
    options = {"method": SETTINGS[name], "mask": mask, "scale": 8}
    found, expected = (gpuseg.segment(image, 4, backend=b, **options) for b in ("cuda", "numpy"))
    assert len(np.unique(expected)) > 2
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9, 2)])
def test_the_backends_agree_on_tiny_images(cuda, shape):
    image = np.random.default_rng(0).random(shape)
    labels = (gpuseg.segment(image, 2, method="mrf-em", backend=b) for b in ("cuda", "numpy"))
    np.testing.assert_array_equal(*labels)


@pytest.mark.unchecked
def test_the_backends_give_equal_diagnostics(cuda):
    image, mask = scene((61, 70), True)
    found, expected = (
        gpuseg.diagnose(image, 3, method="mrf-em", mask=mask, backend=b) for b in ("cuda", "numpy")
    )
    np.testing.assert_equal(vars(found), vars(expected))


@pytest.fixture
def after_labelling(cuda, gpu):
    """The emulated GPU, with the counts of one masked tile."""
    image, mask = scene((64, 64), True)
    model = fit(image, scale=8, mask=mask, backend="cuda")
    tile = Tile(cuda.xp.zeros((3, 64, 64), np.int16), cuda.upload(mask))
    model.labeller.classifier.label(tile, cuda)
    gpu.launches.clear()
    gpu.syncs = 0
    model.labeller.classifier.label(tile, cuda)
    return gpu


@pytest.mark.unchecked
def test_labelling_never_waits_for_a_gpu(after_labelling):
    assert after_labelling.syncs == 0


@pytest.mark.unchecked
def test_labelling_gives_a_gpu_few_launches(after_labelling):
    assert len(after_labelling.launches) <= 30


@pytest.mark.unchecked
def test_the_fit_gives_a_gpu_few_launches_and_seldom_waits(cuda, gpu):
    image, mask = scene((64, 64), True)
    fit(image, scale=8, mask=mask, backend="cuda")
    assert len(gpu.launches) <= 100
    assert gpu.syncs <= 30


@pytest.mark.parametrize("name", SETTINGS)
def test_a_saved_model_gives_the_same_labels(name, tmp_path):
    image = scene((96, 96), False)[0]
    model = fit(image, name)
    model.save(tmp_path / "model.npz")
    loaded = gpuseg.Model.load(tmp_path / "model.npz")
    assert (loaded.method, loaded.n_classes, loaded.scale) == ("mrf-em", 5, model.scale)
    np.testing.assert_array_equal(loaded.predict(image), model.predict(image))


def text(content):
    return np.frombuffer(content, np.uint8)


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("settings", text(b"\xff{"), "settings"),
        ("settings", text(b"[1]"), "settings"),
        ("settings", text(b'{"colour": 1}'), "settings"),
        ("settings", text(b'{"sweeps": 100000}'), "sweeps"),
        ("settings", text(b'{"features": "colour"}'), "classes_whiten"),
        ("scale", np.array(0, np.int32), "scale"),
        ("n_classes", np.array(4, np.int32), "classes_whiten"),
        ("mixing", np.full((3, 3), 4000, np.int32), "mixing"),
        ("mixing", np.ones((0, 3), np.int32), "mixing"),
        ("mixing", np.ones((3, 4), np.int32), "mixing"),
        ("seed", np.array(0.5), "seed"),
    ],
)
def test_damaged_arrays_are_refused_by_name(name, value, named):
    arrays = fit(scene((32, 32), False)[0]).labeller.classifier.to_arrays()
    with pytest.raises(ValueError, match=named):
        MrfEmClassifier.from_arrays(arrays | {name: value}, 3)
