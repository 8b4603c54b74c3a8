"""Launch kernels/mixture.cu. See `gpuseg.backends.numpy.mixture`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.gaussians import BLOCKS, SCANNED, THREADS
from gpuseg.backends.cuda.launch import launch
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.operands.mixture import SHORTLIST, Cells, Costing, Pairs, Totals

MAX_GROUPS, MEASURES = 255, len(Pairs._fields)  # as in the kernels
PLAN = np.dtype((np.void, 3 * MAX_GROUPS))
RENEWING = 256  # blocks at most, as each works out its class's model for itself
KERNELS = ("add_up", "shortlist", "compare", *(f"renew<{d}>" for d in (8, 16, 24, 32)))


def renew(
    cells: Cells, costing: Costing, totals: Totals, groups: Array, stale: Array, costs: Array
) -> tuple[Array, Array]:
    (d, height, width), count = cells.features.shape, len(groups)
    renewed, beliefs = (cupy.empty((count, height, width), np.int16) for _ in range(2))
    plan = np.zeros((MAX_GROUPS, 3), np.uint8)
    plan[:count, :2], plan[:count, 2] = groups, stale
    launch(
        "mixture",
        f"renew<{round_up(d, 8)}>",
        (min(-(-height * width // SCANNED), RENEWING // count), count),
        (THREADS,),
        *(cells.features, np.int32(d), np.int32(height * width), cells.noise),
        *(*map(np.float64, costing[:3]), costing.table, np.int32(len(costing.table) - 1)),
        *(totals.labels, totals.moments, np.frombuffer(plan, PLAN)[0], costs, renewed, beliefs),
    )
    return renewed, beliefs


def add_up(cells: Cells, labels: Array, groups: Array, earlier: Totals | None) -> Totals:
    d, count = len(cells.features), len(groups)
    moments = cupy.zeros((count, 2, d + 1, d + 1), np.int64)
    crossings = cupy.zeros((count, count, d + 2), np.int64)
    launch(
        "mixture",
        "add_up",
        (min(-(-labels.size // SCANNED), BLOCKS // count), count, 3),
        (THREADS,),
        *(cells.features, cells.blocks, cells.known, labels),
        *map(np.int32, (*cells.features.shape, cells.period)),
        *(moments, crossings),
    )
    return Totals(labels, moments, crossings)


def compare(cells: Cells, totals: Totals, shrink: float, weight: float) -> tuple[Array, Pairs]:
    d, count = len(cells.features), len(totals.moments)
    scratch = cupy.empty(d * d + count * (2 * d + count), np.float64)
    found = cupy.empty(MEASURES * SHORTLIST + count, np.float64)
    arguments = (
        *(totals.moments, totals.crossings, np.int32(count), np.int32(d), np.int32(cells.period)),
        *(cells.noise, np.float64(shrink), np.float64(weight), scratch, found),
    )
    launch("mixture", "shortlist", (1,), (THREADS,), *arguments)
    launch("mixture", "compare", (SHORTLIST,), (96,), *arguments)
    found = found.get()
    sizes = found[-count:]
    left = np.count_nonzero(sizes)
    return sizes, Pairs(*found[:-count].reshape(MEASURES, -1)[:, : left * (left - 1) // 2])
