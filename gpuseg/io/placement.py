"""Where pixel corners lie on a map or a slide, and how much area a pixel covers."""

import warnings
from functools import cached_property

import numpy as np
import rasterio
from rasterio import Affine, warp
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.transform import GCPTransformer, RPCTransformer

from gpuseg.base.arrays import Array
from gpuseg.base.windows import Window
from gpuseg.io.gdal_errors import from_gdal
from gpuseg.io.georeference import Georeference

GEOCENTRIC = "EPSG:4978"  # metres from the Earth's centre, so no pole or date line is special
SAMPLES = 129  # a side; between them, even a whole globe's pixel areas are within 0.01%
TRIAL_POINTS = 61
TRUE_TO_SCALE = 0.01  # UTM and national grids are within this, and keep their round figures


class Placement:
    """Turns pixel coordinates into the scene's own, or into pixels of a slide's level 0."""

    def __init__(self, reference: Georeference) -> None:
        self.crs: CRS | None = reference.crs
        self.affine: Affine | None = reference.transform
        self._model: GCPTransformer | RPCTransformer | None = None
        try:
            with rasterio.Env():  # which keeps GDAL's own messages off stderr
                if self.affine is None and reference.gcps:
                    self._model = GCPTransformer(_unwrapped(reference))
                elif self.affine is None and reference.rpcs:
                    self._model, self.crs = RPCTransformer(reference.rpcs), CRS.from_epsg(4326)
        except Exception as error:
            if not (from_gdal(error) or isinstance(error, ValueError)):
                raise
            message = "the control points or RPCs do not place the image: products are in pixels"
            warnings.warn(message, stacklevel=1)
        if self.affine is None and self._model is None:
            # QuPath counts from the corner of a slide's scanned area.
            (across, down), (left, top) = reference.downsample, reference.origin
            self.affine, self.crs = Affine(across, 0, -left, 0, down, -top), None

    def __call__(self, points: Array) -> Array:
        """Map points (n, 2) of x and y, counted from the image's corner."""
        if self._model is not None:
            x, y = points.T.astype(float)
            return np.stack(self._model.xy(y, x, offset="ul"), 1)
        matrix = np.array(self.affine).reshape(3, 3)
        # Term by term, so that a corner that two polygons share rounds the same way in both.
        return points[:, :1] * matrix[:2, 0] + points[:, 1:] * matrix[:2, 1] + matrix[:2, 2]

    def pixels_at(self, points: Array) -> Array:
        """The reverse of a call: x and y in pixels, NaN for NaN."""
        if self.affine is not None:
            matrix = np.array(~self.affine).reshape(3, 3)
            return points[:, :1] * matrix[:2, 0] + points[:, 1:] * matrix[:2, 1] + matrix[:2, 2]
        assert self._model is not None
        known, pixels = np.isfinite(points).all(1), np.full(points.shape, np.nan)
        if known.any():
            pixels[known] = np.stack(self._model.rowcol(*points[known].T, op=np.positive)[::-1], 1)
        return pixels


def _unwrapped(reference: Georeference) -> list[GroundControlPoint]:
    """Control points whose longitudes run on past 180 degrees, rather than jump there."""
    points = list(reference.gcps)
    if reference.crs is None or not reference.crs.is_geographic:
        return points
    longitudes = np.array([point.x for point in points])
    moved = near_longitude(longitudes, longitudes.max())
    if np.ptp(longitudes) <= 180 or np.ptp(moved) >= 180:
        return points
    return [
        GroundControlPoint(p.row, p.col, x, p.y, p.z)
        for p, x in zip(points, moved.tolist(), strict=True)
    ]


def near_longitude(longitudes: Array, centre: float) -> Array:
    """The same meridians, in degrees within half a turn of `centre`."""
    return longitudes - 360 * np.round((longitudes - centre) / 360)


class PixelAreas:
    """The area of each pixel: in square metres on the ground, or square micrometres on a slide."""

    def __init__(self, reference: Georeference, shape: tuple[int, int]) -> None:
        self._placement = Placement(reference)
        self._places = [np.linspace(0.5, length - 0.5, min(SAMPLES, length)) for length in shape]
        self.unit: str | None = "m2"
        self.constant: float | None = None
        crs, affine = self._placement.crs, self._placement.affine
        if crs is not None and affine is not None and not crs.is_geographic:
            nominal = abs(affine.determinant) * crs.units_factor[1] ** 2
            if self._grid is None or np.abs(self._grid / nominal - 1).max() <= TRUE_TO_SCALE:
                self.constant = nominal
        elif reference.pixel_size and reference.unit == "µm":
            self.unit, self.constant = "um2", reference.pixel_size[0] * reference.pixel_size[1]
        elif reference.pixel_size and crs is None:
            self.constant = reference.pixel_size[0] * reference.pixel_size[1]
        elif crs is None or self._grid is None:
            self.unit = None

    def within(self, window: Window) -> Array:
        """The areas of a window's pixels, where they are not `constant`."""
        areas = self._grid
        assert areas is not None
        for axis, (places, span) in enumerate(zip(self._places, window.slices, strict=True)):
            at = np.interp(np.arange(span.start, span.stop) + 0.5, places, np.arange(len(places)))
            before, share = at.astype(int), np.expand_dims(at % 1, 1 - axis)
            after = areas.take(before + 1, axis, mode="clip")
            areas = areas.take(before, axis) * (1 - share) + after * share
        return areas

    @cached_property
    def _grid(self) -> Array | None:
        """Ground areas at the sampled places, or None if the image is not on the Earth."""
        from scipy.ndimage import distance_transform_edt

        y, x = np.meshgrid(*self._places, indexing="ij")
        steps = np.array([(-0.25, 0), (0.25, 0), (0, -0.25), (0, 0.25)])
        points = np.stack([x, y], -1)[:, :, None] + steps
        on_map = self._placement(points.reshape(-1, 2))
        spots = transformed(self._placement.crs, GEOCENTRIC, on_map)
        left, right, upper, lower = np.moveaxis(spots.reshape(*x.shape, 4, 3), 2, 0)
        areas = 4 * np.linalg.norm(np.cross(right - left, lower - upper), axis=-1)
        unknown = np.isnan(areas)  # such as the space round a full-disc image
        if unknown.all():
            return None
        return areas[tuple(distance_transform_edt(unknown, None, False, True))]


def transformed(crs: CRS, to: CRS | str, points: Array) -> Array:
    """Points (n, 2) as x, y and z in another CRS, and NaN outside either.

    One such point fails a whole call, so failures are narrowed down, unless a spread of single
    points all fail: then the two systems have nothing in common.
    """

    def attempt(part: Array) -> Array | None:
        try:
            with rasterio.Env():
                spots = np.transpose(warp.transform(crs, to, *part.T, np.zeros(len(part))))
        except Exception as error:
            if not from_gdal(error):
                raise
            return None
        return np.where(np.isfinite(spots), spots, np.nan)

    def narrowed(part: Array) -> Array:
        if (spots := attempt(part)) is not None:
            return spots
        spread = part[:: -(-len(part) // TRIAL_POINTS)]
        if all(attempt(point[None]) is None for point in spread):
            return np.full((len(part), 3), np.nan)
        return np.vstack([narrowed(half) for half in np.array_split(part, 2)])

    return narrowed(points)
