"""MRF-EM (Azarian 2013): Gabor features, k-means, then EM round a Potts field."""

from gpuseg.methods.mrf_em.classifier import MrfEmClassifier
from gpuseg.methods.mrf_em.method import Diagnostics, MrfEm

__all__ = ["Diagnostics", "MrfEm", "MrfEmClassifier"]
