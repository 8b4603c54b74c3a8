import importlib.util
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from skimage.metrics import variation_of_information
from sklearn.metrics import adjusted_rand_score

from gpuseg import metrics

SCORER = Path(__file__).parents[2] / "shared" / "score.py"


def noisy_pair(seed, shape=(90, 70)):
    rng = np.random.default_rng(seed)
    truth = rng.integers(rng.integers(1, 7), size=shape)
    labels = rng.integers(1, 7, size=7)[truth]
    wrong = rng.random(shape) < rng.random() / 2
    return np.where(wrong, rng.integers(1, 9, size=shape), labels), truth


def runs(*lengths):
    return np.repeat(np.arange(1, len(lengths) + 1), lengths)[None]


@pytest.mark.parametrize("seed", range(5))
def test_ari_and_vi_agree_with_the_libraries_across_windows(seed, monkeypatch):
    monkeypatch.setattr(metrics, "TILE", 32)
    labels, truth = noisy_pair(seed)
    scores = metrics.score(labels, truth)
    assert scores.ari == pytest.approx(adjusted_rand_score(truth.ravel(), labels.ravel()))
    assert scores.vi == pytest.approx(variation_of_information(truth, labels).sum())


@pytest.mark.skipif(not SCORER.exists(), reason="needs the reference scorer")
@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_the_reference_scorer(seed):
    spec = importlib.util.spec_from_file_location("scorer", SCORER)
    scorer = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(scorer)
    labels, truth = noisy_pair(seed)
    truth[:10] = 255
    s = metrics.score(labels, truth, ignore=255)
    ours = 100 * s.accuracy, 100 * s.cs, 100 * s.ari, s.n_found - s.n_true
    assert ours == pytest.approx(scorer.scores(labels, truth), abs=1e-9)


@pytest.mark.parametrize(
    ("labels", "truth", "expected"),
    [
        (runs(50, 50), runs(50, 50), (1, 1, 0, 0, 0, 0)),
        (runs(30, 30, 40), runs(60, 40), (0.7, 0.4, 0.6, 0, 0, 0)),
        (runs(60, 40), runs(30, 30, 40), (0.7, 0.4, 0, 0.6, 0, 0)),
        (runs(10, 20, 70), runs(20, 80), (0.8, 0.7, 0, 0, 0.2, 0.3)),
        (runs(75, 25), runs(100), (0.75, 0.75, 1, 0, 0, 0)),
    ],
)
def test_region_scores(labels, truth, expected):
    s = metrics.score(labels, truth)
    assert (s.accuracy, s.cs, s.os, s.us, s.me, s.ne) == pytest.approx(expected)


def test_label_zero_is_skipped_and_truth_zero_is_a_class():
    labels, truth = np.array([[0, 0, 1, 1, 2, 2]]), np.array([[5, 9, 0, 0, 7, 9]])
    scores = metrics.score(labels, truth, ignore=[9])
    assert (scores.accuracy, scores.n_true, scores.pixels, scores.skipped) == (1, 2, 3, 1)
    assert "1 skipped" in str(scores)
    assert metrics.score(labels, truth, ignore=9, unlabelled=None).n_found == 3


def test_masked_and_nan_truth_is_not_scored():
    truth = np.ma.masked_equal([[1.0, 2.0, np.nan, 4.0]], 4)
    assert metrics.score(runs(1, 3), truth).pixels == 2


def test_many_large_ids():
    truth = np.arange(70_000, dtype=np.uint64).reshape(700, 100) + 2**60
    scores = metrics.score(np.arange(70_000).reshape(700, 100) // 2 + 1, truth)
    assert (scores.accuracy, scores.us, scores.n_true) == (0.5, 1, 70_000)
    assert scores.vi == pytest.approx(1)


def test_counts_of_hundreds_of_gigapixels_do_not_overflow():
    table = sparse.coo_array(np.array([[3.0, 1.0], [1.0, 3.0]]) * 2**35)
    assert metrics._adjusted_rand(table) == pytest.approx(0.25)
    assert metrics._best_match(table) == 6 * 2**35


@pytest.mark.parametrize(
    ("labels", "truth", "message"),
    [
        (np.ones((4, 4)), np.ones((4, 5)), "of one size"),
        (np.ones((4, 4, 3)), np.ones((4, 4, 3)), "2-D"),
        (np.zeros((4, 4)), np.ones((4, 4)), "no pixel"),
        (np.full((4, 4), 0.5), np.ones((4, 4)), "whole numbers"),
    ],
)
def test_bad_input(labels, truth, message):
    with pytest.raises(ValueError, match=message):
        metrics.score(labels, truth)
