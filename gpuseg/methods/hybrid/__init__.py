"""The default method: Li's voting pool proposes classes, and Azarian's EM refines them."""

from gpuseg.methods.hybrid.classifier import HybridClassifier
from gpuseg.methods.hybrid.method import Hybrid, HybridDiagnostics

__all__ = ["Hybrid", "HybridClassifier", "HybridDiagnostics"]
