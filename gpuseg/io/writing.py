"""Write labels, and what is derived from them, in bounded memory."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import gpuseg
from gpuseg.base import class_names, limits
from gpuseg.base.limits import whole_number
from gpuseg.base.missing import without_empty_bands
from gpuseg.base.origin import files_of, georeference_of, reading_of, unmasked
from gpuseg.base.sources import Source
from gpuseg.base.stacks import axes_of, label_shape, planes_of
from gpuseg.base.streams import LabelStream, StackStream, Tiles, by_plane, plane_streams
from gpuseg.io import labels as given
from gpuseg.io.array_stacks import PlaneAxis
from gpuseg.io.atomic import StagedFiles, blamed_on, staged
from gpuseg.io.block_file import BlockFile
from gpuseg.io.destinations import Inputs, PathLike, folder_of
from gpuseg.io.georeference import Georeference
from gpuseg.io.inputs import as_source
from gpuseg.io.outputs import NO_IDS_IN_PNG, Outputs, has_suffix
from gpuseg.io.placement import PixelAreas, Placement
from gpuseg.io.progress import progress_bar
from gpuseg.io.tile_store import TileStore
from gpuseg.io.writers import geojson, png, polygons, rasters, table
from gpuseg.io.writers.description import Description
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
    confidence: PathLike | None = None,
    names: Mapping[int, str] | None = None,
    min_size: int | None = None,
    settings: Mapping[str, Any] | None = None,
    channel_axis: int | None = None,
    plane_axis: PlaneAxis = None,
    overwrite: bool = False,
    progress: bool = False,
) -> None:
    """Write labels to a file, and any products asked for. They all appear, or none does.

    Parameters
    ----------
    path : path
        `.tif` for a cloud-optimised GeoTIFF, `.ome.tif`, `.ome.zarr`, `.png` or `.npy`.
    labels : array (H, W) of whole numbers, label file, or the result of `Model.stream`
        NumPy, CuPy, Dask or anything sliceable, with any planes first. 0 marks invalid pixels.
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
        `.geojson` or `.gpkg` with each region's polygon, class, area and mean in each band.
    confidence : path, optional
        How sure each label of a stream is, from 1 to 100, in any format of `path`.
    names : mapping, optional
        The classes' names, such as `Model.names`. A stream knows its own.
    min_size : int, optional
        Regions of fewer pixels join a neighbour, in the labels and in every product.
    settings : mapping, optional
        More to record in the tags, each as `GPUSEG_<NAME>`.
    channel_axis, plane_axis : int, optional
        Which axes hold the channels and a stack's planes, if `like` is an array.
    overwrite : bool
        Whether existing files may be replaced.
    progress : bool
        Whether to show progress, when stderr is a terminal.
    """
    products = (regions, overlay, csv, polygons, confidence)
    outputs = Outputs(Path(path), *(None if name is None else Path(name) for name in products))
    min_size = whole_number("min_size", min_size, 0, limits.MAX_PIXELS)
    streams = plane_streams(labels) if isinstance(labels, LabelStream | StackStream) else []
    image = labels.source if streams else None
    if like is not None:
        image = as_source(like, channel_axis=channel_axis, plane_axis=plane_axis)
        if outputs.csv or outputs.overlay or outputs.polygons:
            image = without_empty_bands(image, quiet=True)
    wanted, plane_axes = (
        image and label_shape(image),
        0 if plane_axis is None else np.size(plane_axis),
    )
    origin = labels.source if streams else given.as_labels(labels, wanted, plane_axes)
    shape = label_shape(origin) if origin else streams[0].shape
    given.check_shape(shape, wanted)
    if outputs.overlay and not image:
        raise ValueError("an overlay needs the image: pass it as like=")
    doubts = [stream.confidence for stream in streams if stream.confidence]
    if outputs.confidence and not doubts:
        raise ValueError("confidence comes from a model: pass its stream in place of the labels")
    opened = unmasked(image or origin)
    names = class_names.checked(names or (streams[0].names if streams else {}))
    tags = _tags(
        {"version": gpuseg.__version__, "min_size": min_size or None, "names": names or None}
        | {"source": opened.path.name if hasattr(opened, "path") else None}
        | dict(reading_of(opened) or {})
        | dict(streams[0].settings if streams else {})
        | dict(settings or {})
    )
    inputs = Inputs(files_of([origin, image]))
    with staged(outputs.paths, inputs, overwrite) as staged_files, ExitStack() as stores:
        dtype = np.uint8 if streams else given.storage_type(origin)
        _check_formats(outputs, shape, dtype, min_size)
        reference = georeference_of(opened) or Georeference()
        about = Description(reference, axes_of(image or origin), tags, names, dtype == np.uint8)
        job = _Job(shape, image, about, staged_files, stores, progress)
        tiles = by_plane(streams) if streams else map(given.tiles, planes_of(origin))
        planes = job.store("labels", tiles, dtype, outputs.labels)
        if min_size:
            sieved = (job.regions(plane).sieved(min_size) for plane in planes)
            planes = job.store("small regions", sieved, dtype, outputs.labels)
        classes = streams[0].classes or range(1, streams[0].n_classes + 1) if streams else ()
        job.write_products(outputs, planes, classes)
        if outputs.confidence:
            sure = job.store("confidence", by_plane(doubts), np.uint8, outputs.confidence)
            job.write_values(outputs.confidence, sure)
        rasters.write(staged_files, outputs.labels, planes, about)


@dataclass(frozen=True)
class _Job:
    """What all the files of one call share. An image is a stack of one plane and no axes."""

    shape: tuple[int, ...]
    image: Source | None
    about: Description
    staged_files: StagedFiles
    stores: ExitStack
    progress: bool

    def store(
        self, step: str, planes: Iterable[Tiles], dtype: DTypeLike, path: Path
    ) -> list[TileStore]:
        """Gather each plane's tiles on the disk that `path` is on, with a progress bar."""
        found, pyramid = [], rasters.has_pyramid(path, bool(self.about.axes))
        bar = progress_bar(step, prod(self.shape), "px", self.progress)

        def tracked(tiles: Tiles) -> Tiles:
            for window, values in tiles:
                yield window, values
                advance(values.size)

        with blamed_on(path), bar as advance:
            file = self.stores.enter_context(closing(BlockFile(folder_of(path))))
            for tiles in planes:
                found.append(TileStore((self.shape[-2], self.shape[-1]), dtype, file, pyramid))
                found[-1].fill(tracked(tiles))
        return found

    def regions(self, plane: TileStore) -> ConnectedRegions:
        return ConnectedRegions(plane.blocks, self.shape[-1])

    def write_values(self, path: Path, planes: Sequence[TileStore]) -> None:
        """Write what is not classes, and so has no colours or names."""
        rasters.write(self.staged_files, path, planes, self.about._replace(names={}, classes=False))

    def write_products(
        self, outputs: Outputs, planes: list[TileStore], classes: Sequence[int]
    ) -> None:
        about = self.about
        if outputs.regions:
            ids = self.store("region ids", self._ids(planes), np.uint32, outputs.regions)
            self.write_values(outputs.regions, ids)
        if path := outputs.polygons:
            place = Placement(about.reference)
            traced = self._polygons(planes, place, path)
            if has_suffix(path, ".gpkg"):
                from gpuseg.io.writers import geopackage

                with self.staged_files.reserve(path) as part:
                    geopackage.write(part, traced, place.crs)
            else:
                with self.staged_files.create(path) as file:
                    geojson.write(file, traced, place.crs, about.axes)
        if self.image and outputs.overlay:
            from gpuseg.io.writers import overlay

            middle = len(planes) // 2
            with self.staged_files.create(outputs.overlay) as file:
                shown = planes_of(self.image)[middle]
                overlay.write(file, outputs.overlay, shown, planes[middle], about.names)
        if outputs.csv:
            rows = table.rows(planes, about.axes, self.image, classes, about.names, about.reference)
            with self.staged_files.create(outputs.csv) as file:
                table.write(file, list(rows))

    def _ids(self, planes: list[TileStore]) -> Iterator[Tiles]:
        """Ids run on from one plane to the next."""
        before = 0
        for regions in map(self.regions, planes):
            yield regions.ids(before)
            before += len(regions.labels) - 1

    def _polygons(
        self, planes: list[TileStore], place: Placement, path: Path
    ) -> Iterator[polygons.Polygon]:
        areas, before = PixelAreas(self.about.reference, planes[0].shape[:2]), 0
        for index, where in enumerate(table.plane_places(self.about.axes)):
            regions, image = (
                self.regions(planes[index]),
                self.image and planes_of(self.image)[index],
            )
            with closing(BlockFile(folder_of(path))) as file:
                ids = TileStore(planes[index].shape[:2], np.uint32, file)
                ids.fill(regions.ids())
                for own, rings in polygons.trace(
                    regions, ids, image, place, areas, self.about.names
                ):
                    yield polygons.Polygon(where | own | {"region": before + own["region"]}, rings)
            before += len(regions.labels) - 1


def _check_formats(
    outputs: Outputs, shape: tuple[int, ...], dtype: DTypeLike, min_size: int | None
) -> None:
    pngs = any(path and has_suffix(path, ".png") for path in (outputs.labels, outputs.confidence))
    if pngs and len(shape) > 2:
        raise ValueError("a PNG cannot hold a stack: use .tif, .ome.tif, .ome.zarr or .npy")
    if pngs and max(shape) > png.MAX_SIDE:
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
