"""The hybrid's settings, and what its fit decides."""

from dataclasses import dataclass
from math import isfinite
from numbers import Real

from gpuseg.base.arrays import Array
from gpuseg.base.limits import whole_number
from gpuseg.methods.base import Fittable, Request, Sampler
from gpuseg.methods.hybrid.classifier import HybridClassifier
from gpuseg.methods.hybrid.study import Study

MAX_PROPOSALS = 160  # labels are bytes, and the time grows with the square of this


@dataclass(frozen=True)
class HybridDiagnostics:
    """The fit's sequence of merges, on the cells of its sample."""

    scale: int
    labels: list[Array]  # from the proposals to one class: (h, w) uint8 from 1, 0 where unused
    evidence: list[float]  # that the two classes joined after each labelling differ, as a log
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
        The classes to start from. It is doubled, up to 96, while over half of them are plainly
        different. Raising it gives more classes; the time to fit grows with its square.
    """

    detail: float = 0.0
    proposals: int = 24

    def __post_init__(self) -> None:
        if not isinstance(self.detail, Real) or not isfinite(self.detail):
            raise ValueError(f"detail must be a number, not {self.detail!r}")
        whole_number("proposals", self.proposals or 0, 2, MAX_PROPOSALS)

    def fit(self, sampler: Sampler, request: Request) -> HybridClassifier:
        study, wanted = Study(sampler, request, self.proposals), request.n_classes
        if study.palette is not None:
            return study.palette_classifier()
        selection = study.selector.thick(study.steps[study.cut(self.detail)])
        selection, extras = study.small_things(selection)
        if wanted is not None:
            extras = extras[: max(0, wanted - selection.size)]
            selection = study.selector.counted(study.steps, wanted - len(extras))
        return study.classifier(selection, extras)

    def diagnose(self, sampler: Sampler, request: Request) -> HybridDiagnostics:
        study = Study(sampler, request, self.proposals)
        return HybridDiagnostics(
            study.pyramid.scale,
            [(step.labels + 1) * study.cells.known for step in study.steps],
            [step.merge.evidence for step in study.steps if step.merge],
            study.cut(self.detail),
        )
