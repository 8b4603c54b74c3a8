"""A georeferenced mask, as it lies over an image that is on another grid."""

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.origin import files_of, georeference_of
from gpuseg.base.sources import Pixels, Source, kept_by
from gpuseg.base.windows import Window, cover
from gpuseg.io.georeference import Georeference
from gpuseg.io.placement import Placement, near_longitude, transformed

# GDAL places every STEP-th pixel, on a lattice that starts at the image's corner, so that no
# window changes the result. Projections bend by far less than a pixel in between.
STEP = 16
PART_SIDE = 512  # of the image, placed at a time
READ_PIXELS = 1 << 24  # of the mask, at most at a time
NUDGE = 1e-6  # of a mask's pixel, so that rounding does not decide where a centre is on an edge


def aligned(mask: Source, wanted: Georeference, shape: tuple[int, int]) -> Source:
    """The mask on an image's grid if both are georeferenced; else as it is, pixel for pixel."""
    own = georeference_of(mask)
    if not (own and own.on_map and wanted.on_map) or mask.shape[2] != 1:
        return mask
    if mask.shape[:2] == shape and _ties(own) == _ties(wanted):
        return mask
    return AlignedMask(mask, own, wanted, shape)


def _ties(place: Georeference) -> tuple[object, ...]:
    points = [(point.row, point.col, point.x, point.y) for point in place.gcps]
    return place.crs, place.transform or points or place.rpcs


class AlignedMask(Source):
    """True where a pixel's centre falls on a pixel that the mask keeps; false beyond the mask."""

    def __init__(
        self, mask: Source, own: Georeference, wanted: Georeference, shape: tuple[int, int]
    ) -> None:
        self.mask, self._own, self._wanted = mask, own, wanted
        self.shape, self.dtype, self.files = (*shape, 1), np.dtype(bool), files_of([mask])

    def read(self, window: Window) -> Pixels:
        keep = np.zeros(window.shape, bool)
        places = Placement(self._wanted), Placement(self._own)  # which threads cannot share
        for part in cover(window.shape, PART_SIDE):
            placed = part.within(Window(-window.top, -window.left, 0, 0))
            x, y = np.floor(self._in_mask(placed, *places) + NUDGE)
            inside = (x >= 0) & (x < self.mask.shape[1]) & (y >= 0) & (y < self.mask.shape[0])
            if inside.any():
                keep[part.slices][inside] = self._at(y[inside].astype(int), x[inside].astype(int))
        return Pixels(keep[:, :, None], None)

    def _in_mask(self, window: Window, image: Placement, mask: Placement) -> Array:
        """Where each pixel's centre is, as x and y (2, h, w) in the mask's pixels."""
        rows, columns = (
            np.arange(span.start // STEP, (span.stop - 1) // STEP + 2) for span in window.slices
        )
        points = image(np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 2) * STEP + 0.5)
        if image.crs and mask.crs and image.crs != mask.crs:
            points = transformed(image.crs, mask.crs, points)[:, :2]
        if not (mask.crs and mask.crs.is_geographic):
            return _between(mask.pixels_at(points), rows, columns, window)
        # Longitudes run on across the window, and only then wrap to where the mask has them.
        points[:, 0] = near_longitude(points[:, 0], np.fmax.reduce(points[:, 0]))
        points = _between(points, rows, columns, window).reshape(2, -1).T
        middle = mask(np.array([self.mask.shape[1::-1]]) / 2)[0, 0]
        points[:, 0] = near_longitude(points[:, 0], middle)
        return mask.pixels_at(points).T.reshape(2, *window.shape)

    def _at(self, y: Array, x: Array) -> Array:
        """Look pixels up, in several reads if they are spread over much of the mask."""
        box = Window(int(y.min()), int(x.min()), int(y.max()) + 1, int(x.max()) + 1)
        if box.shape[0] * box.shape[1] <= READ_PIXELS:
            return kept_by(self.mask.read_many([box])[0])[y - box.top, x - box.left]
        along = y if box.shape[0] > box.shape[1] else x
        first, keep = along <= (along.min() + along.max()) // 2, np.empty(len(y), bool)
        for half in (first, ~first):
            keep[half] = self._at(y[half], x[half])
        return keep


def _between(points: Array, rows: Array, columns: Array, window: Window) -> Array:
    """Interpolate the lattice's points (n, 2) to each pixel of a window (2, h, w)."""
    grid = points.T.reshape(2, len(rows), len(columns))
    for axis, lattice, span in zip((1, 2), (rows, columns), window.slices, strict=True):
        before, past = np.divmod(np.arange(span.start, span.stop) - lattice[0] * STEP, STEP)
        share = np.expand_dims(past / STEP, 2 - axis)
        grid = grid.take(before, axis) + np.diff(grid, axis=axis).take(before, axis) * share
    return grid
