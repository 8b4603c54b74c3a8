"""The hybrid's settings, and what its fit decides."""

from dataclasses import dataclass
from math import isfinite
from numbers import Real

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.limits import whole_number
from gpuseg.methods.base import Fittable, Request, Sampler
from gpuseg.methods.hybrid import level, pixel_fit, pixel_sample, texture_fit
from gpuseg.methods.hybrid.classifier import HybridClassifier
from gpuseg.methods.hybrid.pixel_classes import PixelClasses
from gpuseg.methods.hybrid.scene import Scene
from gpuseg.methods.hybrid.texture_classes import TextureClasses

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
        It is doubled, up to 96, while most of them turn out to be classes. Raising it gives more
        classes; the time to fit grows with its square.
    """

    detail: float = 0.0
    proposals: int = 24

    def __post_init__(self) -> None:
        if not isinstance(self.detail, Real) or not isfinite(self.detail):
            raise ValueError(f"detail must be a number, not {self.detail!r}")
        whole_number("proposals", self.proposals or 0, 2, MAX_PROPOSALS)

    def fit(self, sampler: Sampler, request: Request) -> HybridClassifier:
        scene = Scene(sampler, request)  # 1. Set the surround aside.
        chosen = level.choose(scene, request.scale)  # 2. Choose the level.
        count = request.n_classes and request.n_classes - len(scene.surrounds)
        return self.fit_level(scene, chosen, count)  # 3. Choose the count.

    def fit_level(self, scene: Scene, chosen: level.Level, count: int | None) -> HybridClassifier:
        """Fit `count` classes besides the surround, or as many as there are, at one level."""
        classes: PixelClasses | TextureClasses
        if chosen.recipe is None:
            classes = pixel_fit.fit(pixel_sample.draw(scene), count, self.detail)
        else:
            merged = texture_fit.fit(scene, chosen.recipe, chosen.cell, self.proposals, count)
            classes = merged.classes(count, self.detail)
        return HybridClassifier(scene.mixing, tuple(scene.surrounds), classes)

    def diagnose(self, sampler: Sampler, request: Request) -> HybridDiagnostics:
        scene, backend = Scene(sampler, request), request.backend
        chosen = level.choose(scene, request.scale)
        if chosen.recipe is None:
            sample = pixel_sample.draw(scene)
            tried, index = pixel_fit.search(sample, self.detail)
            steps = [
                PixelClasses(sample.colours, sample.passes, one.centres) for one in tried[::-1]
            ]
            found = (step.label(scene.sample.tile, scene.mixing, backend) for step in steps)
            labels = [
                scene.sample.inner((backend.download(one) + 1) * scene.valid, 1) for one in found
            ]
            evidence = np.diff([one.score(self.detail) for one in tried])[::-1]
            cut = len(tried) - 1 - index
        else:
            count = request.n_classes and request.n_classes - len(scene.surrounds)
            merged = texture_fit.fit(scene, chosen.recipe, chosen.cell, self.proposals, count)
            labels = [
                (backend.download(step.labels) + 1) * merged.grid.known for step in merged.steps
            ]
            evidence, cut = merged.evidence, merged.cut(self.detail)
        surrounds = len(scene.surrounds)
        return HybridDiagnostics(
            chosen.name, chosen.cell, surrounds, labels, evidence.tolist(), cut
        )
