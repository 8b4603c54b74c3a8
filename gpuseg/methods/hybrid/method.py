"""The hybrid's settings, and what its fit decides."""

from dataclasses import dataclass
from math import isfinite
from numbers import Real

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.limits import whole_number
from gpuseg.methods.base import Fittable, Request, Sampler
from gpuseg.methods.hybrid import (
    level,
    level_cues,
    odd_colours,
    patchwork,
    pixel_fit,
    pixel_sample,
    texture_fit,
)
from gpuseg.methods.hybrid.classifier import HybridClassifier
from gpuseg.methods.hybrid.pixel_classes import PixelClasses
from gpuseg.methods.hybrid.pixel_sample import PixelSample
from gpuseg.methods.hybrid.scene import Scene
from gpuseg.methods.hybrid.texture_classes import SCALES, TextureClasses
from gpuseg.methods.hybrid.texture_fit import TextureFit

MAX_PROPOSALS = 160  # labels are bytes, and the time grows with the square of this


@dataclass(frozen=True)
class HybridDiagnostics:
    """What the fit decided, and the classes that it chose among, on the sites of its sample."""

    level: str  # "pixels", "small cells" or "large cells"
    scale: int  # a site's side in pixels
    surrounds: int  # the classes that were set aside first
    labels: list[Array]  # from the most classes to one: (h, w) uint8 from 1, 0 where unused
    evidence: list[float]  # for each labelling against the next, as a log
    cut: int  # the index of the labelling that is kept, less its classes that are only an edge


@dataclass(frozen=True)
class Hybrid(Fittable):
    """Settings of the default method.

    Parameters
    ----------
    detail : float
        Lowers the evidence needed to keep two classes apart, so raising it gives more classes.
        A step of 0.3 is noticeable. It has no effect when `n_classes` is given.
    proposals : int
        The texture classes to start from with large cells; small ones start from half as many.
        It is doubled, up to 48, while most of them turn out to be classes. Raising it gives more
        classes; the time to fit grows with its square.
    """

    detail: float = 0.0
    proposals: int = 24

    def __post_init__(self) -> None:
        if not isinstance(self.detail, Real) or not isfinite(self.detail):
            raise ValueError(f"detail must be a number, not {self.detail!r}")
        whole_number("proposals", self.proposals or 0, 2, MAX_PROPOSALS)

    def fit(self, sampler: Sampler, request: Request) -> HybridClassifier:
        scene, found = self._candidates(sampler, request)
        classes: PixelClasses | TextureClasses
        if isinstance(found, PixelSample):
            classes = pixel_fit.fit(found, scene.wanted, self.detail)
        else:
            classes = found.classes(scene.wanted, self.detail)
        return HybridClassifier(scene.mixing, tuple(scene.surrounds), classes)

    def diagnose(self, sampler: Sampler, request: Request) -> HybridDiagnostics:
        (scene, found), backend = self._candidates(sampler, request), request.backend
        if isinstance(found, PixelSample):
            tried, index = pixel_fit.search(found, self.detail)
            steps = (found.classes(one.centres) for one in tried[::-1])
            sites = (step.label(scene.sample.tile, scene.mixing, backend) for step in steps)
            labels = [scene.sample.inner((backend.download(x) + 1) * scene.valid, 1) for x in sites]
            evidence = np.diff([one.score(self.detail) for one in tried])[::-1]
            chosen, cut = level.PIXELS, len(tried) - 1 - index
        else:
            known, chosen = found.grid.known, level.Level(found.recipe, found.grid.pyramid.scale)
            labels = [(backend.download(step.labels) + 1) * known for step in found.steps]
            evidence, cut = found.evidence, found.cut(self.detail)
        surrounds = len(scene.surrounds)
        return HybridDiagnostics(
            chosen.name, chosen.cell, surrounds, labels, evidence.tolist(), cut
        )

    def _candidates(
        self, sampler: Sampler, request: Request
    ) -> tuple[Scene, PixelSample | TextureFit]:
        """Set the surround aside and choose the level. What is left to choose is the count."""
        if request.scale and request.scale > max(SCALES):
            raise ValueError(
                f"the hybrid's scale is {max(SCALES)} at most, not {request.scale}. "
                "For coarser textures, read a coarser level of the image"
            )
        scene = Scene.of(sampler, request)
        if scene.asked == 1 or (not scene.asked and level.is_drawing(scene)):
            return scene, pixel_sample.draw(scene)
        cues = level_cues.measure(scene)
        recipe, cell = level.choose(scene, cues)
        if recipe:
            textured = scene.without(odd_colours.find(scene))
            merged = texture_fit.fit(textured, cues, recipe, cell, self.proposals)
            if scene.asked or not patchwork.is_patchwork(merged):
                return textured, merged
        return scene, pixel_sample.draw(scene)
