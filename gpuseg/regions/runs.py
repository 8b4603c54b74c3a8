"""A block of labels as runs along its rows, of which there are far fewer than pixels."""

import numpy as np

from gpuseg.base.arrays import Array


class Runs:
    """Stretches of one label within one row, in reading order."""

    def __init__(self, labels: Array) -> None:
        self.shape = labels.shape
        flat = labels.ravel()
        changes = np.empty(flat.size, bool)
        np.not_equal(flat[1:], flat[:-1], out=changes[1:])
        changes[:: self.shape[1]] = True
        self.starts = np.flatnonzero(changes)
        self.lengths = np.diff(self.starts, append=flat.size)
        self.labels = flat[self.starts]

    def at(self, places: Array) -> Array:
        """The runs that hold these pixels, counted in reading order."""
        return np.searchsorted(self.starts, places, "right") - 1

    def contacts(self) -> Array:
        """Every two runs that touch, and along how many pixels: (3, n)."""
        width, size = self.shape[1], self.shape[0] * self.shape[1]
        beside = np.flatnonzero(self.starts % width)
        # Two rows touch in stretches, and a new one begins wherever a run does in either row.
        upper = self.starts[self.starts < size - width]
        lower = self.starts[self.starts >= width] - width
        cuts = np.sort(np.concatenate([upper, lower]), kind="stable")
        lengths = np.diff(cuts, append=size - width)
        cuts, lengths = cuts[lengths > 0], lengths[lengths > 0]
        across = np.stack([beside - 1, beside, np.ones_like(beside)])
        return np.hstack([across, np.stack([self.at(cuts), self.at(cuts + width), lengths])])

    def paint(self, values: Array) -> Array:
        """The block with one value for each run."""
        return np.repeat(values, self.lengths).reshape(self.shape)

    def totals(self, values: Array) -> Array:
        """The sum of an array of the block's shape over each run."""
        return np.add.reduceat(values.ravel(), self.starts, dtype=np.float64)
