"""GeoJSON with one polygon for each region, for QGIS and QuPath."""

import json
from collections.abc import Iterable
from math import isfinite
from typing import Any, BinaryIO

import numpy as np
from rasterio.crs import CRS

from gpuseg.base.arrays import Array
from gpuseg.base.stacks import Axis
from gpuseg.io.writers.polygons import Polygon
from gpuseg.palette import PALETTE

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, allow_nan=False).encode


def write(
    file: BinaryIO, polygons: Iterable[Polygon], crs: CRS | None, axes: tuple[Axis, ...]
) -> None:
    """Write the regions one to a line."""
    file.write(_encode(_collection(crs)).removesuffix("]}").encode())
    separator, letters = "\n", [axis.name.lower() for axis in axes]
    for own, rings in polygons:
        properties = {name: _rounded(value) for name, value in own.items()}
        properties["objectType"] = "annotation"  # this, the next and the plane are QuPath's
        properties["classification"] = {
            "name": own["name"],
            "color": PALETTE[own["class"]].tolist(),
        }
        geometry: dict[str, Any] = {"type": "Polygon"}
        if letters:
            geometry["plane"] = {"c": -1, "z": 0, "t": 0} | {
                a: own.get(a, own["plane"]) for a in letters
            }
        start = _encode({"type": "Feature", "properties": properties, "geometry": geometry})
        file.write(f'{separator}{start.removesuffix("}}")},"coordinates":'.encode())
        for index, ring in enumerate(rings):  # one by one, as a background has very many
            file.write((b"," if index else b"[") + _coordinates(ring))
        file.write(b"]}}")
        separator = ",\n"
    file.write(b"\n]}\n")


def _rounded(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return float(f"{value:.9g}") if isfinite(value) else None


def _collection(crs: CRS | None) -> dict[str, Any]:
    """An empty collection. Longitude and latitude on WGS 84 need no naming."""
    named = {}
    authority = crs.to_authority(confidence_threshold=100) if crs else None
    if crs and authority not in (("EPSG", "4326"), ("OGC", "CRS84")):
        name = "urn:ogc:def:crs:{}::{}".format(*authority) if authority else crs.to_wkt()
        named = {"crs": {"type": "name", "properties": {"name": name}}}
    return {"type": "FeatureCollection", **named, "features": []}


def _coordinates(points: Array) -> bytes:
    whole = points.astype(np.int64)
    return _encode((whole if (whole == points).all() else points).tolist()).encode()
