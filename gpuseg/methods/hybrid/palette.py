"""Drawings, maps and masks: a few flat colours with no texture, which are then the classes."""

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.limits import MAX_CLASSES
from gpuseg.base.operands.claims import Claims
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.methods.base import Sample

GLANCE = 16  # one row in so many tells nearly every image that it is not flat
BLOCK, BUSY = 32, 0.12  # a block with more steps than this per pixel holds a pattern, not an edge
PATTERNED = 0.02  # the share of such blocks that a drawing may have
COVERED = 0.999  # of the pixels must have a colour that is somewhere more than a line or a dot


def find(sample: Sample, planes: Array, backend: Backend) -> Array | None:
    """Return the colours (K, P) of a flat sample, the commonest first, or None for any other."""
    mask = sample.tile.valid
    rows = backend.download(planes[0, ::GLANCE])
    seen = np.ones(rows.shape, bool) if mask is None else backend.download(mask[::GLANCE])
    if np.count_nonzero((rows[:, 1:] != rows[:, :-1]) & seen[:, 1:]) > 2 * BUSY * seen.sum():
        return None
    pixels = backend.download(planes)
    valid = np.ones(pixels.shape[1:], bool) if mask is None else backend.download(mask)
    pixels, valid, steps = (sample.inner(a, 1) for a in (pixels, valid, _steps(pixels, valid)))
    sizes = _block_sums(valid)
    if sizes[_block_sums(steps) > BUSY * sizes].sum() > PATTERNED * sizes.sum() or not valid.any():
        return None

    # Only where a run of one colour starts can a new colour appear.
    flat = pixels[:, valid]
    starts = np.flatnonzero(np.r_[True, (flat[:, 1:] != flat[:, :-1]).any(0)])
    colours, which = np.unique(flat[:, starts].T, axis=0, return_inverse=True)
    counts = np.bincount(which.ravel(), np.diff(starts, append=flat.shape[1]))
    solid = np.bincount(which.ravel(), np.logical_or.reduceat(steps[valid] == 0, starts)) > 0
    if solid.sum() > MAX_CLASSES or counts[solid].sum() < COVERED * counts.sum():
        return None
    return colours[solid][np.argsort(-counts[solid], kind="stable")]


def claims(colours: Array) -> Claims:
    """Each colour claims, from the first, the pixels that are plainly nearest to it."""
    gaps = np.abs(colours[:, None] - colours).max(2)
    room = (np.where(gaps > 0, gaps, TOP_LEVEL).min(1, keepdims=True) - 1) // 2
    allowed = np.zeros(gaps.shape, bool)
    allowed[0, 1:] = True
    low, high = (
        bound.clip(0, TOP_LEVEL).astype(np.int16) for bound in (colours - room, colours + room)
    )
    return Claims(low, high, allowed)


def _steps(pixels: Array, valid: Array) -> Array:
    """How many of the valid pixels below and to the right have another colour."""
    steps = np.zeros(valid.shape, np.uint8)
    steps[:-1] += np.any(pixels[:, :-1] != pixels[:, 1:], 0) & valid[1:]
    steps[:, :-1] += np.any(pixels[:, :, :-1] != pixels[:, :, 1:], 0) & valid[:, 1:]
    return steps * valid


def _block_sums(values: Array) -> Array:
    for axis in (0, 1):
        values = np.add.reduceat(values, range(0, values.shape[axis], BLOCK), axis, np.int32)
    return values
