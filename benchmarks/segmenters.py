"""Everything that is timed and scored, behind one signature."""

from importlib import import_module
from typing import Any, NamedTuple

import gpuseg
from gpuseg.base.arrays import Array


class Ours(NamedTuple):
    """One of gpuseg's methods, with its defaults."""

    method: str
    counted: bool  # whether it is told the class count
    backend: str | None = None

    def __call__(self, image: Array, n_classes: int, seed: int = 0, **options: Any) -> Array:
        return gpuseg.segment(image, rng=seed, **self._options(n_classes), **options)

    def fit(self, image: Array, n_classes: int) -> "gpuseg.Model":
        return gpuseg.fit(image, **self._options(n_classes))

    def _options(self, n_classes: int) -> dict[str, Any]:
        count = n_classes if self.counted else None
        return {"n_classes": count, "method": self.method, "backend": self.backend}


class Peer(NamedTuple):
    """A function of peers.py, loaded late: the GPU check runs without OpenCV and scikit-learn."""

    function: str

    def __call__(self, image: Array, n_classes: int, seed: int = 0) -> Array:
        return getattr(import_module("benchmarks.peers"), self.function)(image, n_classes, seed)


BASELINE, PIXEL_PEER = "Gabor + k-means", "pixel mixture"
METHODS = {
    "hybrid": Ours("hybrid", False),
    "crf": Ours("crf", False),
    "mrf-em": Ours("mrf-em", True),
}
OURS = {"hybrid": METHODS["hybrid"], "hybrid, given the count": Ours("hybrid", True), **METHODS}
PEERS = {
    BASELINE: Peer("gabor_k_means"),
    PIXEL_PEER: Peer("pixel_mixture"),
    "multiscale + k-means": Peer("multiscale_k_means"),
    "SLIC + merging": Peer("slic_merging"),
    "felzenszwalb": Peer("felzenszwalb"),
}
