"""Which errors are GDAL's, and the one warning of rasterio's that does not concern us."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from rasterio.errors import NotGeoreferencedWarning

_lock = threading.Lock()


@contextmanager
def georeferencing_optional() -> Iterator[None]:
    """Open a dataset that may be on no map. Warning filters are global, so threads take turns."""
    with _lock, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        yield


def from_gdal(error: Exception) -> bool:
    """Whether rasterio defines this error. Those that it passes on have no public base class."""
    return type(error).__module__.partition(".")[0] == "rasterio"
