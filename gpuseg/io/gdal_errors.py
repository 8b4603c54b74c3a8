"""Which errors are GDAL's, and the warnings that do not concern us."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from rasterio.errors import NotGeoreferencedWarning

_lock = threading.Lock()


@contextmanager
def ignoring(**warning: Any) -> Iterator[None]:
    """Filter out one kind of warning. The filters are global, so threads take turns."""
    with _lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", **warning)
        yield


def georeferencing_optional() -> AbstractContextManager[None]:
    """Open a dataset that may be on no map."""
    return ignoring(category=NotGeoreferencedWarning)


def from_gdal(error: Exception) -> bool:
    """Whether rasterio defines this error. Those that it passes on have no public base class."""
    return type(error).__module__.partition(".")[0] == "rasterio"
