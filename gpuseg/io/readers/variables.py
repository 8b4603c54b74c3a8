"""The variables of a NetCDF or HDF5 file, as the bands of one image."""

from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path

from gpuseg.base import limits
from gpuseg.base.stacks import AXIS_NAMES, Axis, Stack
from gpuseg.io.readers import gdal
from gpuseg.io.readers.band_stack import Part, open_parts
from gpuseg.io.readers.encoded import EncodedRaster, Layout, bands_as_planes
from gpuseg.io.readers.gdal import Dataset
from gpuseg.io.readers.raster import Raster, ReadOptions

HDF5_SUFFIXES = (".h5", ".hdf5", ".he5", ".hdf")
COORDINATES = ("lat", "latitude", "lon", "long", "longitude", "x", "y", "xc", "yc")
BOUNDS = ("_bnds", "_bounds")


def open_variables(path: Path, netcdf: bool, options: ReadOptions) -> Raster | Stack:
    """Open the variables that `bands` names, or else all of the largest size but coordinates."""
    found = _variables(path, netcdf or path.suffix.lower() not in HDF5_SUFFIXES)
    named = {band.casefold() for band in options.bands or () if isinstance(band, str)}
    usual = {name: shape for name, (_, shape) in found.items() if not _is_coordinate(name)}
    largest = max(usual.values(), key=prod, default=None)
    names = [name for name, shape in usual.items() if shape == largest]
    # Band numbers count through the usual variables, so that they mean the same each time.
    if others := [name for name in found if name.casefold() in named and name not in names]:
        names = [name for name in names if name.casefold() in named] + others
    if not names:
        raise ValueError(f"{path} holds no variable with rows and columns")
    parts = [Part(name, name, partial(_open, found[name][0])) for name in names]
    return open_parts(parts, options)


def _is_coordinate(name: str) -> bool:
    return name.rpartition("/")[2].lower() in COORDINATES or name.endswith(BOUNDS)


def _variables(path: Path, netcdf: bool) -> dict[str, tuple[Dataset, tuple[int, int]]]:
    whole = Dataset(path, "netCDF" if netcdf else "HDF5")
    with gdal.session(path):
        with whole.open() as dataset:
            tags = dataset.tags(ns="SUBDATASETS")
            if dataset.count:  # its only variable
                name = dataset.tags(1).get(
                    "NETCDF_VARNAME", "band 1" if dataset.count == 1 else "data"
                )
                return {name: (whole, dataset.shape)}
        found = {}
        for name in (text.rpartition('":')[2] for tag, text in tags.items() if "NAME" in tag):
            variable = replace(whole, driver="netCDF" if netcdf else "HDF5Image", variable=name)
            with variable.open() as dataset:
                found[name.strip('/"')] = variable, dataset.shape
        return found


def _open(variable: Dataset, options: ReadOptions) -> Raster | Stack:
    with gdal.session(variable.path), variable.open() as dataset:
        tags, count, shape = dataset.tags(), dataset.count, dataset.shape
    if shape[1] <= limits.FEW_BANDS < min(count, shape[0]):
        raise ValueError(
            f"{variable.path} has its bands last, which GDAL does not read: open the variable "
            "with xarray or h5py, and pass that"
        )
    layout = Layout(
        "NetCDF" if variable.driver == "netCDF" else "HDF5", variable, [variable], (shape,)
    )
    axes = [
        Axis(AXIS_NAMES.get(dim.lower(), ""), int(tags[f"NETCDF_DIM_{dim}_DEF"][1:].split(",")[0]))
        for dim in filter(None, tags.get("NETCDF_DIM_EXTRA", "").strip("{}").split(","))
    ]
    axes = [axis for axis in axes if axis.size > 1]
    if axes and options.channel_axis is None and len({a.name for a in axes} - {""}) == len(axes):
        return bands_as_planes(layout, options, tuple(axes))
    if options.plane_axis is not None and count > 1:
        return bands_as_planes(layout, options, (Axis("Z", count),))
    return EncodedRaster(layout, options)
