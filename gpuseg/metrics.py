"""How well labels agree with a ground truth."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from skimage.metrics import variation_of_information

from gpuseg.base.arrays import Array
from gpuseg.base.sources import Source
from gpuseg.base.windows import Window, cover
from gpuseg.io.inputs import as_codes

OVERLAP = 0.75  # the Prague benchmark's threshold
TILE = 2048


@dataclass(frozen=True)
class Scores:
    """Shares run from 0 to 1 and are of the scored pixels.

    The last five shares are Hoover's region scores, with each class as one region, as in the
    Prague benchmark. One class can count towards `cs` and also `os` or `us`.
    """

    accuracy: float  # right under the best one-to-one match of classes
    ari: float  # adjusted Rand index: 1 for the same partition, about 0 for chance
    vi: float  # variation of information in bits: 0 for the same partition
    cs: float  # correct: in pairs of classes that overlap by 75% of both
    os: float  # over-segmented: in two or more found classes that make up a true one
    us: float  # under-segmented: in two or more true classes that make up a found one
    me: float  # missed: in true classes that take part in none of these three
    ne: float  # noise: in found classes that take part in none of them
    n_found: int
    n_true: int
    pixels: int  # scored
    skipped: int  # pixels that have a truth but no label, and so were not scored

    def __str__(self) -> str:
        rows = {
            "accuracy": f"{self.accuracy:.2%}",
            "adjusted Rand index": f"{self.ari:.4f}",
            "variation of information": f"{self.vi:.4f} bits",
            "correct (CS)": f"{self.cs:.2%}",
            "over-segmented (OS)": f"{self.os:.2%}",
            "under-segmented (US)": f"{self.us:.2%}",
            "missed (ME)": f"{self.me:.2%}",
            "noise (NE)": f"{self.ne:.2%}",
            "classes": f"{self.n_found} found, {self.n_true} true",
            "pixels": f"{self.pixels:,} scored, {self.skipped:,} skipped for want of a label",
        }
        return "\n".join(f"{name:26}{value}" for name, value in rows.items())


def score(
    labels: Any,
    truth: Any,
    ignore: int | Iterable[int] | None = None,
    *,
    unlabelled: int | None = 0,
) -> Scores:
    """Score labels against a ground truth, window by window.

    Parameters
    ----------
    labels, truth : array (H, W), path or opened file
        Whole numbers. Masked, nodata and NaN pixels are not scored.
    ignore : int or ints, optional
        The values in `truth` that mean "not known". Every other value is a class, 0 included.
    unlabelled : int or None
        The value in `labels` that means "no label". Those pixels are counted in `skipped`.
        Pass None for labels from a tool that numbers its classes from 0.
    """
    found, true = as_codes(labels), as_codes(truth)
    if found.shape != true.shape or found.shape[2] != 1:
        raise ValueError(
            "the labels and the truth must be 2-D and of one size, but have "
            f"(height, width, bands) {found.shape} and {true.shape}"
        )
    unknown = [] if ignore is None else list(ignore) if isinstance(ignore, Iterable) else [ignore]
    pairs: Counter[tuple[int, int]] = Counter()
    known_pixels = 0
    for window in cover(found.shape[:2], TILE):
        true_values, known = _read(true, window, unknown)
        found_values, labelled = _read(found, window, [] if unlabelled is None else [unlabelled])
        known_pixels += int(np.count_nonzero(known))
        both = known & labelled
        pairs.update(_count_pairs(true_values[both], found_values[both]))
    if not pairs:
        raise ValueError("no pixel has both a label and a truth")
    rows, columns = (np.unique(side, return_inverse=True)[1] for side in zip(*pairs, strict=True))
    table = sparse.coo_array((np.array(list(pairs.values()), float), (rows, columns)))
    total = pairs.total()
    return Scores(
        _best_match(table) / total,
        _adjusted_rand(table),
        _variation(table / total),
        **{name: pixels / total for name, pixels in _region_scores(table).items()},
        n_found=table.shape[1],
        n_true=table.shape[0],
        pixels=total,
        skipped=known_pixels - total,
    )


def _read(source: Source, window: Window, left_out: list[int]) -> tuple[Array, Array]:
    """Return a window's values, and which of them count."""
    pixels = source.read_many([window])[0]
    values, counts = pixels.values[:, :, 0], pixels.usable()
    for value in left_out:
        counts = counts & (values != value)
    if values.dtype.kind == "f" and (values[counts] % 1).any():
        raise ValueError("labels must be whole numbers, but these have fractions")
    return values, counts


