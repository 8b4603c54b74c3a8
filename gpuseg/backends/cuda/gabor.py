"""Launches `kernels/gabor.cu`."""

from collections.abc import Sequence

import numpy as np

from gpuseg.backends.cuda.launch import launch
from gpuseg.backends.cuda.resident import packed_once, resident
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gabor import MAGNITUDE_SHIFT, MAX_FILTERS, Filtering

BLOCK = (32, 8)
SIDE = 32  # of the square of responses that a block computes
MAX_JOBS = 4  # as in the kernel, like the next
JOBS = np.dtype([("at", np.int32, (MAX_JOBS, 6))])
ROOMS = (1, MAX_FILTERS)  # the filters that an instance has registers for
KERNELS = tuple(f"magnitudes<{room}>" for room in ROOMS)


def magnitudes(jobs: Sequence[Filtering]) -> None:
    for room in ROOMS:
        alike = [job for job in jobs if _room(job.filters) == room]
        for start in range(0, len(alike), MAX_JOBS):
            _launch(alike[start : start + MAX_JOBS], room)


def _launch(jobs: list[Filtering], room: int) -> None:
    sizes, arrays, blocks = np.zeros((), JOBS), list[Array | None](), 0
    for own, (plane, filters, stride, out) in zip(sizes["at"], jobs, strict=False):
        rows, columns = plane.shape[0] // stride, plane.shape[1] // stride
        own[:] = *plane.shape, stride, filters.shape[-1], len(filters), out.shape[1] < rows
        arrays += plane, _weights((filters,)), out
        blocks = max(blocks, -(-rows // SIDE) * -(-columns // SIDE))
    arrays += [None] * (3 * MAX_JOBS - len(arrays))
    launch("gabor", f"magnitudes<{room}>", (blocks, len(jobs)), BLOCK, sizes[()], *arrays)


def _room(filters: Array) -> int:
    return min(room for room in ROOMS if room >= len(filters))


@packed_once
def _weights(arrays: tuple[Array]) -> Array:
    count, _, size, _ = arrays[0].shape
    weights = np.zeros((size, size, 2, _room(arrays[0])), np.float32)
    weights[..., :count] = arrays[0].transpose(2, 3, 1, 0) / (1 << MAGNITUDE_SHIFT)
    return resident(weights)
