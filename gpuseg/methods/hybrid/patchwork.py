"""Whether texture classes have lumped a patchwork of flat colours, such as fields, into one."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.operands.refine import on_boundary
from gpuseg.methods import k_means
from gpuseg.methods.hybrid import calibration
from gpuseg.methods.hybrid.texture_fit import TextureFit

PLANES, CELLS, PIXELS = 3, 2000, 8  # that are looked at; the pixels are in each cell
FEW = 10  # interior cells: with no more, those on boundaries count too


class PatchworkCues(NamedTuple):
    """Of the colour variance that is left within classes, in the class that has most of it."""

    constant: float
    share: float  # that this class has
    coarse: float  # the share that it has between its cells, rather than within them
    area: float  # its share of the cells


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
    rows, columns = cell * places[..., None] + rng.integers(cell, size=(*places.shape, PIXELS))
    planes = grid.sample.inner(pyramid.at(1)[:PLANES], 1)
    colours = backend.download(planes[:, backend.upload(rows), backend.upload(columns)])
    classes = np.unique(labels[*places], return_inverse=True)[1]
    sizes, means = np.bincount(classes), colours.mean(2).T
    centres = k_means.sums(classes, means, np.ones(len(means)), len(sizes)) / sizes[:, None]
    fine = np.bincount(classes, colours.var(2, ddof=1).sum(0) + 1)
    coarse = np.bincount(classes, np.square(means - centres[classes]).sum(1)) - fine / PIXELS
    left = (fine + coarse).sum()
    most = (fine + coarse).argmax()
    return PatchworkCues(
        1, (fine + coarse)[most] / left, coarse[most] / left, sizes[most] / sizes.sum()
    )
