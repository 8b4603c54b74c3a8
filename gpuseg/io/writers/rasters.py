"""Choose a raster's writer by its name."""

from collections.abc import Sequence
from pathlib import Path

from gpuseg.io import fingerprints
from gpuseg.io.atomic import StagedFiles
from gpuseg.io.outputs import GEOTIFF, OME, ZARR, has_suffix
from gpuseg.io.tile_store import TileStore
from gpuseg.io.writers import cog, gdal_encoding, npy, ome, png, tiff_stack
from gpuseg.io.writers.description import Description


def has_pyramid(path: Path, stack: bool) -> bool:
    """Whether the format holds coarser levels."""
    return has_suffix(path, *OME, ZARR) or (has_suffix(path, *GEOTIFF) and not stack)


def write(files: StagedFiles, path: Path, planes: Sequence[TileStore], about: Description) -> None:
    """Write an image or a stack, and any sidecar that places it or names its classes."""
    plain_tiff = has_suffix(path, *GEOTIFF) and not has_suffix(path, *OME)
    sidecar = b""
    if has_suffix(path, ZARR):
        from gpuseg.io.writers import ome_zarr

        with files.reserve(path) as folder:
            return ome_zarr.write(folder, planes, about)
    if plain_tiff and about.axes and about.reference.on_map:
        with files.reserve(path) as part:
            tiff_stack.write_bands(part, planes, about)
        sidecar = gdal_encoding.with_categories(b"", about.names, len(planes))
    else:
        with files.create(path) as file:
            if has_suffix(path, ".npy"):
                return npy.write(file, planes, about.axes, about.tags.get(fingerprints.TAG))
            if plain_tiff and not about.axes:
                sidecar = cog.write(file, planes[0], about)
            elif plain_tiff and planes[0].dtype.itemsize == 1:
                return tiff_stack.write_imagej(file, planes, about)
            elif has_suffix(path, ".png"):
                png.write(file, planes[0], about)
                sidecar = gdal_encoding.sidecar(about.reference)
            else:
                ome.write(file, planes, about)
                sidecar = gdal_encoding.sidecar(about.reference)
        if plain_tiff or sidecar:
            sidecar = gdal_encoding.with_categories(sidecar, about.names)
    if sidecar:
        with files.create(Path(f"{path}.aux.xml")) as file:
            file.write(sidecar)
