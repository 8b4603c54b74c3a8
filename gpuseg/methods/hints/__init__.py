"""Classes that are learned from a user's strokes."""

from gpuseg.methods.hints.classifier import HintsClassifier

__all__ = ["HintsClassifier"]
