"""Read images by window, and write labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Loaded on first use, so that saving a model does not need GDAL.
_HOMES = {"open": "reading", "open_labels": "reading", "write": "writing"}
_HOMES |= {"Image": "image", "ImageStack": "image"}
__all__ = ["Image", "ImageStack", "open", "open_labels", "write"]

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".btf", ".npy"}
    | {".svs", ".ndpi", ".mrxs", ".scn", ".vms", ".vmu", ".bif", ".svslide", ".qptiff"}
    | {".jp2", ".j2k", ".vrt", ".hdr", ".nc", ".nc4", ".h5", ".hdf5", ".he5", ".zarr"}
)

if TYPE_CHECKING:
    from gpuseg.io.image import Image, ImageStack
    from gpuseg.io.reading import open, open_labels
    from gpuseg.io.writing import write


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"gpuseg.io.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'gpuseg.io' has no attribute {name!r}")
