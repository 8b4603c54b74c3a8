"""Drawings, maps and masks: a few flat colours with no texture, which are then the classes."""

import numpy as np

from gpuseg.arrays import Array
from gpuseg.backends.base import TOP_LEVEL, Backend
from gpuseg.backends.numpy.claims import Claims
from gpuseg.limits import MAX_CLASSES
from gpuseg.methods.base import Sample

GLANCE = 16  # one row in so many tells nearly every image that it is not flat
BLOCK, BUSY = 32, 0.12  # a block with more steps than this per pixel holds a pattern, not an edge
PATTERNED = 0.02  # the share of such blocks that a drawing may have
COVERED = 0.999  # the share of pixels that must have a colour which fills 2 x 2 pixels somewhere


def find(sample: Sample, planes: Array, backend: Backend) -> Array | None:
    """Return the colours (K, P) of a flat sample, the commonest first, or None for any other."""
    rows = planes[0, ::GLANCE]
    if sample.tile.valid is None and float((rows[:, 1:] != rows[:, :-1]).mean()) > 2 * BUSY:
        return None
    pixels = backend.download(planes)
    valid = np.ones(pixels.shape[1:], bool)
    if sample.tile.valid is not None:
        valid = backend.download(sample.tile.valid)
    same, steps = sample.inner(valid, 1), np.uint8(0)
    for axis in (0, 1):
        last = np.arange(valid.shape[axis]).clip(max=valid.shape[axis] - 2) + 1
        differ = (pixels != pixels.take(last, axis + 1)).any(0) & valid & valid.take(last, axis)
        differ = sample.inner(differ, 1)
        same, steps = same & ~differ, steps + differ.view(np.uint8)
    pixels, valid = sample.inner(pixels, 1), sample.inner(valid, 1)
    sizes = _block_sums(valid)
    if sizes[_block_sums(steps) > BUSY * sizes].sum() > PATTERNED * sizes.sum() or not same.any():
        return None

    # Only where a run of one colour starts can a new colour appear.
    flat = pixels[:, valid]
    starts = np.flatnonzero(np.r_[True, (flat[:, 1:] != flat[:, :-1]).any(0)])
    colours, which = np.unique(flat[:, starts].T, axis=0, return_inverse=True)
    counts = np.bincount(which.ravel(), np.diff(starts, append=flat.shape[1]))
    solid = np.bincount(which.ravel(), np.logical_or.reduceat(same[valid], starts)) > 0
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


def _block_sums(values: Array) -> Array:
    for axis in (0, 1):
        values = np.add.reduceat(values, range(0, values.shape[axis], BLOCK), axis, np.int32)
    return values
