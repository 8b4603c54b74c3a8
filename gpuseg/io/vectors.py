"""Polygons, lines and points from a GeoPackage, a shapefile or GeoJSON, through pyogrio."""

import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.crs import CRS

from gpuseg.base.arrays import Array
from gpuseg.base.notices import ImageNotice
from gpuseg.io.extras import needing
from gpuseg.io.gdal_errors import ignoring
from gpuseg.io.readers.raster import damaged

with needing("vectors", "a vector file"):
    import pyogrio.errors
    import pyogrio.raw
    import shapely
    from shapely.errors import GEOSException

SIGNATURES = {".gpkg": b"SQLite format 3\0", ".shp": b"\0\0\x27\x0a"}
SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")


@dataclass(frozen=True)
class Features:
    """A file's shapes, with each field's value for each of them."""

    path: Path
    shapes: Array  # of Shapely geometries
    fields: dict[str, Array]
    crs: CRS | None

    @property
    def files(self) -> list[Path]:
        parts = SHAPEFILE_PARTS if self.path.suffix.lower() == ".shp" else ()
        return [self.path, *filter(Path.exists, map(self.path.with_suffix, parts))]


def read(path: Path) -> Features:
    """Read a local file whole. Raises OSError if it is damaged, and ValueError if it is empty."""
    path = path.absolute()
    try:
        content, stated = _checked(path)
        with ignoring(module="pyogrio"):  # GDAL's remarks on what it has put right
            layers = {
                n: name for n, (name, kind) in enumerate(pyogrio.list_layers(content)) if kind
            }
            if len(layers) > 1:
                names = ", ".join(layers.values())
                raise ValueError(f"{path} has the layers {names}: export the one that is meant")
            meta, _, wkb, columns = pyogrio.raw.read(content, *layers, force_2d=True)
        shapes = shapely.from_wkb(wkb if layers else [], on_invalid="fix")
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, GEOSException) as error:
        raise damaged(path, error) from error
    present = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    present &= np.isfinite(shapely.length(shapes)) & np.isfinite(shapely.bounds(shapes)).all(1)
    if not present.any():
        raise ValueError(f"{path} holds no polygon, line or point that can be read")
    if lost := np.count_nonzero(~present):
        message = f"{path.name}: {lost} features have no shape that can be read, and are left out"
        warnings.warn(message, ImageNotice, stacklevel=2)
    shapes = shapes[present]
    # GeoJSON that names no CRS is in degrees, unless its numbers cannot be.
    degrees = np.abs(shapely.total_bounds(shapes)).reshape(2, 2).max(0) <= (360, 90)
    crs = CRS.from_user_input(meta["crs"]) if meta["crs"] and (stated or degrees.all()) else None
    fields = {name: column[present] for name, column in zip(meta["fields"], columns, strict=True)}
    return Features(path, shapes, fields, crs)


def _checked(path: Path) -> tuple[Path | bytes, bool]:
    """What GDAL may read, as it follows other formats to the network; and if a CRS is stated."""
    if signature := SIGNATURES.get(path.suffix.lower()):
        with path.open("rb") as file:
            if file.read(len(signature)) != signature:
                raise damaged(path, f"it is not a {path.suffix} file")
        return path, True
    try:
        content = json.loads(path.read_bytes(), object_hook=_without_links)
    except (ValueError, RecursionError) as error:
        raise damaged(path, error) from error
    # QuPath also exports a bare list of features, and other programs one feature or geometry.
    crs = content.pop("crs", None) if isinstance(content, dict) else None
    parts = content.get("features", [content]) if isinstance(content, dict) else content
    if not isinstance(parts, list) or not all(isinstance(part, dict) for part in parts):
        raise damaged(path, "it is not GeoJSON")
    features = [{"type": "Feature", "geometry": p} if "coordinates" in p else p for p in parts]
    shapes = [one["geometry"] for one in features if isinstance(one.get("geometry"), dict)]
    if len({json.dumps(shape.get("plane"), sort_keys=True) for shape in shapes}) > 1:  # QuPath's
        raise ValueError(f"{path} has shapes on several planes: export those of one plane")
    collection = {"type": "FeatureCollection", "crs": crs, "features": features}
    return json.dumps(collection).replace("<", "\\u003c").encode(), bool(crs)


def _without_links(member: dict[str, Any]) -> dict[str, Any]:
    for crs in (value for name, value in member.items() if name.lower() == "crs"):
        if isinstance(crs, dict) and not (
            set(crs) == {"type", "properties"} and str(crs["type"]).lower() in ("name", "epsg")
        ):
            raise ValueError("its CRS is a link, which is not followed: name it instead")
    return member
