"""A Potts field over class costs: its energies, its checkerboard sweep and its pixel labels.

Throughout, `costs` is (K, h, w) int16 and `labels` (h, w) uint8 in 1..K, with 0 for a site that
takes no part.
"""

from collections.abc import Sequence

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.icm import Field
from gpuseg.base.operands.random import GUMBEL_BITS, GUMBEL_ONE, gumbel_table, random_bits

STRIP = 1 << 18  # energies or pixels worked on at a time, to bound the memory


def most_likely(costs: Array, weights: Array | None) -> Array:
    """Return the first label of least cost at each site, and 0 where `weights` (h, w) uint8 are."""
    labels = costs.argmin(0).astype(np.uint8) + 1
    return labels if weights is None else labels * (weights != 0)


def energies(costs: Array, labels: Array, field: Field) -> Array:
    """Return each site's energy (K, h, w) int32 with each label, given its neighbours' labels."""
    has = (np.pad(labels, 1) == np.arange(1, len(costs) + 1, dtype=np.uint8)[:, None, None]).view(
        np.uint8
    )
    above, below, left, right = _neighbours(has)
    result = np.multiply(costs, field.weight, dtype=np.int32)
    result -= np.multiply(above + below + left + right, field.potts, dtype=np.int32)
    return result


def sweeps(costs: Array, labels: Array, fields: Sequence[Field], origin: tuple[int, int]) -> Array:
    """Return the labels after a sweep in each field: even sites, then odd ones, take their best.

    With heat, each energy is first lowered by heat * Gumbel draw // GUMBEL_ONE, which samples the
    label from its Gibbs distribution. Ties go to the lowest label. `origin` is the first site's
    place in the image; colours and random numbers follow that place.
    """
    labels = labels.copy()
    for field in fields:
        _sweep(costs, labels, field, origin)
    return labels


def _sweep(costs: Array, labels: Array, field: Field, origin: tuple[int, int]) -> None:
    (count, height, width), flat = costs.shape, costs.reshape(len(costs), -1)
    padded = np.pad(labels, 1)
    odd = np.not_equal.outer((np.arange(height) + sum(origin)) % 2, np.arange(width) % 2)
    restless = _restless(costs, labels, field)
    for colour in (~odd, odd):
        above, below, left, right = (other != labels for other in _neighbours(padded))
        sites = np.flatnonzero((restless | above | below | left | right) & colour & (labels != 0))
        for start in range(0, len(sites), STRIP // count):
            part = sites[start : start + STRIP // count]
            rows, columns = np.divmod(part, width)
            energy = np.zeros((len(part), count + 1), np.int32)  # label 0 has a column too
            np.multiply(flat.take(part, 1).T, field.weight, out=energy[:, 1:], dtype=np.int32)
            firsts, places = np.arange(0, energy.size, count + 1), part + 2 * rows + width + 3
            for step in (-width - 2, width + 2, -1, 1):
                energy.reshape(-1)[firsts + padded.take(places + step)] -= field.potts
            if field.heat:
                energy[:, 1:] -= _noise(rows + origin[0], columns + origin[1], count, field)
            padded.put(places, energy[:, 1:].argmin(1) + 1)
        labels[:] = padded[1:-1, 1:-1]


def enlarge(energies: Array, labels: Array, site: int) -> Array:
    """Return the labels (h * site, w * site) of pixels, for a `site` of 2, 4, 8 ....

    Of the labels at the four site centres round it, a pixel takes the one whose `energies` there
    have the least bilinear mean. Sites with label 0 have no say, and the outermost sites repeat.
    Ties go to the lowest label.
    """
    (height, width), half = labels.shape, site // 2
    padded = np.pad(labels, 1, "edge")
    corners = np.stack([padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]])
    squares = corners[0].repeat(site, 1).repeat(site, 0)  # each lies between four site centres
    far = np.arange(1, 2 * site, 2)
    shares = np.kron(*[np.stack([far[::-1], far])] * 2).astype(float)  # (corner, pixel)
    mixed, step = np.flatnonzero((corners != corners[0]).any(0)), max(1, STRIP // site**2)
    for start in range(0, len(mixed), step):
        rows, columns = np.divmod(mixed[start : start + step], width + 1)
        around = corners[:, rows, columns].T
        places = (rows[:, None] - [1, 1, 0, 0]).clip(0, height - 1) * width
        places += (columns[:, None] - [1, 0, 1, 0]).clip(0, width - 1)
        best = np.inf
        for candidate in np.where(around, around, around.max(1, keepdims=True)).T[:, :, None]:
            energy = energies.take((candidate.astype(np.intp) - 1) * labels.size + places)
            best = np.minimum(best, (256.0 * energy * (around != 0)) @ shares + candidate)
        chosen = np.asarray(best, np.int64).astype(np.uint8).reshape(-1, site, site)
        squares.reshape(height + 1, site, width + 1, site)[rows, :, columns] = chosen
    return squares[half:-half, half:-half]


def _neighbours(padded: Array) -> tuple[Array, Array, Array, Array]:
    rows, columns = padded[..., 1:-1, :], padded[..., 1:-1]
    return columns[..., :-2, :], columns[..., 2:, :], rows[..., :-2], rows[..., 2:]


def _restless(costs: Array, labels: Array, field: Field) -> Array | bool:
    """The sites that may change although all four neighbours share their label."""
    if field.heat:
        return True
    places = (labels.astype(np.intp) - 1) * labels.size
    own = costs.take(places + np.arange(labels.size).reshape(labels.shape))
    return np.multiply(own - costs.min(0), field.weight, dtype=np.int32) >= 4 * field.potts


def _noise(rows: Array, columns: Array, count: int, field: Field) -> Array:
    keys = random_bits(random_bits(field.key, rows), columns)
    bits = random_bits(keys[:, None], np.arange(count))
    return (field.heat * gumbel_table() // GUMBEL_ONE).take(bits >> (32 - GUMBEL_BITS))
