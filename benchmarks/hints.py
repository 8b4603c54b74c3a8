"""Accuracy and speed from a few strokes, beside a random forest on the same strokes.

python -m benchmarks.hints accuracy --data FOLDER [--forest] [--seed N] [SET ...]
python -m benchmarks.hints speed [--sides 1024 2048]
python -m benchmarks.hints confidence --data FOLDER [SET ...]
python -m benchmarks.hints tune --data FOLDER --seed 1000
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import ndimage
from skimage import color, feature
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier

import gpuseg
from benchmarks import errors, labelled, markdown
from gpuseg import scenes
from gpuseg.base.arrays import Array
from gpuseg.methods.hints import fit, levels, weights

STROKES, LENGTH, DEPTH = 3, 40, 4  # of a class; in pixels; and how far inside it they keep
MIN_SHARE = 0.005  # of an image, for a class to get strokes
TURNS = (0, 0.5, -0.5, 1, -1, 1.6, -1.6, 3.1)  # that a stroke tries in turn, to stay inside
FOREST_PLANES = 5
TUNED = {  # each of these is tried at half and at one and a half times its value
    fit: ("PRIOR_POWER", "NEARNESS", "SCANT", "AMPLE"),
    levels: ("COLOUR_LIMIT",),
    weights: ("PLAIN_ERROR",),
}

Segmenter = Callable[[Array, Array], Array]


def ours(image: Array, hints: Array) -> Array:
    return gpuseg.segment(image, hints=hints, backend="numpy")


def forest(image: Array, hints: Array) -> Array:
    """As ilastik and Trainable Weka do: 50 trees on filter responses at 1 to 16 pixels."""
    if image.dtype == np.uint8 and image.shape[2:] == (3,):
        planes = color.rgb2lab(image).astype(np.float32)
    else:
        bands = image.reshape(hints.size, -1).astype(np.float32)
        bands = bands.clip(*np.percentile(bands, (0.1, 99.9), axis=0))
        components = PCA(min(FOREST_PLANES, bands.shape[1]))
        planes = components.fit_transform(bands / (bands.std(0) + 1e-9)).reshape(*hints.shape, -1)
    responses = feature.multiscale_basic_features(planes, channel_axis=-1, sigma_min=1)
    responses, drawn = responses.reshape(hints.size, -1), np.flatnonzero(hints)
    trees = RandomForestClassifier(50, n_jobs=-1, random_state=0)
    return trees.fit(responses[drawn], hints.flat[drawn]).predict(responses).reshape(hints.shape)


def drawn_on(truth: Array, seed: int, count: int = STROKES) -> Array:
    """Hints, the class plus 1, along wandering strokes 3 pixels wide inside each class."""
    rng, hints = np.random.default_rng(seed), np.zeros(truth.shape, np.uint8)
    length = min(LENGTH, min(truth.shape) // 8)
    for value in np.setdiff1d(truth, labelled.UNLABELLED):
        inside = np.pad(truth == value, 1)
        if inside.sum() >= MIN_SHARE * truth.size:
            depth, line = ndimage.distance_transform_edt(inside), np.zeros_like(inside)
            room = depth >= min(DEPTH, np.median(depth[inside]))
            for start in rng.choice(np.argwhere(room), count):
                for pixel in _walk(room, start, length, rng):
                    line[pixel] = True
            hints[(ndimage.binary_dilation(line) & inside)[1:-1, 1:-1]] = value + 1
    return hints


def _walk(room: Array, place: Array, length: int, rng: np.random.Generator) -> Iterator[tuple]:
    heading = rng.uniform(0, 2 * np.pi)
    for _ in range(length):
        yield tuple(np.rint(place).astype(int))
        angles = heading + np.array(TURNS)
        steps = place + np.column_stack([np.sin(angles), np.cos(angles)])
        if len(free := np.flatnonzero(room[*np.rint(steps).astype(int).T])):
            place, heading = steps[free[0]], angles[free[0]] + rng.normal(0, 0.1)


def hinted_cases(
    data: Path | None, name: str, seed: int, count: int = STROKES
) -> list[tuple[Array, Array, Array]]:
    """Each image of a set that has two classes to hint, with its truth and its strokes."""
    numbered = enumerate(labelled.cases(data, name), seed)
    drawn = [(*case, drawn_on(case.truth, number, count)) for number, case in numbered]
    return [case for case in drawn if len(np.unique(case[2])) > 2]


def mean_iou(segment: Segmenter, cases: list[tuple[Array, Array, Array]]) -> float:
    """The intersection over union, off the strokes, in the mean of hinted classes and of images."""
    scores = []
    for image, truth, hints in cases:
        classes = np.unique(hints)[1:, None]
        scored = np.isin(truth, classes - 1) & (hints == 0)
        found, true = segment(image, hints)[scored] == classes, truth[scored] == classes - 1
        scores.append(np.mean((found & true).sum(1) / (found | true).sum(1).clip(1)))
    return 100 * float(np.mean(scores))


def accuracy(args: argparse.Namespace) -> None:
    segmenters, real = {"gpuseg": ours} | ({"forest": forest} if args.forest else {}), []
    print(markdown.table(["mean IoU", *segmenters]))
    for name in args.sets or labelled.set_names(args.data):
        cases = hinted_cases(args.data, name, args.seed, args.strokes)
        row = [mean_iou(segment, cases) for segment in segmenters.values()]
        real += [row] if name in labelled.REAL else []
        print(markdown.row([name, *map(markdown.figure, row)]), flush=True)
    if real:
        print(markdown.row(["real sets", *map(markdown.figure, np.mean(real, 0))]))


def tune(args: argparse.Namespace) -> None:
    sets = [
        hinted_cases(args.data, name, args.seed, args.strokes)
        for name in args.sets or labelled.REAL
    ]

    def score() -> str:
        return markdown.figure(np.mean([mean_iou(ours, cases) for cases in sets]), 4)

    print(markdown.table(["setting", "mean IoU"], [["as it is", score()]]))
    for module, names in TUNED.items():
        for name in names:
            for value in _varied(getattr(module, name)):
                with patch.object(module, name, value):
                    print(markdown.row([f"{name} = {value}", score()]), flush=True)


def _varied(setting: float | fit.Caution) -> list:
    if isinstance(setting, float):
        return [setting / 2, setting * 1.5]
    fields = setting._asdict().items()
    return [setting._replace(**{name: v}) for name, value in fields for v in _varied(float(value))]


def speed(args: argparse.Namespace) -> None:
    """The best of a few runs of the fit and the labelling together, on a mosaic of five classes."""
    print(markdown.table(["RGB, side", "clock", "gpuseg, s", "forest, s", "ratio"]))
    for side in args.sides:
        image, truth = scenes.mosaic((side, side), range(5), 10)
        hints, best = drawn_on(truth - 1, args.seed), []
        for segment, runs in ((ours, 7), (forest, 2)):
            best.append(np.min([_seconds(partial(segment, image, hints)) for _ in range(runs)], 0))
        for clock, own, peer in zip(("wall", "CPU"), *best, strict=True):
            print(markdown.row([side, clock, *map(markdown.figure, (own, peer, peer / own))]))


def _seconds(work: Callable[[], object]) -> Array:
    start = np.array([time.perf_counter(), time.process_time()])
    work()
    return np.array([time.perf_counter(), time.process_time()]) - start


def confidence(args: argparse.Namespace) -> None:
    """The share of the errors that lies in the least sure tenth of the pixels."""
    print(markdown.table(["set", "method", "errors, %", *errors.MEASURES]))
    for name in args.sets or ["prague"]:
        cases = hinted_cases(args.data, name, args.seed, args.strokes)
        for method in ("hybrid", "mrf-em", "hints"):
            doubts, wrong = zip(*(_doubted(method, *case) for case in cases), strict=True)
            shares = np.mean([one.mean() for one in wrong]), *errors.caught(doubts, wrong)
            print(markdown.row([name, method, *(f"{100 * one:.1f}" for one in shares)]))


def _doubted(method: str, image: Array, truth: Array, hints: Array) -> tuple[Array, Array]:
    """The doubt in each pixel that has a truth, and whether it is wrong."""
    count = len(np.unique(hints)) - 1
    options = {"hints": {"hints": hints}, "mrf-em": {"method": method, "n_classes": count}}
    model, known = gpuseg.fit(image, **options.get(method, {})), truth != labelled.UNLABELLED
    sure = model.confidence(image)[known]
    ties = np.random.default_rng(0).random(len(sure))  # fall at random
    return ties - sure, errors.wrong(model.predict(image)[known], truth[known])


def main(argv: list[str] | None = None) -> None:
    commands = {command.__name__: command for command in (accuracy, speed, confidence, tune)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("command", choices=commands)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--data", type=Path, help="a folder of labelled sets")
    parser.add_argument("--forest", action="store_true", help="score the forest too")
    parser.add_argument("--seed", type=int, default=0, help="of the first image's strokes")
    parser.add_argument("--strokes", type=int, default=STROKES, help="of each class")
    parser.add_argument("--sides", type=int, nargs="+", default=[1024, 2048])
    args = parser.parse_intermixed_args(argv)
    commands[args.command](args)


if __name__ == "__main__":
    main()
