"""Pick the classes to keep from the sequence of merges."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuseg import backends
from gpuseg.base.arrays import Array
from gpuseg.base.operands.gaussians import Gaussians
from gpuseg.base.operands.refine import on_boundary
from gpuseg.methods.hybrid import mixture
from gpuseg.methods.hybrid.cells import Cells
from gpuseg.methods.hybrid.hierarchy import Step
from gpuseg.methods.hybrid.smoothing import Smoothing, smooth

INTERIOR = 0.15  # a class with a smaller share of interior cells is the mixed cells along an edge


class Selection(NamedTuple):
    classes: Gaussians
    labels: Array  # (h, w) uint8: what `predict` makes of the sample, in which every class occurs

    @property
    def size(self) -> int:
        return len(self.classes.offset)


@dataclass(frozen=True)
class Selector:
    """Turns steps into classes that hold cells on their own, with no help from earlier labels."""

    cells: Cells
    noise: Array
    smoothing: Smoothing

    def thick(self, step: Step) -> Selection:
        """A step's classes, without those that are only an edge."""
        thickness = interior_shares(step.labels, self.cells.known)
        chosen = np.flatnonzero(thickness >= min(INTERIOR, thickness.max()))
        return self.only(mixture.classes(step.moments, self.noise), chosen)

    def counted(self, steps: list[Step], count: int) -> Selection:
        """`count` classes from the latest step that has them, or else as many as any step has."""
        best = None
        for least in (INTERIOR, 0):
            for step in reversed(steps):
                thickness = interior_shares(step.labels, self.cells.known)
                usable = np.flatnonzero(thickness >= least)
                if len(usable) < count and (least or step is not steps[0]):
                    continue
                bulk = (thickness * step.moments[:, -1, -1])[usable]
                chosen = np.sort(usable[np.argsort(-bulk)[:count]])
                selection = self.only(mixture.classes(step.moments, self.noise), chosen)
                if selection.size == count:
                    return selection
                best = selection if best is None or selection.size > best.size else best
        assert best is not None
        return best

    def only(self, classes: Gaussians, chosen: Array) -> Selection:
        """The `chosen` classes, or those of them that hold a cell."""
        classes = classes.take(chosen)
        costs = backends.get("numpy").gaussians.class_costs(self.cells.features, classes)
        while True:
            labels = smooth(costs, self.cells.trust, self.smoothing, backends.get("numpy"))
            present = np.bincount(labels[self.cells.known], minlength=len(costs)) > 0
            if present.all():
                return Selection(classes, labels)
            classes, costs = classes.take(present), costs[present]


def interior(labels: Array) -> Array:
    """The cells whose 8 neighbours share their label."""
    return ~on_boundary(labels)


def interior_shares(labels: Array, known: Array) -> Array:
    """The share of each class's known cells that are interior."""
    return np.bincount(labels[known], interior(labels)[known]) / np.bincount(labels[known])
