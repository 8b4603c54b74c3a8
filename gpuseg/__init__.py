"""Split an image into texture and colour classes, with no training and no class count."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpuseg import backends

__version__ = "0.3.0"

# Each name's module loads on first use, so that `import gpuseg` does not wait for GDAL or SciPy.
_HOMES = {
    "segment": "api.functions",
    "fit": "api.functions",
    "diagnose": "api.functions",
    "Model": "model",
    "Hybrid": "methods.hybrid",
    "Crf": "methods.crf",
    "MrfEm": "methods.mrf_em",
    "open": "io",
    "write": "io",
}
_MODULES = ("io", "metrics", "palette", "pipeline", "plot", "scenes")
__all__ = ["Crf", "Hybrid", "Model", "MrfEm", "backends", "diagnose", "fit", "segment", "write"]

if TYPE_CHECKING:
    from gpuseg.api.functions import diagnose, fit, segment
    from gpuseg.io import open as open
    from gpuseg.io import write
    from gpuseg.methods.crf import Crf
    from gpuseg.methods.hybrid import Hybrid
    from gpuseg.methods.mrf_em import MrfEm
    from gpuseg.model import Model


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"gpuseg.{_HOMES[name]}"), name)
    if name in _MODULES:
        return import_module(f"gpuseg.{name}")
    raise AttributeError(f"module 'gpuseg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, *_MODULES})
