"""Labels at twice the resolution, worked out only near boundaries.

Each site of the given labels is a parent of 2 x 2 finer sites. A parent with another label among
its 8 neighbours is contested: its children choose between its own label and that rival.
"""

from itertools import pairwise

import numpy as np

from gpuseg.backends.numpy import texture
from gpuseg.backends.numpy.gaussians import cost_of
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import affine_maps
from gpuseg.base.operands.refine import CERTAIN, Children, Stage, on_boundary

TAPS = (3, 3, 4, 3, 3)  # how much the finer sites round a child count, down and across
BATCH = 1 << 13  # parents worked on at a time, to stay in the cache
FILTERED = 1 << 17  # pixels filtered at a time, likewise
OWN = 4  # a parent's place among the nine round it


def describe(sites: Children, parents: Array) -> Array:
    """Return features (d, 4, n) int16, any energies and then the means, of parents' children.

    `parents` (n >= 1,) are flat int64 indices.
    """
    return _features(sites, *np.divmod(parents, sites.means.shape[2] // 2)).swapaxes(1, 2)


def split(labels: Array, sites: Children, stage: Stage, raised: int = 0) -> Array:
    """Return the children's labels (2h, 2w) uint8 from their parents' (h, w), plus `raised`.

    Beyond the edge, parents repeat the nearest one, children and all.
    """
    finer, width = _doubled(labels + np.uint8(raised) if raised else labels), labels.shape[1]
    parents = np.flatnonzero(on_boundary(labels))
    if not len(parents):
        return finer
    row = parents // width
    column, corners = parents - row * width, parents + 2 * row
    padded = np.pad(labels, 1, "edge")
    theirs = _around(padded, corners)
    own, rival = theirs[OWN], _rivals(theirs)
    gain, maps = np.empty((len(parents), 4), np.int16), affine_maps(stage.classes)
    step = max(4 * BATCH, len(maps) * BATCH // 8)
    for part in (slice(start, start + step) for start in range(0, len(parents), step)):
        features = _features(sites, row[part], column[part])
        gain[part] = _gains(features, own[part], rival[part], maps, stage)

    # A neighbour adds `resting` times CERTAIN to the field, and `slope` times its own belief.
    _place(padded, corners, rival)
    resting = _sides(theirs, own, rival)
    slope = _sides(_around(padded, corners), own, rival) - resting
    beliefs = np.zeros(padded.shape, np.uint32)  # a byte for each child
    updated = np.empty(len(parents), np.uint32)
    for sweep in range(stage.sweeps):
        if sweep:
            _place(beliefs, corners, updated)
        for start in range(0, len(parents), BATCH):
            part = slice(start, start + BATCH)
            field = resting[:, part].T.astype(np.float32) @ _RESTING_WINDOW
            if sweep:
                field += _pull(_around(beliefs, corners[part]), slope[:, part])
            belief = (field.astype(np.int32) * stage.weight >> 16) + gain[part]
            updated[part] = belief.clip(0, CERTAIN, out=belief).astype(np.uint8).view("u4")[:, 0]

    won = (updated.view(np.uint8) > 128).view(np.uint32)  # a byte of 0 or 1 for each child
    own, rival = own + np.uint8(raised), rival + np.uint8(raised)
    children = (own * np.uint32(0x01010101) ^ won * (own ^ rival)).view(np.uint16)
    pairs, upper = finer.view(np.uint16).ravel(), parents + row * width
    pairs[upper], pairs[width:][upper] = children[::2], children[1::2]
    return finer


def _doubled(labels: Array) -> Array:
    """Give each parent's label (h, w) uint8 to its four children."""
    pairs = labels.astype(np.uint16)
    pairs *= 0x101
    return pairs.repeat(2, 0).view(np.uint8)


def _around(padded: Array, corners: Array) -> Array:
    """The 3 x 3 values (9, n) from some flat places of a grid."""
    found, flat = np.empty((9, len(corners)), padded.dtype), padded.ravel()
    for place, values in enumerate(found):
        flat[place // 3 * padded.shape[1] + place % 3 :].take(corners, out=values, mode="wrap")
    return found


def _place(padded: Array, corners: Array, values: Array) -> None:
    """Write the middles of some 3 x 3 squares, and repeat the grid's edge into its padding."""
    padded.ravel()[padded.shape[1] + 1 :][corners] = values
    padded[0], padded[-1] = padded[1], padded[-2]
    padded[:, 0], padded[:, -1] = padded[:, 1], padded[:, -2]


def _rivals(theirs: Array) -> Array:
    """The commonest other label among nine (9, n); ties go to the lowest."""
    steps = theirs - theirs[OWN]  # these wrap round, so that only the own label gives 0
    furthest = steps.max(0)
    steps -= 1
    rivals, several = theirs[OWN] + furthest, np.flatnonzero(steps.min(0) != furthest - 1)
    for start in range(0, len(several), BATCH):
        some = theirs.take(several[start : start + BATCH], 1)
        votes = (some[:, None] == some).view(np.uint8).sum(0, dtype=np.uint8)
        votes *= (some != some[OWN]).view(np.uint8)
        rivals[several[start : start + BATCH]] = ~((votes.astype(np.uint16) << 8) | ~some).max(0)
    return rivals


def _sides(labels: Array, own: Array, rival: Array) -> Array:
    return (labels == rival).view(np.int8) - (labels == own).view(np.int8)


def _features(sites: Children, row: Array, column: Array) -> Array:
    """`describe` as (d, n, 4), so that a parent's four values move as one 64-bit word."""
    count, _, width = sites.means.shape
    energies = 0 if sites.planes is None else texture.RESPONSES
    features = np.empty((energies + count, len(row), 4), np.int16)
    upper = row * width + column
    pairs = np.ascontiguousarray(sites.means).view(np.uint32).reshape(count, -1)
    for plane, out in zip(pairs, features[energies:].view(np.uint32), strict=True):
        out[:, 0], out[:, 1] = plane.take(upper), plane[width // 2 :].take(upper)
    if sites.planes is not None:
        batch = FILTERED // (2 * sites.step) ** 2
        for start in range(0, len(row), batch):
            part = slice(start, start + batch)
            found = _energies(sites.planes[0], sites.step, row[part], column[part])
            for child in range(4):
                features[:energies, part, child] = found[:, child]
    return features


def _energies(plane: Array, step: int, row: Array, column: Array) -> Array:
    """The log energies (RESPONSES, 4, n) of some parents' children."""
    side, count = 2 * step, len(row)
    patches = _patches(plane, side * row - 1, side * column - 1, side + 2)[None]
    maps = texture.responses(
        lambda y, x: patches[:, 1 + y : 1 + y + side, 1 + x : 1 + x + side],
        np.empty((texture.RESPONSES + 2, side, side, count), np.int16),
    )
    columns = texture.row_sums(maps.reshape(-1, step, side * count))
    sums = texture.row_sums(columns.reshape(-1, step, count))
    return texture.log_energy(sums, step).reshape(-1, 4, count)


def _patches(plane: Array, top: Array, left: Array, side: int) -> Array:
    """Squares (side, side, n) of a plane whose edge pixels repeat outwards."""
    (height, width), steps = plane.shape, np.arange(side)[:, None]
    patches, corners = np.empty((side, side, len(top)), np.int16), top * width + left
    places = corners + steps
    for line in patches:
        plane.take(places, out=line, mode="clip")
        places += width
    edge = np.flatnonzero((top < 0) | (left < 0) | (top > height - side) | (left > width - side))
    rows, columns = (top[edge] + steps).clip(0, height - 1), (left[edge] + steps).clip(0, width - 1)
    patches[:, :, edge] = plane.take(rows[:, None] * width + columns)
    return patches


def _gains(features: Array, own: Array, rival: Array, maps: Array, stage: Stage) -> Array:
    """128 plus the children's own cost less their rival's, within the limit: (n, 4) int16."""
    classes, words = stage.classes, features.view(np.uint64)[:, :, 0]
    costs = np.empty((2, len(own)), np.uint64)
    buffer = np.empty(4 * BATCH * (len(words) + 1), np.float32)
    for side, wanted in zip(costs, (own, rival), strict=True):
        order = np.argsort(wanted, kind="stable")
        bounds = np.searchsorted(wanted.take(order), np.arange(len(maps), dtype=np.uint8)).tolist()
        for k, (first, last) in enumerate(pairwise([*bounds, len(order)])):
            for start in range(first, last, BATCH):
                members = order[start : min(start + BATCH, last)]
                x = buffer[: 4 * len(members) * (len(words) + 1)].reshape(len(words) + 1, -1)
                x[:-1], x[-1] = words.take(members, 1, mode="wrap").view(np.int16), 1
                found = cost_of(maps[k] @ x, classes.table) + classes.offset[k]
                side[members] = found.view(np.uint64)
    ours, theirs = costs.view(np.int16)
    ours -= theirs
    return (ours.clip(-stage.limit, stage.limit, out=ours) + 128).reshape(-1, 4)


def _pull(beliefs: Array, slope: Array) -> Array:
    """What the neighbours' packed beliefs (9, n) add to the field (n, 4)."""
    weighed = np.empty((4, *beliefs.shape), np.int16)
    for shift, (left, right) in zip((0, 16), weighed.reshape(2, 2, 9, -1), strict=True):
        pair = (beliefs >> shift if shift else beliefs).astype(np.uint16)
        np.bitwise_and(pair, 255, out=left.view(np.uint16))
        np.right_shift(pair, 8, out=right.view(np.uint16))
    weighed *= slope.astype(np.int16)
    return weighed.reshape(36, -1).T.astype(np.float32) @ _WINDOW


def _window() -> Array:
    """The weight (36, 4) of each child of each of the nine parents, for each child."""
    line = np.array([[*TAPS, 0], [0, *TAPS]], np.float32).reshape(2, 3, 2)
    return np.einsum("yia,xjb->abijyx", line, line).reshape(36, 4)


_WINDOW = _window()
_RESTING_WINDOW = CERTAIN * _WINDOW.reshape(4, 9, 4).sum(0)
