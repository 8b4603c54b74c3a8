"""An xarray DataArray or Dataset, read by its dimensions' names and its CF attributes."""

import json
from collections.abc import Container
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS

from gpuseg.base import limits
from gpuseg.base.arrays import Array, is_dask
from gpuseg.base.sources import ArraySource, Source
from gpuseg.base.stacks import AXIS_NAMES, Axis, from_planes, sizes
from gpuseg.io.array_stacks import PlaneAxis
from gpuseg.io.conversions import Scaling, scaled, scaled_type
from gpuseg.io.georeference import Georeference
from gpuseg.io.nodata import is_colour_array, is_nodata

ROWS = ("y", "lat", "latitude", "northing", "row", "rows", "height")
COLUMNS = ("x", "lon", "long", "longitude", "easting", "col", "column", "columns", "width")
CHANNELS = ("band", "bands", "c", "channel", "channels", "rgb", "variable", "wavelength")
PLACING = ("grid_mapping", "crs")
FILL_ATTRIBUTES = ("_FillValue", "missing_value", "nodata")
ROUNDING = 1e-6  # of a pixel: coordinates this near the stated transform leave it as it is


def open_data_array(
    array: Any, channel_axis: int | None, plane_axis: PlaneAxis, raw: bool
) -> Source:
    """Wrap a DataArray or a Dataset. With `raw`, its scale and offset are not applied."""
    array, planes = _arranged(_as_array(array, raw), channel_axis, plane_axis)
    if not planes:
        return _open_plane(array, raw)
    limits.check_planes(prod(array.shape[:planes]))
    names = [AXIS_NAMES.get(str(dim).lower(), "Z") for dim in array.dims[:planes]]
    names = names if len({*names}) == planes else ["T", "Z"]
    axes = tuple(map(Axis, names, array.shape))
    return from_planes(axes, [_open_plane(array[at], raw) for at in np.ndindex(*sizes(axes))])


def like(
    values: Array, image: Any, channel_axis: int | None, plane_axis: PlaneAxis, name: str
) -> Any:
    """A DataArray of `values`, one for each pixel of `image`, with its coordinates and CRS."""
    import xarray

    image = _as_array(image, raw=True, load=False)
    array, _ = _arranged(image, channel_axis, plane_axis)
    dims = array.dims[: values.ndim]
    coords = {key: one.variable for key, one in array.coords.items() if {*one.dims} <= {*dims}}
    coords = {key: one for key, one in coords.items() if key in dims or key not in CHANNELS}
    attrs = {key: image.attrs[key] for key in PLACING if key in image.attrs} | {"_FillValue": 0}
    result = xarray.DataArray(values, coords, dims, name, attrs)
    result.encoding = {key: image.encoding[key] for key in PLACING if key in image.encoding}
    return result


def _as_array(data: Any, raw: bool, load: bool = True) -> Any:
    """A Dataset's variables with rows and columns become bands. Unless `load`, they are blank."""
    import xarray

    if isinstance(data, xarray.DataArray):
        return data
    images = {name: one for name, one in data.data_vars.items() if one.ndim >= 2}
    placed = {
        name: one for name, one in images.items() if _named(one, ROWS) and _named(one, COLUMNS)
    }
    if not (images := placed or images):
        raise ValueError("the Dataset has no variable with rows and columns")
    first = next(iter(images.values()))
    placing = {k: v for k, v in (data.attrs | first.attrs | first.encoding).items() if k in PLACING}
    data = data.set_coords({placing.get("grid_mapping", "spatial_ref")} & {*data.data_vars})
    if len(images) == 1 and _named(first, CHANNELS):
        return data[first.name]
    largest = data[max(images, key=lambda name: images[name].ndim)]
    array = largest.copy(data=np.broadcast_to(False, largest.shape))
    array = array.expand_dims({"variable": list(images)}, -1)
    if load:
        bands = {name: _decoded_variable(data[name], raw) for name in images}
        array = xarray.Dataset(bands).to_dataarray().transpose(*array.dims)
    array.attrs = placing
    return array


