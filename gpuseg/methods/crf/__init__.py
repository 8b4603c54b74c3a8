"""The multiresolution voting-pool CRF of Li 2010. `levels.descend` is the algorithm."""

from gpuseg.methods.crf.settings import Crf

__all__ = ["Crf"]
