"""Print Tables 1 to 5 of Li 2010 beside gpuseg's results, as Markdown.

python -m benchmarks.li_tables [--runs N]
"""

import argparse
from dataclasses import replace

import numpy as np

import gpuseg
from gpuseg import Crf, backends, metrics, scenes
from gpuseg.base.arrays import Array
from gpuseg.base.windows import Window
from gpuseg.methods.base import Tile
from gpuseg.methods.crf import pyramid
from gpuseg.methods.crf.levels import label_top
from gpuseg.methods.crf.sample import SiteSample

SIZE, EDGES = 256, (96, 160)  # on the block grid of both tables
GAIN = 4  # feature units to a grey level
CONSTANTS = (10, 50, 100, 200, 300, 400, 500, 600)
# By site size, then for each C: sweeps, % over-segmented, % with the outer stripes apart.
PAPER = {
    32: [(5.9, 1, 1), *((n, 0, 0) for n in (6.2, 7.2, 9.4, 12.7, 19.28, 28.4, 38.8))],
    16: [(8.2, 2, 1), *((n, 0, 0) for n in (10.1, 10.7, 12.1, 18.2, 27.0, 41.1, 51.4))],
}
PAPER_PREVIOUS = {
    32: (
        (6.9, 10.6, 23.8, 32.3, 46.1, 72.1, 131.3, 218.2),
        (100, 100, 91, 22, 3, 2, 0, 0),
        (100, 100, 100, 99, 96, 86, 55, 51),
    ),
    16: (
        (13.6, 23.3, 54.5, 98.6, 166.9, 190.7, 249.5, 282.6),
        (100, 100, 100, 100, 91, 34, 11, 0),
        (100,) * 8,
    ),
}
# Tables 3 to 5, levels 3 to 6: % error, then iterations per pixel.
PAPER_MOSAICS = (
    ((3.145, 1.836, 1.176, 0.587), (0.012, 0.027, 0.250, 0.375)),
    ((2.780, 1.663, 1.160, 0.812), (0.014, 0.027, 0.250, 0.375)),
    ((6.137, 3.772, 2.264, 1.245), (0.011, 0.023, 0.250, 0.375)),
)
MOSAICS = ((3, 9), (3, 4, 9), (3, 4, 6, 9))  # textures of gpuseg.scenes; the paper's are not public
MOSAIC_RUNS = 10
LITERAL = Crf.paper(levels=1, max_sweeps=300, settled=0)
MERGING = replace(LITERAL, temperature=0, merge=True)


def failures(labels: Array) -> tuple[bool, bool, bool]:
    """Whether a stripe is split, the outer ones differ, and the middle one is lost."""
    stripes = np.split(labels, np.array(EDGES) * len(labels) // SIZE, axis=1)
    left, middle, right = (np.bincount(stripe.ravel()).argmax() for stripe in stripes)
    return any(np.ptp(stripe) for stripe in stripes), left != right, middle in (left, right)


def literal_run(settings: Crf, site: int, constant: float, seed: int) -> tuple[float, ...]:
    """One run with the paper's mean and variance, and with C in grey levels."""
    backend = backends.get("numpy")
    levels = GAIN * scenes.stripes(EDGES, SIZE, seed)[0][None].astype(np.int16)
    grids = pyramid.allocate((SIZE, SIZE), 2, site, backend)
    pyramid.fill(grids, Tile(levels, None), Window(0, 0, SIZE, SIZE), backend)
    top = grids[-1]
    top.features[1] = np.square(top.features[1]) // GAIN
    sample = SiteSample.draw(top.valid, np.random.default_rng(seed), backend)
    [threshold] = label_top(
        top, sample, replace(settings, max_sweeps=1), seed
    ).relaxation.pool.threshold
    level = label_top(top, sample, replace(settings, temperature=GAIN * constant / threshold), seed)
    return len(level.relaxation.history()), *failures(level.labels)


def merging_run(site: int, seed: int) -> tuple[float, ...]:
    """One greedy run with mean and deviation, and with labels merged after two sweeps."""
    image = scenes.stripes(EDGES, SIZE, seed)[0]
    [level] = gpuseg.diagnose(image, method=MERGING, scale=site, rng=seed).levels
    return level.sweeps, *failures(level.labels)


def summary(runs: list[tuple[float, ...]]) -> str:
    sweeps, *rates = np.mean(runs, 0)
    return " / ".join([f"{sweeps:.1f}", *(f"{100 * rate:.0f}" for rate in rates)])


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title: str, *cells: object) -> None:
    print(f"\n{title}\n")
    print_row(*cells)
    print_row(*["---"] * len(cells))


def stripe_table(site: int, runs: int) -> None:
    print_header(
        f"{(SIZE // site) ** 2} blocks, {runs} runs: sweeps / % with a stripe split / % with the "
        "outer stripes apart / % with the middle one lost",
        *("C", "paper", "literal", "paper's previous", "local only"),
    )
    previous = zip(*PAPER_PREVIOUS[site], strict=True)
    for constant, *published in zip(CONSTANTS, PAPER[site], previous, strict=True):
        cells = []
        for figures, voters in zip(published, (2, 0), strict=True):
            settings = replace(LITERAL, random_voters=voters)
            cells.append(" / ".join(map(str, figures)))
            cells.append(summary([literal_run(settings, site, constant, s) for s in range(runs)]))
        print_row(constant, *cells)
    print(f"\nMerging, 100 runs: {summary([merging_run(site, seed) for seed in range(100)])}")


def mosaic_run(textures: tuple[int, ...], settings: Crf, seed: int) -> Array:
    """The % error and the iterations per pixel (2, levels) of one run."""
    image, truth = scenes.mosaic((SIZE, SIZE), textures, colour=False, rng=seed)
    rows = []
    for level in gpuseg.diagnose(image, method=settings, scale=32, rng=seed).levels:
        labels = level.labels.repeat(level.site, 0).repeat(level.site, 1)
        rows.append(
            (100 - 100 * metrics.score(labels, truth).accuracy, level.sweeps / level.site**2)
        )
    return np.transpose(rows)


def mosaic_table() -> None:
    print_header(
        f"Mosaics, median of {MOSAIC_RUNS} runs: % error / iterations per pixel",
        *(
            "image",
            "settings",
            *(f"level {level}, sites of {SIZE >> level}" for level in range(3, 7)),
        ),
    )
    variants = {
        "literal": Crf.paper(levels=4),
        "local only": Crf.paper(levels=4, random_voters=0),
        "default": Crf(levels=4),
    }
    for number, (textures, published) in enumerate(zip(MOSAICS, PAPER_MOSAICS, strict=True), 1):
        rows = {(f"paper's {'I' * number}", "paper"): published}
        for name, settings in variants.items():
            runs = [mosaic_run(textures, settings, seed) for seed in range(MOSAIC_RUNS)]
            rows[f"{len(textures)} textures", name] = np.median(runs, 0)
        for names, row in rows.items():
            print_row(*names, *(f"{error:.1f} / {cost:.3f}" for error, cost in np.transpose(row)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Print Tables 1 to 5 of Li 2010 beside gpuseg's.")
    parser.add_argument("--runs", type=int, default=100, help="of each annealed setting")
    runs = parser.parse_args().runs
    for site in PAPER:
        stripe_table(site, runs)
    mosaic_table()


if __name__ == "__main__":
    main()