def _decoded_variable(variable: Any, raw: bool) -> Any:
    """Each variable has a fill and a scale of its own, so they become floats with NaN."""
    fills, scaling = _fills(variable), [] if raw else _scaling(variable)
    values = variable.astype(scaled_type(variable.dtype, scaling)) if fills or scaling else variable
    for fill in fills:
        values = values.where(variable != fill)
    for scale, offset in scaling[:1]:
        values = values * scale + offset
    return values


def _fills(array: Any) -> list[float]:
    stated = (np.ravel(array.attrs.get(name)).tolist() for name in FILL_ATTRIBUTES)
    return [fill for values in stated for fill in values if isinstance(fill, int | float)]


def _open_plane(array: Any, raw: bool) -> ArraySource:
    fills, scaling = _fills(array), [] if raw else _scaling(array)
    dtype = scaled_type(array.dtype, scaling) if scaling else array.dtype
    decode = partial(_decoded, fills=fills, scaling=scaling)
    source: ArraySource
    if is_dask(array):
        from gpuseg.base.dask_source import DaskSource

        data = array.data
        if fills or scaling:
            data = data.rechunk(dict.fromkeys(range(2, data.ndim), -1))
            data = data.map_blocks(decode, meta=np.ma.empty((0,) * data.ndim, dtype))
        source = DaskSource(data)
    else:
        source = ArraySource(_Decoding(array.variable, decode, array.shape, dtype))
    source.band_names, source.georeference = _band_names(array), _georeference(array)
    return source


@dataclass(frozen=True)
class _Decoding:
    """A variable of which only the parts that are asked for are loaded and decoded."""

    variable: Any
    decode: Any
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, index: tuple[slice, ...]) -> Array:
        return self.decode(np.asarray(self.variable[index]))


def _decoded(values: Array, fills: list[float], scaling: Scaling) -> Array:
    decoded = scaled(values, scaling) if scaling else values
    if not fills:
        return decoded
    hidden = np.logical_or.reduce([is_nodata(values, fill) for fill in fills])
    if values.ndim == 3 and is_colour_array(values.dtype, values.shape[2]):
        hidden &= hidden.all(2, keepdims=True)
    return np.ma.masked_array(decoded, hidden)


def _named(array: Any, names: Container[str]) -> list[Any]:
    return [dim for dim in array.dims if str(dim).lower() in names]


def _arranged(array: Any, channel_axis: int | None, plane_axis: PlaneAxis) -> tuple[Any, int]:
    """The array as planes, rows, columns and bands, and how many of its dimensions are planes."""

    def at(name: str, axis: int) -> Any:
        return array.dims[limits.whole_number(name, axis, -array.ndim, array.ndim - 1)]

    several = array.ndim > 2
    channels = [at("channel_axis", channel_axis)] if channel_axis is not None and several else []
    planes = [dim for dim in _named(array, AXIS_NAMES) if several and dim not in channels]
    if plane_axis is not None:
        planes = [at("plane_axis", axis) for axis in np.ravel(plane_axis).tolist()]
    else:
        planes = [dim for dim in planes if array.sizes[dim] > 1]
    rest = [dim for dim in array.dims if dim not in planes]
    grid = _named(array, ROWS)[:1] + _named(array, COLUMNS)[:1]
    if not channels and len(grid) == 2:
        channels = [dim for dim in rest if dim not in grid and array.sizes[dim] != 1]
    elif not channels and not (channels := _named(array, CHANNELS) if len(rest) > 2 else []):
        limits.check_channels_last(tuple(array.sizes[dim] for dim in rest))
        channels = rest[2:]
    if len(grid) < 2 or {*grid} & {*channels, *planes}:
        grid = [dim for dim in rest if dim not in channels]
    used = planes + grid + channels
    if len(grid) != 2 or len(channels) > 1 or len(planes) > 2 or len({*used}) < len(used):
        raise ValueError(
            f"the dimensions {dict(array.sizes)} are not planes, rows, columns and bands: "
            "select along some, or say which they are with plane_axis and channel_axis"
        )
    array = array.squeeze([dim for dim in array.dims if dim not in used])
    return array.transpose(*used), len(planes)


def _scaling(array: Any) -> Scaling:
    """CF's attributes, or the lists that rioxarray makes where the bands' tags differ."""
    scales = _per_band(array, array.attrs.get("scales", array.attrs.get("scale_factor", 1.0)))
    offsets = _per_band(array, array.attrs.get("offsets", array.attrs.get("add_offset", 0.0)))
    if scales is None or offsets is None:
        raise ValueError("the DataArray's scales and offsets attributes do not match its bands")
    scaling = list(zip(scales, offsets, strict=True))
    return [] if {*scaling} == {(1, 0)} else scaling


