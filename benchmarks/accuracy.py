"""Score gpuseg's methods and their peers on labelled images.

    python -m benchmarks.accuracy [DATA] [--sets NAME ...] [--only NAME ...] [--seeds N]

DATA is laid out as labelled.py says. Generated sets are scored with or without it.
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import labelled, machine, markdown
from benchmarks.segmenters import OURS, PEERS
from gpuseg.metrics import score

SEGMENTERS = OURS | PEERS
# Each seed sees the image another way round. A view undoes itself.
VIEWS = (np.asarray, np.fliplr, lambda image: image.swapaxes(0, 1))
HEADER = ("set", "segmenter", "accuracy", "CS", "ARI", "dK", "absolute dK", "s/image")


class Result(NamedTuple):
    """Means over a set's images and the seeds. The first three are in percent."""

    set: str
    segmenter: str
    accuracy: float
    cs: float
    ari: float
    surplus: float  # dK: classes found less classes present
    miscount: float  # the same without its sign
    seconds: float
    seeds: int
    spread: float  # the standard deviation of the set's accuracy from seed to seed

    def __str__(self) -> str:
        accuracy = f"{self.accuracy:.1f}" + f" ± {self.spread:.1f}" * (self.seeds > 1)
        others = f"{self.cs:.1f} {self.ari:.1f} {self.surplus:+.1f} {self.miscount:.1f}".split()
        return markdown.row([self.set, self.segmenter, accuracy, *others, f"{self.seconds:.3f}"])


def evaluate(
    data: Path | None, sets: Iterable[str], names: Iterable[str], seeds: int, images: int | None
) -> Iterator[Result]:
    """Score each named segmenter on the first `images` of each set, and print as it goes."""
    print(markdown.table(HEADER))
    for set_name in sets:
        cases = list(islice(labelled.cases(data, set_name), images))
        for name in names:
            runs = [[_measures(name, case, seed) for case in cases] for seed in range(seeds)]
            by_seed = np.mean(runs, 1)
            spread = float(by_seed[:, 0].std(ddof=1)) if seeds > 1 else 0.0
            result = Result(set_name, name, *by_seed.mean(0).tolist(), seeds, spread)
            print(result, flush=True)
            yield result


def _measures(name: str, case: labelled.Case, seed: int) -> tuple[float, ...]:
    view, n_classes = VIEWS[seed % len(VIEWS)], case.n_classes
    image, start = np.ascontiguousarray(view(case.image)), time.perf_counter()
    labels = view(SEGMENTERS[name](image, n_classes, seed))
    seconds = time.perf_counter() - start
    scores = score(labels, case.truth, labelled.UNLABELLED, unlabelled=None)
    surplus = scores.n_found - scores.n_true
    return 100 * scores.accuracy, 100 * scores.cs, 100 * scores.ari, surplus, abs(surplus), seconds


def add_options(parser: argparse.ArgumentParser) -> None:
    """The options that this command shares with the report."""
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="score only these sets")
    parser.add_argument(
        "--seeds", type=positive, default=3, help="average over so many seeds and views"
    )
    parser.add_argument("--images", type=positive, help="score only the first few of each set")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)


def chosen_sets(parser: argparse.ArgumentParser, args: argparse.Namespace) -> list[str]:
    """The sets that were asked for. A wrong folder or name ends the command."""
    try:
        known = labelled.set_names(args.data)
    except ValueError as error:
        parser.error(str(error))
    if unknown := set(args.sets or ()) - set(known):
        parser.error(f"there is no set {min(unknown)}: choose from {', '.join(known)}")
    return args.sets or known


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, help="a folder of labelled sets")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=SEGMENTERS,
        default=SEGMENTERS,
        metavar="NAME",
        help=f"score only these of: {'; '.join(SEGMENTERS)}",
    )
    add_options(parser)
    args = parser.parse_args()
    list(evaluate(args.data, chosen_sets(parser, args), args.only, args.seeds, args.images))


if __name__ == "__main__":
    machine.unpin_blas()
    main()
