"""Labels at twice the resolution, worked out only near boundaries.

Each site of the given labels is a parent of 2 x 2 finer sites. A parent with another label among
its 8 neighbours is contested: its children choose between its own label and that rival.
"""

import numpy as np

from gpuseg.backends.numpy import texture
from gpuseg.backends.numpy.gaussians import cost_of
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import affine_maps
from gpuseg.base.operands.refine import CERTAIN, Sites, Stage, on_boundary

TAPS = (3, 3, 4, 3, 3)  # how much the finer sites round a child count, down and across
BATCH = 1 << 12  # parents worked on at a time, to stay in the cache


def describe(sites: Sites, parents: Array) -> Array:
    """Return features (d, 4, n) int16, any energies and then the means, of parents' children.

    `parents` (n >= 1,) are flat int64 indices.
    """
    row, column = np.divmod(parents, sites.means.shape[2] // 2)
    means = _patches(sites.means, 2 * row, 2 * column, 2).reshape(len(sites.means), 4, -1)
    if sites.planes is None:
        return means
    step, count = sites.step, len(parents)
    side = 2 * step
    padded = np.zeros((1, (side + 3) * (side + 2) * count), np.int16)
    patches = _patches(sites.planes, side * row - 1, side * column - 1, side + 2)
    padded[:, : patches.size] = patches.reshape(1, -1)
    scratch = np.empty((texture.RESPONSES + 2, side * (side + 2) * count), np.int16)
    maps = texture.responses(padded, (side + 2) * count, count, scratch)
    columns = maps.reshape(len(maps), 2, step, side + 2, count).sum(2, dtype=np.int16)
    sums = columns[:, :, :side].reshape(len(maps), 4, step, count).sum(2, dtype=np.int16)
    return np.concatenate([texture.log_energy(sums, step), means], dtype=np.int16)


def split(labels: Array, sites: Sites, stage: Stage) -> Array:
    """Return the children's labels (2h, 2w) uint8, from their parents' (h, w).

    Beyond the edge, parents repeat the nearest one, children and all.
    """
    finer = _doubled(labels)
    parents = np.flatnonzero(on_boundary(labels))
    if not len(parents):
        return finer
    height, width = labels.shape
    row, column = np.divmod(parents, width)
    around = _places((height, width), row - 1, column - 1, 3).reshape(9, -1)
    theirs = labels.take(around)
    own, rival = theirs[4], _rivals(theirs)
    gain = _gains(sites, parents, own, rival, stage).clip(-stage.limit, stage.limit) + 128

    rivals = labels.copy()
    rivals.put(parents, rival)
    # A neighbour adds `resting` times CERTAIN to the field, and `slope` times its own belief.
    resting = _sides(theirs, own, rival)
    slope = _sides(rivals.take(around), own, rival) - resting
    base = CERTAIN * _WINDOW.reshape(4, 9, 4).sum(2) @ resting.astype(np.float32)
    beliefs = np.zeros(labels.size, np.uint32)  # a byte for each child
    field = base
    for sweep in range(stage.sweeps):
        if sweep:
            field = base + _pull(beliefs, around, slope)
        belief = (field.astype(np.int32) * stage.weight >> 16) + gain
        beliefs[parents] = belief.clip(0, CERTAIN).T.astype(np.uint8, order="C").view("u4")[:, 0]
    won = np.flatnonzero(belief > 128)
    child, winner = np.divmod(won, len(parents))
    corner = 2 * (2 * row[winner] * width + column[winner])
    finer.put(corner + child // 2 * 2 * width + child % 2, rival[winner])
    return finer


def _doubled(labels: Array) -> Array:
    """Give each parent's label (h, w) uint8 to its four children."""
    pairs = labels.astype(np.uint16)
    pairs *= 0x101
    return pairs.repeat(2, 0).view(np.uint8)


def _rivals(theirs: Array) -> Array:
    """The commonest other label among nine (9, n); ties go to the lowest."""
    votes = (theirs[:, None] == theirs).view(np.uint8).sum(0, dtype=np.uint8)
    votes *= theirs != theirs[4]
    return ~((votes.astype(np.uint16) << 8) | ~theirs).max(0).astype(np.uint8)


def _sides(labels: Array, own: Array, rival: Array) -> Array:
    return (labels == rival).view(np.int8) - (labels == own).view(np.int8)


def _gains(sites: Sites, parents: Array, own: Array, rival: Array, stage: Stage) -> Array:
    """The children's own cost less their rival's, (4, n) int32."""
    count, classes = len(parents), stage.classes
    rows = np.ones((count, 4, classes.centre.shape[1] + 1), np.int16)
    for start in range(0, count, BATCH):
        rows[start : start + BATCH, :, :-1] = describe(sites, parents[start : start + BATCH]).T
    wanted = np.concatenate([own, rival])
    order = np.argsort(wanted, kind="stable")
    bounds = np.searchsorted(wanted.take(order), range(len(classes.offset) + 1))
    costs = np.empty(2 * count, np.uint64)  # four int16 each, which move as one
    for k, affine in enumerate(affine_maps(classes)):
        for start in range(bounds[k], bounds[k + 1], BATCH):
            members = order[start : min(start + BATCH, bounds[k + 1])]
            x = rows.take(members, 0, mode="wrap").reshape(-1, rows.shape[2]).astype(np.float32)
            costs[members] = (cost_of(x.T, affine, classes.table) + classes.offset[k]).view("u8")
    both = costs.view(np.int16).reshape(2, count, 4)
    return (both[0] - both[1]).T.astype(np.int32, order="C")


def _pull(beliefs: Array, around: Array, slope: Array) -> Array:
    """What the neighbours' beliefs add to the field (4, n)."""
    pull = np.empty((4, around.shape[1]), np.float32)
    for start in range(0, around.shape[1], BATCH):
        part = slice(start, start + BATCH)
        packed = beliefs.take(around[:, part])[:, None]
        weighed = ((packed >> _BYTES) & 255).view(np.int32).astype(np.float32)
        weighed *= slope[:, None, part].astype(np.float32)
        pull[:, part] = _WINDOW @ weighed.reshape(36, -1)
    return pull


def _places(shape: tuple[int, ...], top: Array, left: Array, side: int) -> Array:
    """The flat indices (side, side, n) of squares, clamped to an array of `shape`."""
    steps = np.arange(side)[:, None]
    rows, columns = (top + steps).clip(0, shape[0] - 1), (left + steps).clip(0, shape[1] - 1)
    return rows[:, None] * shape[1] + columns


def _patches(planes: Array, top: Array, left: Array, side: int) -> Array:
    return planes.reshape(len(planes), -1).take(_places(planes.shape[1:], top, left, side), 1)


def _window() -> Array:
    """The weight (4, 36) for each child of each child of each of the nine parents."""
    line = np.array([[*TAPS, 0], [0, *TAPS]], np.float32).reshape(2, 3, 2)
    return np.einsum("yia,xjb->yxijab", line, line).reshape(4, 36)


_WINDOW = _window()
_BYTES = np.array([0, 8, 16, 24], np.uint32)[:, None]
