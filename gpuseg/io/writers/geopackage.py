"""A GeoPackage with one polygon for each region, through pyogrio."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
from rasterio.crs import CRS

from gpuseg.io.extras import needing
from gpuseg.io.gdal_errors import ignoring
from gpuseg.io.writers.polygons import Polygon

with needing("vectors", "a GeoPackage"):
    import pyogrio.errors
    import pyogrio.raw
    import shapely

LAYER = "regions"
BATCH = 1 << 15  # polygons that are held at a time
VERSION = "1.2"  # older releases of QGIS warn of later ones


def write(path: Path, polygons: Iterable[Polygon], crs: CRS | None) -> None:
    """Write a new file with one layer."""
    rest, first = iter(polygons), True
    while (batch := list(islice(rest, BATCH))) or first:
        shapes = [shapely.Polygon(next(one.rings), list(one.rings)).wkb for one in batch]
        fields = list(batch[0].properties) if batch else []
        columns = [np.array([one.properties[field] for one in batch]) for field in fields]
        try:
            with ignoring(message="'crs' was not provided"):
                pyogrio.raw.write(
                    path,
                    np.array(shapes, object),
                    [one.astype(object) if one.dtype.kind == "U" else one for one in columns],
                    fields,
                    layer=LAYER,
                    driver="GPKG",
                    geometry_type="Polygon",
                    crs=crs.to_wkt() if crs else None,
                    append=not first,
                    dataset_options={"VERSION": VERSION} if first else None,
                )
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
            raise OSError(f"the GeoPackage cannot be written: {error}") from error
        first = False
