"""The hybrid's fit, step by step."""

from dataclasses import replace

import numpy as np

from gpuseg import backends
from gpuseg.base.arrays import Array
from gpuseg.base.operands.linear import MAX_PLANES
from gpuseg.methods import planes
from gpuseg.methods.base import Request, Sample, Sampler
from gpuseg.methods.hybrid import details, hierarchy, metric, palette, proposals, scale, stages
from gpuseg.methods.hybrid.cells import Cells
from gpuseg.methods.hybrid.classifier import HybridClassifier
from gpuseg.methods.hybrid.features import CELL, Pyramid, fill_block
from gpuseg.methods.hybrid.mixture import Mixture
from gpuseg.methods.hybrid.selection import Selection, Selector, interior, interior_shares
from gpuseg.methods.hybrid.smoothing import Smoothing

PATCH, GRID = 8, 16  # a large image is sampled by GRID x GRID patches of PATCH cells a side
LARGEST_SAMPLE = 4096  # pixels a side, without margins: at a coarse scale there are fewer patches
SPARE_PROPOSALS = 8  # beyond twice the number of classes asked for
# If this share of the proposals are plainly classes, others have probably had to share one.
CROWDED, MOST_DOUBLED = 0.5, 96


class Study:
    """A sample, and its classes at every count from the proposals down to one."""

    def __init__(self, sampler: Sampler, request: Request, count: int) -> None:
        self.seed, backend, wanted = request.seed, request.backend, request.n_classes

        # 1. Sample at the usual scale, and again if the image calls for another.
        cell = CELL if request.scale is None else scale.nearest(request.scale)
        self.sample = _draw(sampler, cell)
        self.mixing = planes.fit_mixing(self.sample.tile, MAX_PLANES, 1, backend)
        self.pyramid = Pyramid(self.sample.tile, self.mixing, cell, backend)
        self.palette = palette.find(self.sample, self.pyramid.at(1), backend)
        if self.palette is not None and wanted is not None and wanted < len(self.palette):
            self.palette = None
        if request.scale is None and self.palette is None:
            cell = scale.choose(self.pyramid, _pixels(sampler, self.sample))
        if cell != self.pyramid.scale:
            self.sample = _draw(sampler, cell)
            self.pyramid = Pyramid(self.sample.tile, self.mixing, cell, backend)

        # 2. Describe each cell, in a metric learned from the sample.
        described = Cells.of(self.sample, self.pyramid, sampler.shape)
        self.metric = metric.learn(described)
        projected = backends.get("numpy").texture.project(
            described.features, self.metric.projection
        )
        self.cells = replace(described, features=projected)

        # 3. Propose too many classes, and merge them. Start again if they were not too many.
        count = max(count, 2 * (wanted or 0) + SPARE_PROPOSALS) if self.palette is None else 1
        while True:
            labels = proposals.propose(self.metric, count, self.seed, backend)
            mixture = Mixture(self.cells, self.metric.noise, labels, Smoothing())
            self.steps = hierarchy.merge_all(mixture)
            crowded = hierarchy.certain_merges(self.steps) > CROWDED * count
            count *= 2
            if wanted or not crowded or count > MOST_DOUBLED:
                break
        self.selector = Selector(self.cells, self.metric.noise, Smoothing())

    def cut(self, detail: float) -> int:
        """The index of the step to stop at."""
        return hierarchy.cut(self.steps, lambda: self.cells.likeness(self.metric.noise), detail)

    def small_things(self, selection: Selection) -> tuple[Selection, list[Array]]:
        """Find example pixels (P, n) of further classes, too thin for a cell.

        They replace any selected class that is only the cells round them.
        """
        if self.pyramid.scale > 2 * CELL:
            return selection, []
        pixels = self._examples(selection).draw(1, self.seed)
        blended = details.blends(pixels, interior_shares(selection.labels, self.cells.known))
        if blended.any():
            fewer = self.selector.only(selection.classes, ~blended)
            if extras := self._discover(fewer, self._examples(fewer).draw(1, self.seed)):
                return fewer, extras
        return selection, self._discover(selection, pixels)

    def classifier(self, selection: Selection, extras: list[Array]) -> HybridClassifier:
        """Model the selected classes at every finer size, and the `extras` at the finest."""
        cell, examples = self.pyramid.scale, self._examples(selection)
        sites = {size: examples.draw(size, self.seed) for size in stages.sizes(cell)}
        sites[1] += extras
        claims = details.fit_claims(sites[1])
        return HybridClassifier(
            cell,
            self.mixing,
            self.metric.projection,
            selection.classes,
            Smoothing(),
            tuple(stages.fit_stage(sites[size], len(self.mixing), size, cell) for size in sites),
            claims,
            details.of_flat_classes(claims),
        )

    def palette_classifier(self) -> HybridClassifier:
        """One class of cells, from which each other colour of the palette takes its pixels."""
        assert self.palette is not None
        base = self.classifier(self.selector.thick(self.steps[-1]), list(self.palette[1:, :, None]))
        claims = palette.claims(self.palette)
        none = claims._replace(allowed=np.zeros_like(claims.allowed))
        return replace(base, claims=none, flat_claims=claims)

    def _discover(self, selection: Selection, pixels: list[Array]) -> list[Array]:
        calm = interior(selection.labels) & interior(self.cells.known) & self.cells.known
        return details.discover(self.sample, self.pyramid, selection.labels, calm, pixels)

    def _examples(self, selection: Selection) -> stages.Examples:
        return stages.Examples.of(self.sample, self.pyramid, selection.labels, self.cells.known)


def _draw(sampler: Sampler, cell: int) -> Sample:
    side, margin = PATCH * cell, fill_block(cell)
    return sampler.draw(side, margin, min(GRID, LARGEST_SAMPLE // side), 2 * margin)


def _pixels(sampler: Sampler, sample: Sample) -> int:
    """How many pixels there are to learn from: the valid ones, where the sample shows them all."""
    (height, width), valid = sampler.shape, sample.tile.valid
    return height * width if sample.side or valid is None else int(valid[:height, :width].sum())