def _count_pairs(true: Array, found: Array) -> dict[tuple[int, int], int]:
    """Count each pair of values. Labels come in long runs, so only the runs are sorted."""
    if not len(true):
        return {}
    starts = np.flatnonzero(np.r_[True, (true[1:] != true[:-1]) | (found[1:] != found[:-1])])
    true_ids, rows = np.unique(true[starts], return_inverse=True)
    found_ids, columns = np.unique(found[starts], return_inverse=True)
    table = sparse.coo_array((np.diff(starts, append=len(true)), (rows, columns))).tocsr().tocoo()
    pairs = zip(true_ids[table.row].tolist(), found_ids[table.col].tolist(), strict=True)
    return dict(zip(pairs, table.data.tolist(), strict=True))


def _best_match(table: sparse.coo_array) -> float:
    """The most pixels that a one-to-one match of classes gets right."""
    # The solver must match every row, so each gets a spare column, worth 1 less than any overlap.
    weights = (table if table.shape[0] <= table.shape[1] else table.T).tocsr(copy=True)
    weights.data += 1
    weights = sparse.hstack([weights, sparse.eye_array(weights.shape[0])], format="csr")
    weights.indices, weights.indptr = np.int32(weights.indices), np.int32(weights.indptr)
    rows, columns = min_weight_full_bipartite_matching(weights, maximize=True)
    return float(weights[rows, columns].sum() - len(rows))


def _adjusted_rand(table: sparse.coo_array) -> float:
    """In Python's integers, as these products pass 64 bits at about 55,000 pixels."""
    both, true, found, every = (
        sum(int(n) * (int(n) - 1) for n in counts)
        for counts in (table.data, table.sum(1), table.sum(0), [table.sum()])
    )
    room = (true + found) * every - 2 * true * found
    return 2 * (both * every - true * found) / room if room else 1.0


def _variation(shares: sparse.coo_array) -> float:
    unused = np.empty(0)  # scikit-image compares the images' shapes even when given a table
    return abs(float(variation_of_information(unused, unused, table=shares.tocsr()).sum()))


def _region_scores(table: sparse.coo_array) -> dict[str, float]:
    """The pixels in CS, OS, US, ME and NE."""
    overlap, rows, columns = table.data, table.row, table.col
    true, found = table.sum(1), table.sum(0)
    fills_true, fills_found = overlap >= OVERLAP * true[rows], overlap >= OVERLAP * found[columns]

    def make_up(parts: Array, wholes: Array, sizes: Array) -> Array:
        """Which overlaps are one of several `parts` that together fill their whole."""
        several = np.bincount(wholes, parts) > 1
        filled = np.bincount(wholes, overlap * parts) >= OVERLAP * sizes
        return parts & (several & filled)[wholes]

    correct = fills_true & fills_found
    over, under = make_up(fills_found, rows, true), make_up(fills_true, columns, found)
    explained = correct | over | under
    missed, noise = np.delete(true, rows[explained]), np.delete(found, columns[explained])
    groups = {"cs": overlap[correct], "os": overlap[over], "us": overlap[under]}
    groups |= {"me": missed, "ne": noise}
    return {name: float(pixels.sum()) for name, pixels in groups.items()}
