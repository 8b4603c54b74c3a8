"""GDAL, kept to local files, to the drivers that we mean and to a small cache."""

import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import rasterio
from rasterio.env import get_gdal_config, set_gdal_config
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader
from rasterio.session import DummySession

from gpuseg.io.gdal_errors import from_gdal, georeferencing_optional
from gpuseg.io.readers.decoder_warnings import decoder_warnings
from gpuseg.io.readers.raster import damaged

CACHE_BYTES = 32 << 20  # GDAL's own cache only passes blocks on: the chunks are cached by us
SIDECARS = (".msk", ".MSK", ".ovr", ".OVR")
OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # so that it looks for just the SIDECARS we checked
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # else damaged data decodes as grey
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # that path checks no checksum and misses truncation
    "GTIFF_IGNORE_READ_ERRORS": "NO",
    "GDAL_NETCDF_ASSUME_LONGLAT": "YES",  # where coordinates are degrees and no CRS is named
    "GDAL_VRT_ENABLE_PYTHON": "NO",
}
SIGNATURES = {
    "GTiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "PNG": (b"\x89PNG",),
    "JPEG": (b"\xff\xd8\xff",),
    "JP2OpenJPEG": (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51\0"),
    "netCDF": (b"CDF\x01", b"CDF\x02", b"CDF\x05"),
    "HDF5": (b"\x89HDF",),
}
HEADER_BYTES = 1024  # that GDAL knows a format by
BAD_JPEG = ("Corrupt JPEG data", "Premature end of JPEG")  # within a TIFF, only ever warnings

_lock = threading.Lock()
_thread = threading.local()
_readers = 0
_users_cache = 0


@dataclass(frozen=True)
class Dataset:
    """How to open one image of a file: the file itself, an overview, or one page of a TIFF."""

    path: Path
    driver: str
    offset: int | None = None  # of the page's directory
    variable: str | None = None  # of a NetCDF or HDF5 file
    options: Mapping[str, Any] = field(default_factory=dict)
    # If set, uncompressed rows are read past GDAL's blocks. That would not notice a short file.
    direct_until: int = 0

    def open(self) -> DatasetReader:
        """Open it, within `session`."""
        if re.search("[\ud800-\udfff]", str(self.path)):  # how Python holds undecodable bytes
            raise ValueError(
                f"{self.path!s} has a name or a folder that is not UTF-8, "
                "which GDAL cannot open: rename it".encode(errors="backslashreplace").decode()
            )
        _check_sidecars(self.path)
        if self.direct_until and self.path.stat().st_size < self.direct_until:
            raise damaged(self.path, "it ends before its pixels do")
        name = str(self.path) if self.offset is None else f"GTIFF_DIR:off:{self.offset}:{self.path}"
        if self.variable:
            name = f'{self.driver.removesuffix("Image").upper()}:"{self.path}":{self.variable}'
        # A TIFF palette's top byte is its 8-bit colour, where GDAL would guess at a divisor.
        options = {"COLOR_TABLE_MULTIPLIER": 256} if self.driver == "GTiff" else {}
        with (
            georeferencing_optional(),
            rasterio.Env(session=DummySession(), GTIFF_DIRECT_IO=bool(self.direct_until)),
        ):
            dataset = rasterio.open(name, driver=self.driver, **options, **self.options)
        if "OVERVIEW_FILE" in map(str.upper, dataset.tags(ns="OVERVIEWS")):
            dataset.close()
            raise ValueError(
                f"{self.path} names another file as its overviews, which is not followed: "
                "remove OVERVIEW_FILE from its metadata or its .aux.xml"
            )
        return dataset


def driver_of(path: Path) -> str | None:
    """The driver for a file's content, of those that we mean."""
    with path.open("rb") as file:
        start = file.read(HEADER_BYTES)
    known = (driver for driver, signs in SIGNATURES.items() if start.startswith(signs))
    return next(known, "VRT" if b"<VRTDataset" in start.partition(b"\0")[0] else None)


def _check_sidecars(path: Path) -> None:
    """GDAL would open these with any driver, and some drivers read other files or the network."""
    for suffix in SIDECARS:
        if (sidecar := Path(f"{path}{suffix}")).exists():
            try:
                Dataset(sidecar, "GTiff").open().close()
            except RasterioError as error:
                raise OSError(f"{sidecar} is not a readable TIFF: repair or remove it") from error


@contextmanager
def session(path: Path) -> Iterator[None]:
    """Apply our settings for a while, and report GDAL's errors as being about `path`."""
    try:
        with configured(), decoder_warnings("rasterio", BAD_JPEG) as warned:
            yield
    except Exception as error:
        if not from_gdal(error):
            raise
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        raise damaged(path, cause) from error
    if warned:
        raise damaged(path, warned[0])


@contextmanager
def configured() -> Iterator[None]:
    """Apply our settings on this thread. That takes as long as reading a block, unless nested."""
    if vars(_thread):
        yield
        return
    with _small_cache(), rasterio.Env(session=DummySession(), **OPTIONS):
        try:
            _thread.configured = True
            yield
        finally:
            vars(_thread).clear()


@contextmanager
def _small_cache() -> Iterator[None]:
    """The size is process-wide, so the first reader lowers it and the last one puts it back."""
    global _readers, _users_cache
    with _lock:
        if not _readers:
            _users_cache = get_gdal_config("GDAL_CACHEMAX")
            set_gdal_config("GDAL_CACHEMAX", min(_users_cache, CACHE_BYTES))
        _readers += 1
    try:
        yield
    finally:
        with _lock:
            _readers -= 1
            if not _readers and get_gdal_config("GDAL_CACHEMAX") == CACHE_BYTES:
                set_gdal_config("GDAL_CACHEMAX", _users_cache)
