"""Write labels, and what is derived from them, in bounded memory."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from tqdm import tqdm

import gpuseg
from gpuseg.base import limits
from gpuseg.base.arrays import Array
from gpuseg.base.band_names import names_of
from gpuseg.base.limits import whole_number
from gpuseg.base.missing import without_empty_bands
from gpuseg.base.origin import files_of, georeference_of, reading_of, unmasked
from gpuseg.base.sources import Source
from gpuseg.base.streams import LabelStream
from gpuseg.base.windows import Window
from gpuseg.io import fingerprints
from gpuseg.io import labels as given
from gpuseg.io.atomic import StagedFiles, blamed_on, staged
from gpuseg.io.destinations import Inputs, PathLike, folder_of
from gpuseg.io.georeference import Georeference
from gpuseg.io.inputs import as_source
from gpuseg.io.outputs import GEOTIFF, NO_IDS_IN_PNG, OME, Outputs, has_suffix
from gpuseg.io.tile_store import TileStore
from gpuseg.io.writers import cog, gdal_encoding, npy, ome, png
from gpuseg.regions.connected import ConnectedRegions

TAG_NAME = re.compile(r"\w{1,64}", re.ASCII)
PLAIN_TEXT = re.compile(r"[!-~]([ -~]*[!-~])?")  # that every format's tags give back unchanged


def write(
    path: PathLike,
    labels: Any,
    *,
    like: Any = None,
    regions: PathLike | None = None,
    overlay: PathLike | None = None,
    csv: PathLike | None = None,
    polygons: PathLike | None = None,
    min_size: int | None = None,
    settings: Mapping[str, Any] | None = None,
    channel_axis: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> None:
    """Write labels to a file, and any products asked for. They all appear, or none does.

    Parameters
    ----------
    path : path
        `.tif` for a cloud-optimised GeoTIFF, `.ome.tif`, `.png` or `.npy`.
    labels : array (H, W) of whole numbers, label file, or the result of `Model.stream`
        NumPy, CuPy, Dask or anything sliceable. 0 marks invalid pixels.
    like : opened file, path or array, optional
        The image that was labelled, for its georeferencing, pixel size and values. A stream
        knows its own. Its files are never replaced.
    regions : path, optional
        `.tif`, `.ome.tif` or `.npy` of uint32 ids, one for each 4-connected region.
    overlay : path, optional
        `.png` or `.jpg` of the image tinted by class, shrunk to 4096 pixels a side at most.
    csv : path, optional
        `.csv` with each class's pixels, area and mean in each band.
    polygons : path, optional
        `.geojson` with one polygon for each region.
    min_size : int, optional
        Regions of fewer pixels join a neighbour, in the labels and in every product.
    settings : mapping, optional
        More to record in the tags, each as `GPUSEG_<NAME>`.
    channel_axis : int, optional
        Which axis holds the channels, if `like` is an array.
    overwrite : bool
        Whether existing files may be replaced.
    progress : bool
        Whether to show progress, when stderr is a terminal.
    """
    products = (None if name is None else Path(name) for name in (regions, overlay, csv, polygons))
    outputs = Outputs(Path(path), *products)
    min_size = whole_number("min_size", min_size, 0, limits.MAX_PIXELS)
    stream = labels if isinstance(labels, LabelStream) else None
    origin: Any = stream.source if stream else given.as_labels(labels)
    image = origin if stream else None
    if like is not None:
        image = as_source(like, channel_axis=channel_axis)
        if outputs.csv or outputs.overlay:
            image = without_empty_bands(image, quiet=True)
    shape = stream.shape if stream else origin.shape[:2]
    given.check_shape(shape, image.shape[:2] if image else None)
    if outputs.overlay and not image:
        raise ValueError("an overlay needs the image: pass it as like=")
    opened = unmasked(image or origin)
    tags = _tags(
        {"version": gpuseg.__version__, "min_size": min_size or None}
        | {"source": opened.path.name if hasattr(opened, "path") else None}
        | dict(reading_of(opened) or {})
        | dict(stream.settings if stream else {})
        | dict(settings or {})
    )
    inputs = Inputs(files_of([origin, image]))
    with staged(outputs.paths, inputs, overwrite) as staged_files, ExitStack() as stores:
        dtype = np.uint8 if stream else given.storage_type(origin)
        _check_formats(outputs, shape, dtype, min_size)
        job = _Job(shape, image, opened, tags, staged_files, stores, progress)
        tiles = stream or given.tiles(origin)
        raster = job.store("labels", tiles, dtype, outputs.labels)
        if min_size:
            sieved = job.regions(raster).sieved(min_size)
            raster = job.store("small regions", sieved, dtype, outputs.labels)
        job.write_products(outputs, raster, stream.n_classes if stream else 0)
        job.write_raster(outputs.labels, raster)


@dataclass(frozen=True)
class _Job:
    """What all the files of one call share."""

    shape: tuple[int, int]
    image: Source | None
    opened: Any  # the image or the labels; if that is a file, it says where the pixels lie
    tags: dict[str, str]
    staged_files: StagedFiles
    stores: ExitStack
    progress: bool

    @property
    def reference(self) -> Georeference:
        return georeference_of(self.opened) or Georeference()

    def store(
        self, step: str, tiles: Iterable[tuple[Window, Array]], dtype: DTypeLike, path: Path
    ) -> TileStore:
        """Gather tiles on the disk that `path` is on."""
        with blamed_on(path):
            store = TileStore(
                self.shape, dtype, folder_of(path), pyramid=has_suffix(path, *GEOTIFF)
            )
            self.stores.enter_context(store).fill(self.tracked(step, tiles))
        return store

    def regions(self, raster: TileStore) -> ConnectedRegions:
        return ConnectedRegions(lambda: self.tracked("regions", raster.blocks()), self.shape[1])

    def tracked(
        self, step: str, tiles: Iterable[tuple[Window, Array]]
    ) -> Iterator[tuple[Window, Array]]:
        """Pass tiles on, with a progress bar."""
        with tqdm(
            desc=step,
            total=self.shape[0] * self.shape[1],
            unit="px",
            unit_scale=True,
            leave=False,
            disable=None if self.progress else True,
        ) as bar:
            for window, values in tiles:
                yield window, values
                bar.update(values.size)

    def write_raster(self, path: Path, raster: TileStore) -> None:
        with self.staged_files.create(path) as file:
            sidecar = b""
            if has_suffix(path, *OME):
                ome.write(file, raster, self.reference, self.tags)
                sidecar = gdal_encoding.sidecar(self.reference)
            elif has_suffix(path, ".png"):
                png.write(file, raster, self.tags)
                sidecar = gdal_encoding.sidecar(self.reference)
            elif has_suffix(path, ".npy"):
                npy.write(file, raster, self.tags.get(fingerprints.TAG))
            else:
                sidecar = cog.write(file, raster, self.reference, self.tags)
        if sidecar:
            with self.staged_files.create(Path(f"{path}.aux.xml")) as file:
                file.write(sidecar)

    def write_products(self, outputs: Outputs, raster: TileStore, n_classes: int) -> None:
        from gpuseg.io.writers import geojson, overlay, table

        regions = self.regions(raster) if outputs.regions or outputs.polygons else None
        if regions and outputs.regions:
            ids = self.store("region ids", regions.ids(), np.uint32, outputs.regions)
            self.write_raster(outputs.regions, ids)
        if regions and outputs.polygons:
            with self.staged_files.create(outputs.polygons) as file:
                geojson.write(file, regions, self.shape, self.reference)
        if self.image and outputs.overlay:
            with self.staged_files.create(outputs.overlay) as file:
                overlay.write(file, outputs.overlay, self.image, raster)
        if outputs.csv:
            names = names_of(self.image) if self.image else ()
            with self.staged_files.create(outputs.csv) as file:
                table.write(file, raster, self.image, names, self.reference, n_classes)


def _check_formats(
    outputs: Outputs, shape: tuple[int, int], dtype: DTypeLike, min_size: int | None
) -> None:
    if has_suffix(outputs.labels, ".png") and max(shape) > png.MAX_SIDE:
        raise ValueError(f"a PNG may have {png.MAX_SIDE:,} pixels a side: use .tif or .npy")
    if dtype != np.uint8 and has_suffix(outputs.labels, ".png"):
        raise ValueError(f"the labels go past 255, and {NO_IDS_IN_PNG}")
    if dtype != np.uint8 and (len(outputs.paths) > 1 or min_size):
        raise ValueError("products and min_size need classes up to 255, and the labels go past it")


def _tags(settings: Mapping[str, Any]) -> dict[str, str]:
    """Settings as ASCII text. Anything but plain text is JSON, which escapes the rest."""
    tags = {}
    for name, value in settings.items():
        if not isinstance(name, str) or not TAG_NAME.fullmatch(name):
            raise ValueError(f"a setting's name may hold letters, digits and _, unlike {name!r}")
        if value is not None:
            plain = isinstance(value, str) and PLAIN_TEXT.fullmatch(value)
            tags[f"GPUSEG_{name.upper()}"] = value if plain else json.dumps(value, default=_simple)
    return tags


def _simple(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
