"""Which files may be written: never an input, and an existing one only when told to."""

import errno
import json
import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

# GDAL and QGIS trust these over the raster itself: statistics, pyramids, masks and placement.
SIDECAR_ENDINGS: tuple[str, ...] = (".aux.xml", ".ovr", ".msk", ".msk.ovr", ".vat.dbf")
SIDECAR_ENDINGS += ("-wal", "-journal")  # SQLite would play these back into a new GeoPackage
WORLD_FILES = {".tif": ".tfw", ".tiff": ".tfw", ".png": ".pgw", ".jpg": ".jgw", ".jpeg": ".jgw"}


class Inputs:
    """Files that are never replaced or removed, under any name or link."""

    def __init__(self, paths: Iterable[PathLike] = ()) -> None:
        self._identities = {_identity(path) for path in paths} - {None}

    def __contains__(self, path: PathLike) -> bool:
        return _identity(path) in self._identities


def check_apart(paths: Iterable[Path], inputs: Inputs) -> None:
    """Raise ValueError if a destination is an input, or two are the same file."""
    seen = set()
    for path in paths:
        if path in inputs or any(file in inputs for file in zarr_metadata(path)):
            raise ValueError(f"{path} is an input, which is never replaced: choose another name")
        # Without case, which the usual file systems of macOS and Windows ignore.
        name = os.path.realpath(path).casefold()
        if name in seen:
            raise ValueError(f"two outputs would be written to {path}: give each its own name")
        seen.add(name)


def check_destinations(paths: Sequence[Path], inputs: Inputs, overwrite: bool) -> None:
    """Raise ValueError or OSError unless all of `paths` can be written now."""
    check_apart(paths, inputs)
    for path in paths:
        if path.exists() and not path.is_file() and zarr_tags(path) is None:
            raise ValueError(f"{path} is a folder or a device: give the name of a file")
        if not overwrite:
            _check_free(path, inputs)
        folder = folder_of(path)
        if not folder.is_dir():
            raise FileNotFoundError(errno.ENOENT, "its folder does not exist", str(path))
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None


def zarr_metadata(path: Path) -> list[Path]:
    """The files that make a folder a Zarr group."""
    return [path / name for name in (".zattrs", "zarr.json") if (path / name).is_file()]


def zarr_tags(path: Path) -> dict[str, str] | None:
    """The tags of a Zarr folder that gpuseg wrote, which alone may be replaced; else None."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if path.name.lower().endswith(".zarr"):
            return dict(json.loads((path / ".zattrs").read_bytes())["gpuseg"])
    return None


def folder_of(path: Path) -> Path:
    """The folder that a destination really is in: a link is written through, not replaced."""
    return Path(os.path.realpath(path)).parent


def sidecars(path: Path, inputs: Inputs) -> list[Path]:
    """The files beside `path` that would misdescribe a new raster of that name."""
    found = []
    for name in dict.fromkeys([folder_of(path) / Path(os.path.realpath(path)).name, path]):
        found += [Path(f"{name}{ending}") for ending in SIDECAR_ENDINGS]
        if world := WORLD_FILES.get(name.suffix.lower()):
            found.append(Path(f"{name}w"))
            # `a.tfw` places `a.tiff` as well as `a.tif`, and is left to it.
            sharers = [name.with_suffix(s) for s in WORLD_FILES if WORLD_FILES[s] == world]
            if not any(other != name and other.exists() for other in sharers):
                found.append(name.with_suffix(world))
    return [sidecar for sidecar in found if _identity(sidecar) and sidecar not in inputs]


def _check_free(path: Path, inputs: Inputs) -> None:
    advice = "pass --overwrite (overwrite=True in Python) to replace it"
    if os.path.lexists(path):
        raise FileExistsError(f"{path} exists: {advice}")
    if stale := sidecars(path, inputs):
        raise FileExistsError(f"{stale[0]} exists and would describe the new {path.name}: {advice}")


def _identity(path: PathLike) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
