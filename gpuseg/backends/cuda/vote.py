"""Launches `kernels/vote.cu`."""

import cupy
import numpy as np

from gpuseg.backends.cuda.launch import launch
from gpuseg.backends.cuda.resident import resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.pool import MAX_RANDOM_VOTERS, Pool, Sweep
from gpuseg.base.operands.random import gumbel_table

TILE = (32, 128)  # sites that a block sweeps
THREADS = 256
LABEL_TYPES = {1: "u8", 4: "i32"}  # by size
CAPACITIES = (2, MAX_RANDOM_VOTERS)  # the usual pool takes far fewer registers than the largest
KERNELS = tuple(f"half_sweep<{name}, {n}>" for name in LABEL_TYPES.values() for n in CAPACITIES)


def sweep(pool: Pool, labels: Array, step: Sweep, changes: Array) -> None:
    capacity = min(n for n in CAPACITIES if n >= pool.random_voters)
    kernel = f"half_sweep<{LABEL_TYPES[labels.itemsize]}, {capacity}>"
    blocks = -(-labels.shape[0] // TILE[0]) * -(-labels.shape[1] // TILE[1])
    arguments = (
        *map(np.int32, labels.shape),
        *(pool.features, np.int32(len(pool.features))),
        *(pool.threshold, np.int32(pool.random_voters), pool.farthest),
        *(pool.parent or (None, None)),
        *map(np.int32, (pool.unused_from, pool.abstain, step.number)),
        np.uint32(step.key),
        *map(np.int32, (step.heat, step.boundary_only, step.settled)),
        *(resident(gumbel_table()) if step.heat else None, changes),
    )
    between = cupy.empty_like(labels)
    for colour, buffers in enumerate([(labels, between), (between, labels)]):
        launch("vote", kernel, (blocks,), (THREADS,), *buffers, np.int32(colour), *arguments)
