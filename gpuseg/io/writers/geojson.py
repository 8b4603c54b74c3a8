"""GeoJSON with one polygon for each region, for QGIS and QuPath."""

import json
from typing import Any, BinaryIO

import numpy as np
from rasterio.crs import CRS

from gpuseg.base.arrays import Array
from gpuseg.io.georeference import Georeference
from gpuseg.io.placement import Placement
from gpuseg.palette import PALETTE
from gpuseg.regions.connected import ConnectedRegions
from gpuseg.regions.outlines import outlines

CURVE_STEP = 64  # control points and RPCs bend straight edges, so these get a vertex this often
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, allow_nan=False).encode


def write(
    file: BinaryIO, regions: ConnectedRegions, shape: tuple[int, int], reference: Georeference
) -> None:
    """Write the regions one to a line, in the scene's CRS or in pixels of level 0."""
    place = Placement(reference)
    origin, right, down = place(np.array([(0, 0), (1, 0), (0, 1)]))
    turn = 1 if np.linalg.det([right - origin, down - origin]) > 0 else -1  # outer rings run left
    file.write(_encode(_collection(place.crs)).removesuffix("]}").encode())
    separator = "\n"
    for region, rings in outlines(regions.ids(), shape, regions.bottoms):
        if place.affine is None:
            rings = [_densified(ring) for ring in rings]
        label = int(regions.labels[region])
        properties = {
            "class": label,
            "region": region,
            "pixels": int(regions.sizes[region]),
            "objectType": "annotation",  # this and the next are QuPath's
            "classification": {"name": f"Class {label}", "color": PALETTE[label].tolist()},
        }
        start = _encode({"type": "Feature", "properties": properties}).removesuffix("}")
        file.write(f'{separator}{start},"geometry":{{"type":"Polygon","coordinates":'.encode())
        for index, ring in enumerate(rings):  # one by one, as a background has very many
            file.write((b"," if index else b"[") + _coordinates(place(ring[::turn])))
        file.write(b"]}}")
        separator = ",\n"
    file.write(b"\n]}\n")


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


def _densified(ring: Array) -> Array:
    """Add vertices where edges cross a grid, so that neighbours add the same ones."""
    steps = np.diff(ring, axis=0)
    units = np.repeat(np.sign(steps), np.abs(steps).sum(1), axis=0)
    points = ring[0] + np.cumsum(units, axis=0)
    turning = (units != np.roll(units, -1, axis=0)).any(1)
    on_grid = ((points % CURVE_STEP == 0) & (units != 0)).any(1)
    return np.vstack([ring[:1], points[turning | on_grid]])
