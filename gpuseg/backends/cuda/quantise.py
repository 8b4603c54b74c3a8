"""Launches `kernels/quantise.cu`."""

import cupy
import numpy as np

from gpuseg.backends.cuda import linear, pyramid
from gpuseg.backends.cuda.launch import MAX_GRID, Strided, launch, launch_over
from gpuseg.backends.cuda.resident import resident
from gpuseg.base.arrays import Array

BLOCK = (64, 4)
RUN = 8  # pixels that a thread of quantise_packed converts, and the side of a square of `mixed`
HALVINGS = 3  # of such a square
PACKED_TYPES = ("u8", "u16")
PACKED_BANDS = (1, 2, 3, 4, 8)  # grey, with alpha, RGB, RGBA or near infrared, and multispectral
C_TYPES = {
    "b1": "Flag",
    **{f"{kind}{size}": f"{kind}{8 * size}" for kind in "iu" for size in (1, 2, 4, 8)},
    **{"f2": "Half", "f4": "float", "f8": "double"},
}
KERNELS = (
    *(f"quantise<{value}, {real}>" for value in C_TYPES.values() for real in ("float", "double")),
    *(
        f"{kernel}<{value}, {bands}>"
        for kernel in ("quantise_packed", "mixed")
        for value in PACKED_TYPES
        for bands in PACKED_BANDS
    ),
)


def quantise(
    values: Array, valid: Array | None, low: Array, gain: Array, shape: tuple[int, int]
) -> tuple[Array, Array | None]:
    height, width, bands = values.shape
    value, real = C_TYPES[values.dtype.str[1:]], C_TYPES[low.dtype.str[1:]]
    strides = [np.int64(stride // values.itemsize) for stride in values.strides]
    levels = cupy.empty((bands, *shape), np.int16)
    # Learning that every pixel is valid, so as to return None, would make the host wait.
    padded_valid = None if valid is None and values.dtype.kind != "f" else cupy.empty(shape, bool)
    inputs = (
        None if valid is None else cupy.ascontiguousarray(valid),
        resident(np.array([low, gain])),
    )
    if _packed(values, low):
        kernel, run = f"quantise_packed<{value}, {bands}>", RUN
        strides, sizes = strides[:1], [height, width, *shape]
    else:
        kernel, run = f"quantise<{value}, {real}>", 1
        sizes = [height, width, bands, *shape]
    grid = (-(-shape[1] // (run * BLOCK[0])), min(-(-shape[0] // BLOCK[1]), MAX_GRID[1]))
    arguments = (Strided(values), *strides, *inputs, *map(np.int32, sizes), levels, padded_valid)
    launch("quantise", kernel, grid, BLOCK, *arguments)
    return levels, padded_valid


def mixed(
    values: Array, low: Array, gain: Array, shape: tuple[int, int], matrix: Array, halvings: int
) -> list[Array]:
    (height, width, bands), count = values.shape, len(matrix)
    if not _packed(values, low) or count != bands:
        levels, _ = quantise(values, None, low, gain, shape)
        return pyramid.halvings(linear.mix(levels, matrix), halvings)
    sizes = [
        cupy.empty((count, shape[0] >> n, shape[1] >> n), np.int16) for n in range(1 + halvings)
    ]
    rows, runs = shape[0] // RUN, shape[1] // RUN
    launch_over(
        rows * runs,
        "quantise",
        f"mixed<{C_TYPES[values.dtype.str[1:]]}, {bands}>",
        *(Strided(values), np.int64(values.strides[0] // values.itemsize)),
        np.void(low.tobytes() + gain.tobytes() + matrix.tobytes()),  # the kernel's `Mixing`
        *map(np.int32, (height, width, rows, runs)),
        *sizes,
        *[None] * (HALVINGS - halvings),
    )
    return sizes


def _packed(values: Array, low: Array) -> bool:
    """Whether there are kernels that load these pixels a run at a time."""
    bands, (_, pixel, band), size = values.shape[2], values.strides, values.itemsize
    interleaved = pixel == bands * size and (bands == 1 or band == size)
    known = C_TYPES[values.dtype.str[1:]] in PACKED_TYPES and bands in PACKED_BANDS
    return interleaved and known and low.dtype == np.float32
