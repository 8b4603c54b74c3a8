"""Inputs for the reading tests."""

import warnings

import numpy as np
import pyogrio.raw
import rasterio
import shapely

from gpuseg.base.windows import Window


def noise(*shape, dtype=np.uint8, seed=0):
    """Random values that are never 0."""
    top = 255 if dtype == np.uint8 else 30_000
    return np.random.default_rng(seed).integers(1, top, shape).astype(dtype)


def save(path, values, then=None, driver="GTiff", **profile):
    """Write (H, W) or (H, W, bands) with GDAL, calling `then` on the dataset."""
    values = np.atleast_3d(values).transpose(2, 0, 1)
    size = dict(zip(("count", "height", "width"), values.shape, strict=True))
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", driver, dtype=values.dtype, **size, **profile) as dataset,
    ):
        dataset.write(values)
        if then:
            then(dataset)
    return path


def usable(image):
    return image.read(Window(0, 0, *image.shape[:2])).usable()


def save_shapes(path, shapes, crs, **fields):
    """Write Shapely geometries. A shapefile, which holds one kind, gets points as tiny squares."""
    if str(path).endswith(".shp"):
        shapes = [shape if shape.area else shape.buffer(1e-3).envelope for shape in shapes]
    columns = [
        np.array(one, object if isinstance(one[0], str) else None) for one in fields.values()
    ]
    wkb = shapely.to_wkb(shapes)
    pyogrio.raw.write(str(path), wkb, columns, list(fields), crs=crs, geometry_type="Unknown")
    return path
