"""Turn what callers pass into checked settings and requests."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

import gpuseg
from gpuseg import backends
from gpuseg.base import limits
from gpuseg.base.limits import whole_number
from gpuseg.methods.base import Fittable, Request

if TYPE_CHECKING:
    from gpuseg.methods.crf import Crf

Method: TypeAlias = "str | Fittable | Crf"
Seed: TypeAlias = "int | np.random.Generator | None"
METHODS = {"hybrid": "Hybrid", "crf": "Crf", "mrf-em": "MrfEm"}


def as_settings(method: Method) -> "Fittable | Crf":
    """Return the settings object for a method's name, or check the one given."""
    if isinstance(method, str) and method in METHODS:
        return getattr(gpuseg, METHODS[method])()
    if isinstance(method, Fittable) or isinstance(method, gpuseg.Crf):  # noqa: SIM101 (lazy import)
        return method
    raise ValueError(
        f"method must be one of {', '.join(METHODS)}, or its settings object, not {method!r}"
    )


def as_request(n_classes: int | None, scale: int | None, rng: Seed, backend: str | None) -> Request:
    """Check the options that every method takes."""
    try:
        rng = np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(
            f"rng must be a seed of 0 or more, a numpy.random.Generator or None, not {rng!r}"
        ) from None
    return Request(
        whole_number("n_classes", n_classes, 1, limits.MAX_CLASSES),
        whole_number("scale", scale, 1, limits.MAX_SCALE),
        int(rng.integers(2**32)),
        backends.get(backend),
    )


def check_hinting(hinted: bool, field: str | None, settings: object, request: Request) -> None:
    """Raise ValueError for options that do not go with hints, or need them."""
    if field is not None and not hinted:
        raise ValueError("a field of the hints is given, but no hints")
    if hinted and request.n_classes is not None:
        raise ValueError("hints give the classes: leave out their count")
    if hinted and settings != gpuseg.Hybrid():
        raise ValueError("hints have a method of their own: leave out the method and its settings")
