"""Move labels between classes, levels and pixels. Label 0 always marks an invalid site."""

import numpy as np

from gpuseg.backends.numpy.disparity import evaluate, gather
from gpuseg.base.arrays import Array
from gpuseg.base.operands.grids import Grid, Linear

BATCH = 1 << 13  # sites at a time, so that their scores stay in the cache
STRIP = 1 << 18  # pixels at a time, likewise
# The bilinear shares, in sixteenths, of a site's parent and of the parents across, down and
# diagonally on its side.
NEARNESS = np.array([9, 3, 3, 1])


def label_sums(features: Array, labels: Array) -> Array:
    """Total the features (d, h, w) of each int32 label in 1..h*w.

    Returns int64 (d + 1, h*w + 1), whose last row counts the sites and whose column 0 is zero.
    """
    flat, size = labels.ravel().astype(np.intp), labels.size + 1
    sums = [np.bincount(flat, plane.ravel(), size) for plane in features]
    totals = np.array([*sums, np.bincount(flat, minlength=size)], np.int64)
    totals[:, 0] = 0
    return totals


def reassign(features: Array, labels: Array, table: Array, scores: Linear, reach: int) -> Array:
    """Return `table[labels]` as uint8, and where that is 0 for a valid site, its best class.

    `labels` (h, w) is int32 or uint8 and `table` uint8, with 0 first. The best class is 1 + the
    index of the first of the greatest `scores` of the site's features, among the classes that
    `table` gives within `reach` rows and columns of the site, or among all if there are none.
    """
    result = table.take(labels)
    padded = np.pad(result, reach)
    steps = np.arange(2 * reach + 1)
    block = (steps[:, None] * padded.shape[1] + steps).reshape(-1, 1)
    orphans = np.flatnonzero((result == 0) & (labels != 0))
    for sites in np.split(orphans, range(BATCH, orphans.size, BATCH)):
        values = evaluate(scores, gather(features, sites))
        if reach:
            near = np.zeros((len(values) + 1, len(sites)), bool)
            corners = sites + sites // labels.shape[1] * 2 * reach
            near[padded.take(corners + block), np.arange(len(sites))] = True
            values[~near[1:] & near[1:].any(0)] = -np.inf
        result.put(sites, 1 + values.argmax(0))
    return result


def inherit(grid: Grid, parents: Array, scores: Linear | None, pull: int) -> Array:
    """Pass uint8 labels (h/2, w/2) down to the valid sites of `grid`.

    Without `scores`, a site takes its parent's label. With them (one for each label from 0), it
    chooses among the labels of the four parents nearest to it: the one with the greatest score
    plus `pull` times the NEARNESS of the parents that hold it, and the lowest on a tie.
    """
    labels = np.empty(grid.valid.shape, np.uint8)
    labels[::2] = labels[1::2] = (parents * np.uint16(0x0101)).view(np.uint8)
    if scores is not None:
        padded = np.pad(parents, 1, "edge")
        corner = padded[:-1, :-1]  # each 2 x 2 of parents surrounds four sites
        mixed = (corner != padded[:-1, 1:]) | (corner != padded[1:, :-1])
        mixed |= corner != padded[1:, 1:]
        junctions = np.flatnonzero(mixed)
        for batch in np.split(junctions, range(BATCH, junctions.size, BATCH)):
            _settle_junctions(grid, padded, batch, scores, pull, labels)
    labels *= grid.valid
    return labels


def _settle_junctions(
    grid: Grid, padded: Array, junctions: Array, scores: Linear, pull: int, labels: Array
) -> None:
    """Label the four sites round each of some points where four parents meet."""
    (height, width), pitch = labels.shape, padded.shape[1]
    rows, columns = np.divmod(junctions, pitch - 1)
    candidates = padded.take(junctions + rows + np.array([[0], [1], [pitch], [pitch + 1]]))
    candidates = candidates.astype(np.intp)
    same = (candidates[:, None] == candidates).astype(float)
    places = candidates * junctions.size + np.arange(junctions.size)
    absent = np.where(candidates == 0, -np.inf, 0)
    for child in range(4):
        y, x = 2 * rows - 1 + child // 2, 2 * columns - 1 + child % 2
        sites = y * width + x
        total = evaluate(scores, gather(grid.features, sites)).take(places) + absent
        total += (pull * NEARNESS[np.arange(4) ^ child].astype(float)) @ same
        chosen = np.where(total == total.max(0), candidates, 255).min(0)
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        labels.put(sites[inside], chosen[inside])


def present(labels: Array) -> Array:
    """Which values uint8 `labels` (h, w) hold, as int32 flags (256,)."""
    flat, flags = labels.ravel(), np.zeros(256, np.int32)
    flags[flat[0]] = flags[flat[1:][flat[1:] != flat[:-1]]] = 1
    return flags


def paint(labels: Array, site: int, table: Array, pixels: Array) -> None:
    """Multiply uint8 `pixels` (H, W), which are 0 or 1, by `table[label]` of their sites.

    `site` is a power of two, `labels` and `table` (256,) are uint8.
    """
    runs, step = table[:, None].repeat(site, 1), max(1, STRIP // (site * pixels.shape[1]))
    for top in range(0, len(labels), step):
        rows = runs.take(labels[top : top + step], axis=0).reshape(-1, labels.shape[1] * site)
        strip = pixels[top * site : (top + step) * site]
        strip *= rows.repeat(site, 0)[: len(strip), : strip.shape[1]]
