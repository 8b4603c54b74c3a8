"""The hybrid's fit, step by step."""

from dataclasses import dataclass, replace
from math import isfinite, prod
from numbers import Real

import numpy as np

from gpuseg.arrays import Array
from gpuseg.backends.numpy import texture
from gpuseg.backends.numpy.linear import MAX_PLANES
from gpuseg.limits import whole_number
from gpuseg.methods import planes
from gpuseg.methods.base import Fittable, Request, Sample, Sampler
from gpuseg.methods.hybrid import details, hierarchy, metric, proposals, scale, stages
from gpuseg.methods.hybrid.cells import Cells
from gpuseg.methods.hybrid.classifier import HybridClassifier
from gpuseg.methods.hybrid.features import CELL, Pyramid, fill_block
from gpuseg.methods.hybrid.mixture import Mixture
from gpuseg.methods.hybrid.selection import Selection, Selector, interior
from gpuseg.methods.hybrid.smoothing import Smoothing

PATCH, GRID = 8, 16  # a large image is sampled by GRID x GRID patches of PATCH cells a side
LARGEST_SAMPLE = 4096  # pixels a side, without margins: at a coarse scale there are fewer patches
MAX_PROPOSALS = 160  # labels are bytes, and the time grows with the square of this
SPARE_PROPOSALS = 8  # beyond twice the number of classes asked for


@dataclass(frozen=True)
class HybridDiagnostics:
    """The fit's sequence of merges, on the cells of its sample."""

    scale: int
    labels: list[Array]  # from the proposals to one class: (h, w) uint8 from 1, 0 where unused
    evidence: list[float]  # that the two classes joined after each labelling differ, as a log
    cut: int  # the index of the labelling that is kept when no class count is given


@dataclass(frozen=True)
class Hybrid(Fittable):
    """Settings of the default method.

    Parameters
    ----------
    detail : float
        Lowers the evidence needed to keep two classes apart, so raising it gives more classes.
        A step of 0.3 is noticeable. It has no effect when `n_classes` is given.
    proposals : int
        The classes to start from, which bounds how many are found. Raise it for scenes with more
        than about 15 textures; the time to fit grows with its square.
    """

    detail: float = 0.0
    proposals: int = 24

    def __post_init__(self) -> None:
        if not isinstance(self.detail, Real) or not isfinite(self.detail):
            raise ValueError(f"detail must be a number, not {self.detail!r}")
        whole_number("proposals", self.proposals or 0, 2, MAX_PROPOSALS)

    def fit(self, sampler: Sampler, request: Request) -> HybridClassifier:
        study, wanted = _Study(sampler, request, self.proposals), request.n_classes
        selection = study.selector.thick(study.steps[hierarchy.cut(study.steps, self.detail)])
        extras = study.small_things(selection)
        if wanted is not None:
            extras = extras[: max(0, wanted - selection.count)]
            selection = study.selector.counted(study.steps, wanted - len(extras))
        return study.classifier(selection, extras)

    def diagnose(self, sampler: Sampler, request: Request) -> HybridDiagnostics:
        study = _Study(sampler, request, self.proposals)
        return HybridDiagnostics(
            study.pyramid.scale,
            [(step.labels + 1) * study.cells.known for step in study.steps],
            [step.merge.evidence for step in study.steps if step.merge],
            hierarchy.cut(study.steps, self.detail),
        )


class _Study:
    """A sample, and its classes at every count from the proposals down to one."""

    def __init__(self, sampler: Sampler, request: Request, count: int) -> None:
        self.seed, backend = request.seed, request.backend
        cell = CELL if request.scale is None else scale.nearest(request.scale)
        self.sample = _draw(sampler, cell)
        self.mixing = planes.fit_mixing(self.sample.tile, MAX_PLANES, 1, backend)
        self.pyramid = Pyramid(self.sample.tile, self.mixing, cell, backend)
        if (
            request.scale is None
            and (cell := scale.choose(self.pyramid, prod(sampler.shape))) != CELL
        ):
            self.sample = _draw(sampler, cell)
            self.pyramid = Pyramid(self.sample.tile, self.mixing, cell, backend)

        described = Cells.of(self.sample, self.pyramid)
        self.metric = metric.learn(described)
        projected = texture.project(described.features, self.metric.projection)
        self.cells = replace(described, features=projected)

        count = max(count, 2 * (request.n_classes or 0) + SPARE_PROPOSALS)
        labels = proposals.propose(self.metric, count, self.seed, backend)
        self.steps = hierarchy.merge_all(
            Mixture(self.cells, self.metric.noise, labels, Smoothing())
        )
        self.selector = Selector(self.cells, self.metric.noise, Smoothing())

    def small_things(self, selection: Selection) -> list[Array]:
        """Example pixels of classes too thin for a cell."""
        if self.pyramid.scale > CELL:
            return []
        calm = interior(selection.labels) & interior(self.cells.known) & self.cells.known
        pixels = self._examples(selection).draw(1, np.random.default_rng(self.seed))
        return details.discover(self.sample, self.pyramid, selection.labels, calm, list(pixels))

    def classifier(self, selection: Selection, extras: list[Array]) -> HybridClassifier:
        """Model the selected classes at every finer size."""
        cell, examples, n_planes = self.pyramid.scale, self._examples(selection), len(self.mixing)
        fine = []
        for size in stages.sizes(cell):
            sites = list(examples.draw(size, np.random.default_rng(self.seed)))
            sites += extras if size == 1 else []
            fine.append(stages.fit_stage(sites, n_planes, size, cell))
        claims = details.fit_claims(sites)
        return HybridClassifier(
            cell,
            self.mixing,
            self.metric.projection,
            selection.classes,
            Smoothing(),
            tuple(fine),
            claims,
        )

    def _examples(self, selection: Selection) -> stages.Examples:
        return stages.Examples.of(self.sample, self.pyramid, selection.labels, self.cells.known)


def _draw(sampler: Sampler, cell: int) -> Sample:
    side, margin = PATCH * cell, fill_block(cell)
    grid = min(GRID, LARGEST_SAMPLE // side)
    return sampler.draw(side, margin, grid, 2 * margin)
