"""A stack in a `.tif`: ImageJ's hyperstack, or on a map a GeoTIFF with a band for each plane."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import rasterio
import tifffile
from rasterio.windows import Window

from gpuseg.base.stacks import sizes
from gpuseg.io.gdal_errors import georeferencing_optional
from gpuseg.io.tile_store import BLOCK, TileStore, deflate
from gpuseg.io.writers.description import Description


def write_imagej(file: BinaryIO, planes: Sequence[TileStore], about: Description) -> None:
    """Write 8-bit planes, with their voxel size. ImageJ keeps time outermost."""
    order = np.arange(len(planes)).reshape(sizes(about.axes))
    if about.axes[0].name == "Z":
        order = order.T
    axes, place = sorted(about.axes), about.reference
    metadata: dict[str, Any] = {"axes": "".join(axis.name for axis in axes) + "YX"}
    metadata["Info"] = "\n".join(f"{name} = {text}" for name, text in about.tags.items())
    steps = {"spacing" if axis.name == "Z" else "finterval": axis.step for axis in axes}
    metadata |= {name: step for name, step in steps.items() if step}
    resolution = None
    if place.pixel_size:
        resolution = 1 / place.pixel_size[0], 1 / place.pixel_size[1]
        metadata["unit"] = "um" if place.unit == "µm" else "m"
        if "spacing" not in metadata:  # which would mean one unit
            metadata["zunit"] = "pixel"
    tifffile.imwrite(
        file,
        (deflate(rows) for index in order.ravel().tolist() for rows in planes[index].rows()),
        shape=(*order.shape, *planes[0].shape[:2]),
        dtype=np.uint8,
        imagej=True,
        compression="zlib",
        rowsperstrip=BLOCK,
        colormap=about.colormap,
        resolution=resolution,
        metadata=metadata,
    )


def write_bands(path: Path, planes: Sequence[TileStore], about: Description) -> None:
    """Write the planes in order, as a GIS expects a time series."""
    (height, width, _), dtype = planes[0].shape, planes[0].dtype.name
    profile = {"height": height, "width": width, "count": len(planes), "dtype": dtype, "nodata": 0}
    profile |= {"tiled": True, "blockxsize": BLOCK, "blockysize": BLOCK, "compress": "deflate"}
    profile |= {"interleave": "band", "photometric": "minisblack", "bigtiff": "if_safer"}
    with rasterio.Env(GDAL_PAM_ENABLED=False):
        with georeferencing_optional():
            dataset = rasterio.open(path, "w", "GTiff", **profile, **about.reference.as_profile())
        with dataset:
            dataset.update_tags(**about.tags)
            for band, plane in enumerate(planes, 1):
                for window, values in plane.blocks():
                    dataset.write(values, band, Window.from_slices(*window.slices))
