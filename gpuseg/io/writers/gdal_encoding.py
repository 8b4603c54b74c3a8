"""Have GDAL encode what describes a raster, by writing one pixel to memory."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import rasterio
from rasterio.io import MemoryFile

from gpuseg.io.gdal_errors import georeferencing_optional
from gpuseg.io.georeference import Georeference


def one_pixel(
    reference: Georeference, describe: Callable[[Any], None] | None = None, **profile: Any
) -> tuple[bytes, bytes]:
    """The file, and the `.aux.xml` with what its format cannot hold, which may be empty."""
    profile |= {"width": 1, "height": 1, "count": 1} | reference.as_profile()
    with rasterio.Env(GDAL_PAM_ENABLED=True), MemoryFile(ext=".tif") as file:
        _, _, folder, name = file.name.split("/")
        with MemoryFile(dirname=folder, filename=f"{name}.aux.xml") as extra:
            with (
                georeferencing_optional(),
                file.open(**profile) as dataset,
            ):
                if describe:
                    describe(dataset)
            return file.read(), bytes(extra.getbuffer()) if len(extra) else b""


def sidecar(reference: Georeference) -> bytes:
    """The `.aux.xml` that places a raster whose own format cannot; empty if it is on no map."""
    if not reference.on_map:
        return b""
    # A baseline TIFF holds none of it either. GDAL would give its RPCs a file of their own.
    bare = replace(reference, rpcs=None)
    content = one_pixel(bare, driver="GTiff", dtype="uint8", profile="BASELINE")[1]
    root = ElementTree.fromstring(content or b"<PAMDataset/>")
    if reference.rpcs:
        domain = ElementTree.SubElement(root, "Metadata", domain="RPC")
        for key, value in reference.rpcs.to_gdal().items():
            ElementTree.SubElement(domain, "MDI", key=key).text = value
    return ElementTree.tostring(root)


def with_categories(content: bytes, names: Mapping[int, str], bands: int = 1) -> bytes:
    """A sidecar, which may be empty, with the classes' names. rasterio cannot set those."""
    if not names:
        return content
    root = ElementTree.fromstring(content or b"<PAMDataset/>")
    for number in range(1, bands + 1):
        band = ElementTree.SubElement(root, "PAMRasterBand", band=str(number))
        categories = ElementTree.SubElement(band, "CategoryNames")
        for label in range(max(names) + 1):
            ElementTree.SubElement(categories, "Category").text = names.get(label, "")
    return ElementTree.tostring(root, "utf-8")
