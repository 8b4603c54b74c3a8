"""The texture energies of square cells, and their projection onto a few axes."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import MAX_FEATURE
from gpuseg.base.operands.texture import (
    BLACK,
    GREY,
    HUE_GAIN,
    LOG_GAIN,
    NOISE_FLOOR,
    RESPONSES,
    SATURATION_GAIN,
    STEPS,
    Projection,
    feature_count,
    logarithm,
)

STRIP = 1 << 17  # pixels filtered at a time: few enough for the cache, and not many calls
CELLS = 1 << 12  # projected at a time


def cells(octaves: Sequence[Array], means: Array, projection: Projection | None) -> Array:
    """Return the features (d, h, w) int16 of cells, put through `project` if there is a projection.

    `octaves` are the planes for the last of STEPS, and give their `energies` in turn. The cells'
    `means` (P, h, w) give the brightness, its logarithm, the hues, and their ratios to it. The
    logarithm and the ratios are the colour as it would be under any lighting.
    """
    count, each = len(means), RESPONSES + len(means) - 1
    features = np.empty((feature_count(count, len(octaves)), *means.shape[1:]), np.int16)
    for index, (planes, step) in enumerate(zip(octaves, STEPS[-len(octaves) :], strict=True)):
        energies(planes, step, features[index * each : (index + 1) * each])
    tones, flat = features[-2 * count :].reshape(2 * count, -1), means.reshape(count, -1)
    for start in range(0, flat.shape[1], STRIP // count):
        out, some = (array[:, start : start + STRIP // count] for array in (tones, flat))
        lit, hues = (some[0] + BLACK).astype(np.float32), some[1:] - GREY
        out[0], out[1], out[2 : count + 1] = some[0], LOG_GAIN * logarithm(lit), HUE_GAIN * hues
        # A ratio that is not whole is further from one than float32's error, up to MAX_FEATURE.
        ratios = np.floor(hues * np.float32(SATURATION_GAIN) / lit)
        out[count + 1 :] = ratios.clip(-MAX_FEATURE, MAX_FEATURE, out=ratios)
    return features if projection is None else project(features, projection)


def energies(planes: Array, step: int, out: Array) -> None:
    """Write the log energies of each cell of `step` (2, 4 or 8) pixels a side.

    `planes` is (P, h, w) int16 in 0..1023, and repeats its edge pixels outwards. `out` is
    (RESPONSES + P - 1, h / step, w / step) int16 and gets `log_energy` of each sum of `responses`.
    """
    count, height, width = planes.shape
    pitch = width + 8  # room for the edge pixels, in whole cells
    tall = min(height, max(1, STRIP // pitch // step) * step)
    padded = np.zeros((count, tall + 3, pitch), np.int16)
    scratch = np.empty((len(out) + 2, tall * pitch), np.int16)
    for top in range(0, height, tall):
        rows = min(tall, height - top)
        padded[:, 0, 1 : width + 1] = planes[:, max(top - 1, 0)]
        padded[:, 1 : rows + 1, 1 : width + 1] = planes[:, top : top + rows]
        padded[:, rows + 1, 1 : width + 1] = planes[:, min(top + rows, height - 1)]
        padded[:, :, 0], padded[:, :, width + 1] = padded[:, :, 1], padded[:, :, width]
        at = partial(_shifted, padded.reshape(count, -1), pitch, rows * pitch)
        maps = responses(at, scratch[:, : rows * pitch])
        columns = row_sums(maps.reshape(len(maps), -1, step, pitch))
        sums = _run_sums(columns, step)[:, :, : width // step]
        out[:, top // step : (top + rows) // step] = log_energy(sums, step)


def project(features: Array, projection: Projection) -> Array:
    """Map features (d, h, w) int16 within +-MAX_FEATURE to (D, h, w) int16."""
    flat, affine = features.reshape(len(features), -1), projection.affine()
    result = np.empty((len(affine), flat.shape[1]), np.int16)
    x = np.ones((len(flat) + 1, min(CELLS, flat.shape[1])), np.float32)
    for start in range(0, flat.shape[1], CELLS):
        some = x[:, : flat.shape[1] - start]
        some[:-1] = flat[:, start : start + CELLS]
        y = affine @ some
        result[:, start : start + CELLS] = np.rint(y, out=y).clip(-MAX_FEATURE, MAX_FEATURE, out=y)
    return result.reshape(-1, *features.shape[1:])


def responses(at: Callable[[int, int], Array], scratch: Array) -> Array:
    """Filter some pixels; no response exceeds 2046.

    `at(y, x)` gives the planes (P, ...) of their neighbours so far down and across. `scratch`
    (RESPONSES + P + 1, ...) has two spare rows, and the rest are returned. For the first plane they
    are the sizes of the first (0..3) and second (4..7) differences along the rows, the columns and
    both diagonals, and of the difference of the last two (8), then how far the 4-neighbours rise
    above the pixel (9) and fall below it (10). For each other plane: the size of its gradient.
    """
    maps, (twice, spare) = scratch[:-2], scratch[-2:]
    centre = at(0, 0)[0]
    np.add(centre, centre, out=twice)
    for index, (y, x) in enumerate(((0, 1), (1, 0), (1, 1), (1, -1))):
        np.subtract(at(y, x)[0], at(-y, -x)[0], out=maps[index])
        np.add(at(y, x)[0], at(-y, -x)[0], out=maps[4 + index])
    np.subtract(maps[6], maps[7], out=maps[8])
    maps[4:8] -= twice
    np.abs(maps[:9], out=maps[:9])
    for extreme, row in ((np.maximum, maps[9]), (np.minimum, maps[10])):
        extreme(centre, at(0, 1)[0], out=row)
        for y, x in ((0, -1), (1, 0), (-1, 0)):
            extreme(row, at(y, x)[0], out=row)
    np.subtract(maps[9], centre, out=maps[9])
    np.subtract(centre, maps[10], out=maps[10])
    for plane, row in enumerate(maps[RESPONSES:], 1):
        np.abs(np.subtract(at(0, 1)[plane], at(0, -1)[plane], out=row), out=row)
        row += np.abs(np.subtract(at(1, 0)[plane], at(-1, 0)[plane], out=spare), out=spare)
    return maps


def log_energy(sums: Array, step: int) -> Array:
    """The `logarithm` of a cell's mean response plus NOISE_FLOOR, from its sum."""
    return logarithm(sums + NOISE_FLOOR * step * step, step * step)


def row_sums(rows: Array) -> Array:
    """Add up (..., step, n) int16 along its rows."""
    if rows.shape[-2] == 2:
        return rows[..., 0, :] + rows[..., 1, :]
    return rows.sum(-2, dtype=np.int16)


def _shifted(flat: Array, pitch: int, size: int, y: int, x: int) -> Array:
    start = (y + 1) * pitch + x + 1
    return flat[:, start : start + size]


def _run_sums(columns: Array, step: int) -> Array:
    """Add up each `step` neighbours of a row, as the top lane of a product with 1, 1, 1, 1."""
    if step == 2:
        return columns.view(np.uint32) * 0x10001 >> 16
    fours = columns.view(np.uint64) * 0x1000100010001 >> 48
    return fours if step == 4 else fours[..., ::2] + fours[..., 1::2]
