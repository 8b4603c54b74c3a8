"""Each region as a polygon with its measures, for any format."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.sources import Source
from gpuseg.io.placement import PixelAreas, Placement
from gpuseg.io.tile_store import TileStore
from gpuseg.io.writers.measures import measure
from gpuseg.regions.connected import ConnectedRegions
from gpuseg.regions.outlines import outlines

CURVE_STEP = 64  # control points and RPCs bend straight edges, so these get a vertex this often


class Polygon(NamedTuple):
    properties: dict[str, Any]
    rings: Iterator[Array]  # (n, 2) each; the outer one comes first, and runs left


def trace(
    regions: ConnectedRegions,
    ids: TileStore,
    image: Source | None,
    place: Placement,
    areas: PixelAreas,
    names: Mapping[int, str],
) -> Iterator[Polygon]:
    """The regions, in the scene's CRS or in pixels of level 0. `ids` count from 1."""
    origin, right, down = place(np.array([(0, 0), (1, 0), (0, 1)]))
    turn = 1 if np.linalg.det([right - origin, down - origin]) > 0 else -1
    pixels, columns = measure(ids, len(regions.labels), image, areas)
    for region, rings in outlines(ids.blocks(), ids.shape[:2], regions.bottoms):
        label = int(regions.labels[region])
        properties = {"class": label, "name": names.get(label, f"Class {label}")}
        properties |= {"region": region, "pixels": int(pixels[region])}
        properties |= {name: float(values[region]) for name, values in columns.items()}
        bent = rings if place.affine else map(_densified, rings)
        yield Polygon(properties, (place(ring[::turn]) for ring in bent))


def _densified(ring: Array) -> Array:
    """Add vertices where edges cross a grid, so that neighbours add the same ones."""
    steps = np.diff(ring, axis=0)
    units = np.repeat(np.sign(steps), np.abs(steps).sum(1), axis=0)
    points = ring[0] + np.cumsum(units, axis=0)
    turning = (units != np.roll(units, -1, axis=0)).any(1)
    on_grid = ((points % CURVE_STEP == 0) & (units != 0)).any(1)
    return np.vstack([ring[:1], points[turning | on_grid]])
