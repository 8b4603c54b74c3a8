"""A georeferenced raster, as it lies over an image that is on another grid."""

from collections.abc import Sequence

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.origin import files_of, georeference_of
from gpuseg.base.sources import Pixels, Source
from gpuseg.base.windows import Window, cover
from gpuseg.io.georeference import Georeference
from gpuseg.io.placement import Placement, near_longitude, transformed

# GDAL places every STEP-th pixel, on a lattice that starts at the image's corner, so that no
# window changes the result. Projections bend by far less than a pixel in between.
STEP = 16
PART_SIDE = 512  # of the image, placed at a time
READ_PIXELS = 1 << 24  # of the raster, at most at a time
NUDGE = 1e-6  # of a raster's pixel, so that rounding does not decide where a centre is on an edge


def aligned(raster: Source, wanted: Georeference, shape: tuple[int, int]) -> Source:
    """The raster on an image's grid if both are georeferenced; else as it is, pixel for pixel."""
    own = georeference_of(raster)
    if not (own and own.on_map and wanted.on_map):
        return raster
    if raster.shape[:2] == shape and _ties(own) == _ties(wanted):
        return raster
    grids = own.transform, wanted.transform
    upright = all(t and not (t.b or t.d) for t in grids) and own.crs == wanted.crs
    simple = upright and not (own.crs and own.crs.is_geographic)
    return (_Rescaled if simple else Aligned)(raster, own, wanted, shape)


def _ties(place: Georeference) -> tuple[object, ...]:
    points = [(point.row, point.col, point.x, point.y) for point in place.gcps]
    return place.crs, place.transform or points or place.rpcs


class Aligned(Source):
    """Each pixel takes the raster's value at its centre, and is invalid beyond the raster.

    GDAL's warper places pixels differently in each window, and labels must not depend on tiles.
    """

    def __init__(
        self, raster: Source, own: Georeference, wanted: Georeference, shape: tuple[int, int]
    ) -> None:
        self.raster, self._own, self._wanted = raster, own, wanted
        self.shape, self.dtype = (*shape, raster.shape[2]), raster.dtype
        self.files = files_of([raster])

    def read(self, window: Window) -> Pixels:
        values = np.zeros((*window.shape, self.shape[2]), self.dtype)
        valid, (height, width, _) = np.zeros(window.shape, bool), self.raster.shape
        places = Placement(self._wanted), Placement(self._own)  # which threads cannot share
        for part in cover(window.shape, PART_SIDE):
            x, y = np.floor(self._in_raster(part.moved(*window[:2]), *places) + NUDGE)
            inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
            if inside.any():
                found = self._at(y[inside].astype(int), x[inside].astype(int))
                values[part.slices][inside], valid[part.slices][inside] = found
        return Pixels(values, None if valid.all() else valid)

    def _in_raster(self, window: Window, image: Placement, raster: Placement) -> Array:
        """Where each pixel's centre is, as x and y (2, h, w) in the raster's pixels."""
        rows, columns = (
            np.arange(span.start // STEP, (span.stop - 1) // STEP + 2) for span in window.slices
        )
        points = image(np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 2) * STEP + 0.5)
        if image.crs and raster.crs and image.crs != raster.crs:
            points = transformed(image.crs, raster.crs, points)[:, :2]
        if not (raster.crs and raster.crs.is_geographic):
            return _between(raster.pixels_at(points), rows, columns, window)
        # Longitudes run on across the window, and only then wrap to where the raster has them.
        points[:, 0] = near_longitude(points[:, 0], np.fmax.reduce(points[:, 0]))
        points = _between(points, rows, columns, window).reshape(2, -1).T
        middle = raster(np.array([self.raster.shape[1::-1]]) / 2)[0, 0]
        points[:, 0] = near_longitude(points[:, 0], middle)
        return raster.pixels_at(points).T.reshape(2, *window.shape)

    def _at(self, y: Array, x: Array) -> tuple[Array, Array]:
        """Values and their validity, in several reads if they lie all over the raster."""
        box = Window(int(y.min()), int(x.min()), int(y.max()) + 1, int(x.max()) + 1)
        if box.shape[0] * box.shape[1] <= READ_PIXELS:
            pixels, at = self.raster.read_many([box])[0], (y - box.top, x - box.left)
            return pixels.values[at], pixels.usable()[at]
        along = y if box.shape[0] > box.shape[1] else x
        first = along <= (along.min() + along.max()) // 2
        values, valid = np.empty((len(y), self.shape[2]), self.dtype), np.empty(len(y), bool)
        for half in (first, ~first):
            values[half], valid[half] = self._at(y[half], x[half])
        return values, valid


class _Rescaled(Aligned):
    """The same where both grids are upright in one CRS, so that rows and columns map apart."""

    def read(self, window: Window) -> Pixels:
        box = self._box(window)
        if box.shape[0] * box.shape[1] > READ_PIXELS:
            return super().read(window)
        read = self.raster.read_many([box])[0] if self.raster.on_device else self.raster.read(box)
        return self._spread(window, read)

    def read_many(self, windows: Sequence[Window]) -> list[Pixels]:
        boxes = list(map(self._box, windows))
        if sum(box.shape[0] * box.shape[1] for box in boxes) > READ_PIXELS:
            return super().read_many(windows)
        return list(map(self._spread, windows, self.raster.read_many(boxes)))

    def _lines(self, window: Window) -> list[tuple[Array, Array]]:
        """The raster's nearest row for each of a window's, and if it is there; then columns."""
        own, wanted, lines = self._own.transform, self._wanted.transform, []
        assert own and wanted
        steps = (wanted.e, wanted.f - own.f, own.e), (wanted.a, wanted.c - own.c, own.a)
        for span, (step, start, unit), size in zip(
            window.slices, steps, self.raster.shape, strict=False
        ):
            at = np.floor(((np.arange(span.start, span.stop) + 0.5) * step + start) / unit + NUDGE)
            lines.append((at.clip(0, size - 1).astype(int), (at >= 0) & (at < size)))
        return lines

    def _box(self, window: Window) -> Window:
        (y, _), (x, _) = self._lines(window)
        return Window(int(y.min()), int(x.min()), int(y.max()) + 1, int(x.max()) + 1)

    def _spread(self, window: Window, pixels: Pixels) -> Pixels:
        (y, rows), (x, columns) = self._lines(window)
        y, x = y - y.min(), x - x.min()
        values = pixels.values.transpose(2, 0, 1).take(x, 2).take(y, 1).transpose(1, 2, 0)
        valid = None if pixels.valid is None else pixels.valid.take(x, 1).take(y, 0)
        if not (rows.all() and columns.all()):
            valid = rows[:, None] & columns & (True if valid is None else valid)
        return Pixels(values, valid)


def _between(points: Array, rows: Array, columns: Array, window: Window) -> Array:
    """Interpolate the lattice's points (n, 2) to each pixel of a window (2, h, w)."""
    grid = points.T.reshape(2, len(rows), len(columns))
    for axis, lattice, span in zip((1, 2), (rows, columns), window.slices, strict=True):
        before, past = np.divmod(np.arange(span.start, span.stop) - lattice[0] * STEP, STEP)
        share = np.expand_dims(past / STEP, 2 - axis)
        grid = grid.take(before, axis) + np.diff(grid, axis=axis).take(before, axis) * share
    return grid
