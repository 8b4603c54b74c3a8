"""Shapes as an image on another image's grid."""

from collections.abc import Iterator

import numpy as np
import shapely
from rasterio import Affine
from rasterio.features import rasterize

from gpuseg.base.arrays import Array
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.windows import Window, cover
from gpuseg.io.gdal_errors import georeferencing_optional
from gpuseg.io.georeference import Georeference
from gpuseg.io.placement import Placement, near_longitude, transformed
from gpuseg.io.vectors import Features

BLOCK = 512  # shapes are drawn on a fixed grid, so that no window changes a pixel
SEGMENTS = 64  # that a shape's outline has at least, so that it bends with a projection
MARGIN = 2  # pixels round a block, at which shapes are cut off


class Rasterised(Source):
    """Each shape's value, or 0. Polygons cover the pixels whose centres are in them.

    Smaller shapes lie over larger ones, and one that holds no centre still covers a pixel.
    """

    def __init__(
        self,
        features: Features,
        place: Georeference,
        shape: tuple[int, int],
        values: Array | None = None,
    ) -> None:
        self.shape, self.dtype, self.files = (*shape, 1), np.dtype(np.uint8), features.files
        values = np.ones(len(features.shapes), np.uint8) if values is None else values
        shapes, owners = _in_pixels(features, place, shape), np.arange(len(values))
        while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
            shapes, index = shapely.get_parts(shapes, return_index=True)
            owners = owners[index]
        areas = shapely.area(shapes)
        shapes = np.where((areas > 0) & (areas < 1), shapely.point_on_surface(shapes), shapes)
        order = np.argsort(-areas, kind="stable")
        order = order[values[owners[order]] > 0]
        self._shapes, self._values = shapes[order], values[owners[order]]
        self._tree = shapely.STRtree(self._shapes)

    def touched(self) -> Iterator[Window]:
        """The blocks that may hold any shape."""
        for row in cover(self.shape[:2], BLOCK, self.shape[1]):
            blocks = (
                [b.moved(row.top, 0) for b in cover(row.shape, BLOCK)] if self._meet(row) else []
            )
            yield from filter(self._meet, blocks)

    def read(self, window: Window) -> Pixels:
        outer = window.grown(0, BLOCK, self.shape[:2])
        values = np.zeros(outer.shape, self.dtype)
        for block in cover(outer.shape, BLOCK):
            values[block.slices] = self._drawn(block.moved(outer.top, outer.left))
        return Pixels(values[window.within(outer).slices][:, :, None], None)

    def _meet(self, window: Window) -> list[int]:
        box = shapely.box(window.left, window.top, window.right, window.bottom)
        return sorted(self._tree.query(box, "intersects"))

    def _drawn(self, block: Window) -> Array | int:
        near = self._meet(block)
        top, left, bottom, right = np.add(block, (-MARGIN, -MARGIN, MARGIN, MARGIN))
        parts = shapely.clip_by_rect(self._shapes[near], left, top, right, bottom)
        pairs = [p for p in zip(parts, self._values[near], strict=True) if not p[0].is_empty]
        if not pairs:
            return 0
        corner = Affine.translation(block.left, block.top)
        with georeferencing_optional():
            return rasterize(pairs, block.shape, transform=corner, dtype=self.dtype)


def _in_pixels(features: Features, place: Georeference, shape: tuple[int, int]) -> Array:
    """The shapes in the image's pixels. Those that its projection cannot show are empty."""
    shapes, placement = features.shapes.copy(), Placement(place)
    crs = placement.crs
    foreign = bool(crs and features.crs and crs != features.crs)
    if foreign or placement.affine is None:
        shapes = shapely.segmentize(shapes, np.maximum(shapely.length(shapes) / SEGMENTS, 1e-9))
    points = shapely.get_coordinates(shapes)
    if foreign:
        points = transformed(features.crs, crs, points)[:, :2]
    if crs and crs.is_geographic:
        middle = placement(np.array([shape[::-1]]) / 2)[0, 0]
        if np.abs(points[:, 0] - middle).min() > 180 or foreign:
            points[:, 0] = near_longitude(points[:, 0], middle)
    if not place.on_map and points[:, 1].max() <= 0:  # as a GIS shows a plain picture
        points[:, 1] *= -1
    shapes = shapely.set_coordinates(shapes, points := placement.pixels_at(points))
    owners = np.repeat(np.arange(len(shapes)), shapely.get_num_coordinates(shapes))
    shapes[owners[~np.isfinite(points).all(1)]] = shapely.Point()
    return shapely.make_valid(shapes, method="structure")