def _per_band(array: Any, values: Any) -> list[Any] | None:
    """An attribute's value for each band. A selection of bands keeps the whole file's list."""
    values, count = np.ravel(values).tolist(), _band_count(array)
    if len(values) == 1:
        return values * count
    numbers = np.ravel(array.coords["band"]) if "band" in array.coords else np.zeros(1)
    if (
        numbers.dtype.kind in "iu"
        and len(numbers) == count
        and 0 < numbers.min() <= numbers.max() <= len(values)
    ):
        return [values[number - 1] for number in numbers]
    return values if len(values) == count else None


def _band_count(array: Any) -> int:
    return array.shape[2] if array.ndim == 3 else 1


def _band_names(array: Any) -> tuple[str, ...]:
    labels = np.asarray(array[array.dims[2]]) if array.ndim == 3 else np.zeros(1)
    if labels.dtype.kind in "UOT":
        return tuple(map(str, labels))
    names = array.attrs.get("long_name")
    listed = isinstance(names, tuple | list) and all(names)
    return tuple(map(str, _per_band(array, names) or ())) if listed else ()


def _georeference(array: Any) -> Georeference | None:
    """The grid mapping's CRS, and a transform from the coordinates, which follow any slicing."""
    name = array.encoding.get("grid_mapping", array.attrs.get("grid_mapping", "spatial_ref"))
    mapping = array.coords[name].attrs if name in array.coords else {}
    crs = mapping.get("crs_wkt") or mapping.get("spatial_ref") or array.attrs.get("crs")
    stated = mapping.get("GeoTransform")
    if not crs and not stated:
        return None
    crs = CRS.from_user_input(crs) if crs else None
    transform = Affine.from_gdal(*map(float, stated.split())) if stated else Affine.identity()
    found = _from_coordinates(array, transform)
    if not transform.almost_equals(found, ROUNDING * abs(transform.determinant) ** 0.5):
        transform = found
    if not np.isfinite(transform.determinant):
        return Georeference(crs)
    if "gcps" in mapping:  # the coordinates are then the file's rows and columns
        return Georeference(crs, gcps=_control_points(mapping["gcps"], transform))
    return Georeference.on_grid(crs, None if transform.is_identity else transform)


def _from_coordinates(array: Any, stated: Affine) -> Affine:
    rows, columns = array.dims[:2]
    if rows in array.coords and columns in array.coords:
        across, left = _step_and_edge(np.asarray(array[columns]), stated.a)
        down, top = _step_and_edge(np.asarray(array[rows]), stated.e)
        return Affine(across, 0, left, 0, down, top)
    if {"xc", "yc"} <= {*array.coords} and min(array.shape[:2]) > 1:  # rioxarray's, if rotated
        corner = np.array([array[name].transpose(rows, columns)[:2, :2] for name in ("xc", "yc")])
        across, down = corner[:, 0, 1] - corner[:, 0, 0], corner[:, 1, 0] - corner[:, 0, 0]
        edge = corner[:, 0, 0] - (across + down) / 2
        return Affine(*np.column_stack([across, down, edge]).ravel().tolist())
    return stated


def _control_points(geojson: Any, window: Affine) -> tuple[GroundControlPoint, ...]:
    """rioxarray's points, for the part of the file that `window` describes."""
    points = []
    for feature in (json.loads(geojson) if isinstance(geojson, str) else geojson)["features"]:
        row = (feature["properties"]["row"] - window.f) / window.e
        column = (feature["properties"]["col"] - window.c) / window.a
        points.append(GroundControlPoint(row, column, *feature["geometry"]["coordinates"]))
    return tuple(points)


def _step_and_edge(centres: Array, stated: float) -> tuple[float, float]:
    """The spacing of pixel centres, or NaN if it is uneven, and where the first pixel starts."""
    step = float(centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else stated
    even = np.abs(centres - centres[0] - step * np.arange(len(centres))).max() <= abs(step) / 2
    return step if even else np.nan, float(centres[0]) - step / 2
