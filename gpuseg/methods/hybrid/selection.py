"""Pick the texture classes to keep from a step of the merges."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import Gaussians
from gpuseg.base.operands.refine import on_boundary
from gpuseg.methods.hybrid import mixture
from gpuseg.methods.hybrid.cells import CellGrid
from gpuseg.methods.hybrid.merges import Step
from gpuseg.methods.hybrid.smoothing import Smoothing, smooth

MIN_INTERIOR = 0.15  # a class with a smaller share of interior cells is the cells along an edge


class Selection(NamedTuple):
    """Classes that hold cells on their own, with no help from earlier labels."""

    classes: Gaussians
    labels: Array  # (h, w) uint8: what `predict` makes of the sample, in which every class occurs

    @property
    def size(self) -> int:
        return len(self.classes.offset)


def thick(grid: CellGrid, noise: Array, step: Step) -> Selection:
    """A step's classes, without those that are only an edge."""
    thickness = _interior_shares(grid, step)
    return _only(grid, noise, step, np.flatnonzero(thickness >= min(MIN_INTERIOR, thickness.max())))


def counted(grid: CellGrid, noise: Array, steps: list[Step], count: int) -> Selection:
    """`count` classes from the latest step that has them, or else as many as any step has."""
    best = None
    for least in (MIN_INTERIOR, 0):
        for step in reversed(steps):
            if len(step.moments) < count and step is not steps[0]:
                continue
            thickness = _interior_shares(grid, step)
            usable = np.flatnonzero(thickness >= least)
            if len(usable) < count and (least or step is not steps[0]):
                continue
            bulk = (thickness * step.sizes)[usable]
            selection = _only(grid, noise, step, np.sort(usable[np.argsort(-bulk)[:count]]))
            if selection.size == count:
                return selection
            best = selection if best is None or selection.size > best.size else best
    assert best is not None
    return best


def _only(grid: CellGrid, noise: Array, step: Step, chosen: Array) -> Selection:
    """The `chosen` classes, or those of them that hold a cell."""
    backend = grid.pyramid.backend
    classes = mixture.classes(backend.download(step.moments), noise).take(chosen)
    costs = backend.gaussians.class_costs(grid.features, classes)
    while True:
        labels = backend.download(smooth(costs, grid.trust, Smoothing(), backend))
        present = np.flatnonzero(np.bincount(labels[grid.known]))
        if len(present) == len(costs):
            return Selection(classes, labels)
        classes, costs = classes.take(present), costs.take(backend.upload(present), 0)


def _interior_shares(grid: CellGrid, step: Step) -> Array:
    """The share of each class's known cells whose 8 neighbours share their label."""
    labels, known = grid.pyramid.backend.download(step.labels), grid.known
    rows, columns = (np.arange(1, 1 + n) % grid.period > 1 for n in labels.shape)
    seen = known & rows[:, None] & columns if grid.sample.side else known  # not across two patches
    count = len(step.moments)
    inner = np.bincount(labels[seen], ~on_boundary(labels)[seen], count)
    return inner / np.maximum(1, np.bincount(labels[seen], minlength=count))
