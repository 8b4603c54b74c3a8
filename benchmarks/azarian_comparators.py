"""MRF-EM beside the three methods that Azarian 2013 compares it with, on the same mosaics.

    python -m benchmarks.azarian_comparators [--images N] [--backend cuda]

The comparators are our reading of that paper's section 4.1, built from `MrfEm`'s settings. They
are not their authors' programs, and say nothing of how well those do.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import gpuseg
from gpuseg import MrfEm, scenes
from gpuseg.base.arrays import Array
from gpuseg.metrics import score

SIDE = 256
FILTERS = [(angle, frequency) for angle in (0, 45, 90, 135) for frequency in (0.06, 0.12, 0.3)]
# What section 4.1 gives all three: EM from random parameters, with none of our departures. It does
# not name the features of the first two, so they get the paper's own observation, the intensity.
RANDOM_START = MrfEm(start="random", context=0, pooling=0, potts=0.5, rounds=10, sweeps=10)
SENGUR = replace(RANDOM_START, features="intensity")
DENG_CLAUSI = replace(SENGUR, optimiser="annealing", temperature=2)
COMPARATORS = {
    "Deng and Clausi, constant weight": DENG_CLAUSI,
    "Deng and Clausi, decaying weight": replace(DENG_CLAUSI, first_weight=10, data_weight=0.25),
    "Sengur": SENGUR,
    "Kato and Pong, ICM": RANDOM_START,
    "Kato and Pong, Gibbs sampler": replace(RANDOM_START, optimiser="annealing", temperature=2),
}
# Of several settings, each image counts with its best: the paper picks its filter by hand.
METHODS = {
    "`MrfEm()`": [MrfEm()],
    f"`MrfEm.paper`, best of {len(FILTERS)} filters": [MrfEm.paper(*pair) for pair in FILTERS],
    **{name: [settings] for name, settings in COMPARATORS.items()},
}


def mosaics(count: int, colour: bool) -> Iterator[tuple[Array, Array]]:
    """Mosaics of two and of three textures in turn."""
    rng = np.random.default_rng(2013)
    for index in range(count):
        textures = rng.choice(scenes.N_TEXTURES, 2 + index % 2, replace=False)
        yield scenes.mosaic((SIDE, SIDE), textures.tolist(), colour=colour, rng=index)


def measure(
    image: Array, truth: Array, settings: MrfEm, backend: str | None
) -> tuple[float, float]:
    """The percentage of wrong pixels, and the milliseconds taken."""
    start = time.perf_counter()
    labels = gpuseg.segment(image, int(truth.max()), method=settings, backend=backend)
    elapsed = time.perf_counter() - start
    return 100 * (1 - score(labels, truth).accuracy), 1000 * elapsed


def report(count: int, backend: str | None) -> None:
    """Print a Markdown table of mean errors and median times."""
    sets = [list(mosaics(count, colour)) for colour in (False, True)]
    print(
        f"{count} grey and {count} colour mosaics of {SIDE} x {SIDE}, with two or three textures."
    )
    print(
        "The comparators are our reading of Azarian 2013, section 4.1, not their authors' code.\n"
    )
    print("| method | error, grey | error, colour | ms a run |\n|---|---|---|---|")
    for name, choices in METHODS.items():
        results = np.array(
            [[min(measure(*pair, each, backend) for each in choices) for pair in s] for s in sets]
        )
        grey, colour = results[..., 0].mean(1)
        print(f"| {name} | {grey:.1f}% | {colour:.1f}% | {np.median(results[..., 1]):.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=20, help="grey mosaics, and colour ones")
    parser.add_argument("--backend", choices=("cuda", "numpy"))
    arguments = parser.parse_args()
    if arguments.images < 1:
        parser.error("--images must be 1 or more")
    report(arguments.images, arguments.backend)


if __name__ == "__main__":
    main()
