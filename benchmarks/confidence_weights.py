"""Fit the `ODDS` of the hybrid's and of mrf-em's confidence, and print them.

    python -m benchmarks.confidence_weights --data FOLDER [SET ...]

A logistic regression is moved towards the weights that put the most errors in the least sure tenth,
and is then scaled to log odds again. The table also scores each image by weights fitted without it.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import gpuseg
from benchmarks import errors, labelled, markdown
from gpuseg.base.arrays import Array
from gpuseg.methods import doubt

PIXELS, FOLDS = 10000, 5  # drawn from each image; and of the images
SOFTNESS = 0.25  # of the tenth's edge, in nats
STIFFNESS = 0.01  # holds the weights of standardised cues near the regression's
EVEN_RATE = 0.05  # images with more errors than this count about equally in the regression
EMPHASIS = (1, 2, 1)  # of `errors.MEASURES`


def examples(method: str, cases: list[labelled.Case]) -> Iterator[tuple[Array, Array]]:
    """Some pixels' cues (n, cues) and errors (n,), for each image that gets texture classes."""
    for case in cases:
        count = case.n_classes if method == "mrf-em" else None
        model = gpuseg.fit(case.image, count, method=method, backend="numpy")
        with patch.object(doubt, "cues", wraps=doubt.cues) as spy:
            model.confidence(case.image, tile=max(case.truth.shape), backend="numpy")
        if spy.called:
            sites, labels, _, backend = arguments = spy.call_args.args
            known, labels = (
                case.truth != labelled.UNLABELLED,
                labels.clip(0, len(sites.beliefs) - 1),
            )
            drawn = np.random.default_rng(0).integers(known.sum(), size=PIXELS)
            places = tuple(np.argwhere(known)[drawn].T)
            by_cue = np.array(list(doubt.cues(*arguments)), np.int16).swapaxes(0, 1)
            cues = [doubt.at_pixels(cue, labels, backend)[places] for cue in by_cue]
            wrong = errors.wrong(model.predict(case.image)[known], case.truth[known])
            yield np.transpose(cues) / doubt.ONE, wrong[drawn]


def fit(cues: Array, wrong: Array) -> tuple[float, Array]:
    """The bias and the weights, from cues (images, n, cues) and errors (images, n)."""
    spread, counts = cues.std((0, 1)), wrong.sum(1, keepdims=True).clip(1)
    standard = cues / spread
    flat, start = standard.reshape(wrong.size, -1), _regression(standard, wrong)[1]
    each = wrong * (EMPHASIS[0] / counts / len(counts) + EMPHASIS[1] / counts.sum())

    def loss(weights: Array) -> tuple[float, Array]:
        doubts, moved = standard @ weights, weights - start
        value, gradient = STIFFNESS * moved @ moved, 2 * STIFFNESS * moved
        for axis, worth in ((1, each), (None, wrong * EMPHASIS[2] / counts.sum())):
            edge = np.quantile(doubts, 1 - errors.DOUBTED, axis, keepdims=True)
            inside = expit((doubts - edge) / SOFTNESS)
            slope = inside * (1 - inside) / SOFTNESS
            displaced = np.average(worth, axis, slope, keepdims=True)  # as the tenth stays a tenth
            value -= (worth * inside).sum()
            gradient -= (slope * (worth - displaced)).ravel() @ flat
        return value, gradient

    weights = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 40}).x / spread
    bias, gain = _regression((cues @ weights)[..., None], wrong)
    return bias, gain * weights


def _regression(cues: Array, wrong: Array) -> tuple[float, Array]:
    worth = np.repeat(1 / (wrong.mean(1) + EVEN_RATE), wrong.shape[1])
    found = LogisticRegression(solver="newton-cholesky").fit(
        cues.reshape(wrong.size, -1), wrong.ravel(), worth / worth.mean()
    )
    return found.intercept_[0], found.coef_[0]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", default=["prague"])
    parser.add_argument("--data", type=Path, help="a folder of labelled sets")
    args = parser.parse_args(argv)
    cases = [case for name in args.sets for case in labelled.cases(args.data, name)]
    for method in ("hybrid", "mrf-em"):
        cues, wrong = map(np.array, zip(*examples(method, cases), strict=True))
        left_out = np.empty(wrong.shape)
        for fold in np.arange(len(wrong)) % FOLDS == np.arange(FOLDS)[:, None]:
            bias, weights = fit(cues[~fold], wrong[~fold])
            left_out[fold] = bias + cues[fold] @ weights
        bias, weights = fit(cues, wrong)
        print(f"ODDS = doubt.Odds({bias:.1f}, doubt.Cues{(*weights.round(1).tolist(),)})")
        scored = {"fitted": cues @ weights, "left out": left_out}
        rows = [
            [name, *(f"{100 * share:.1f}" for share in errors.caught(doubts, wrong))]
            for name, doubts in scored.items()
        ]
        print(markdown.table([method, *errors.MEASURES], rows), end="\n\n")


if __name__ == "__main__":
    main()
