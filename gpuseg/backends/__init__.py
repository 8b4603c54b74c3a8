"""The choice between CUDA and NumPy."""

from gpuseg.backends.base import Backend


def get(name: str | None = None) -> Backend:
    """Return the backend called `name`, or the one chosen at import."""
    from gpuseg.backends.numpy import NumpyBackend

    return NumpyBackend()
