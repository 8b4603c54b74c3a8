"""A fitted model, and its file."""

from gpuseg.model.model import Model

__all__ = ["Model"]
