"""Whether texture classes have lumped a patchwork of flat colours, such as fields, into one."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.operands.refine import on_boundary
from gpuseg.methods import k_means
from gpuseg.methods.hybrid import calibration
from gpuseg.methods.hybrid.texture_fit import TextureFit

PLANES, CELLS, PIXELS = 3, 2000, 8  # that are looked at; the pixels are in each cell
SLIGHT = 0.02  # a share of the variance that is as good as none
FEW = 10  # interior cells: with no more, those on boundaries count too


class PatchworkCues(NamedTuple):
    """Of the colour variance that is left within classes, in the class that has most of it."""

    constant: float
    dominance: float  # minus the log of the share that the other classes have
    coarse: float  # the share of its own that lies between its cells, rather than within them


def is_patchwork(merged: TextureFit) -> bool:
    """Whether pixel classes would describe the image better."""
    return calibration.weigh(calibration.table(), "patchwork", cues(merged, merged.cut(0))) > 0


def cues(merged: TextureFit, step: int) -> PatchworkCues:
    """Measure the classes of one step, away from their boundaries."""
    grid, pyramid, rng = merged.grid, merged.grid.pyramid, np.random.default_rng(merged.seed)
    backend, cell = pyramid.backend, pyramid.scale
    labels = backend.download(merged.steps[step].labels)
    inner = grid.known & ~on_boundary(labels)
    places = rng.permutation(np.argwhere(inner if inner.sum() > FEW else grid.known))[:CELLS].T
    offsets = rng.integers(cell, size=(*places.shape, PIXELS)).swapaxes(1, 2)
    rows, columns = cell * places[:, None] + offsets
    planes = grid.sample.inner(pyramid.at(1)[:PLANES], 1)
    flat = backend.upload(rows * planes.shape[2] + columns)
    colours = backend.download(planes.reshape(len(planes), -1).take(flat, 1)).astype(float)
    classes = labels[*places]
    classes = (np.cumsum(np.bincount(classes) > 0) - 1)[classes]
    sizes, means = np.bincount(classes), colours.mean(1).T
    centres = k_means.sums(classes, means, np.ones(len(means)), len(sizes)) / sizes[:, None]
    fine = np.bincount(classes, colours.var(1, ddof=1).sum(0) + 1)
    coarse = np.bincount(classes, np.square(means - centres[classes]).sum(1)) - fine / PIXELS
    left = fine + coarse
    most = left.argmax()
    others = 1 - left[most] / left.sum()
    return PatchworkCues(1, -np.log(others + SLIGHT), coarse[most] / left[most])
