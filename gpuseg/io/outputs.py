"""The files that one image's labels are written to, and the formats that each may have."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

OME, GEOTIFF = (".ome.tif", ".ome.tiff"), (".tif", ".tiff")
ZARR = ".zarr"
SUFFIXES = {
    "labels": (*GEOTIFF, *OME, ".png", ".npy", ZARR),
    "regions": (*GEOTIFF, *OME, ".npy", ZARR),
    "confidence": (*GEOTIFF, *OME, ".png", ".npy", ZARR),
    "overlay": (".png", ".jpg", ".jpeg"),
    "csv": (".csv",),
    "polygons": (".geojson", ".json", ".gpkg"),
}
WRITERS_IN_EXTRAS = {ZARR: "ome_zarr", ".gpkg": "geopackage"}
NO_IDS_IN_PNG = "a PNG cannot hold 32-bit region ids: use .tif, .ome.tif or .npy"


@dataclass(frozen=True)
class Outputs:
    """Each path's suffix chooses its format, and is checked here."""

    labels: Path
    regions: Path | None = None
    overlay: Path | None = None
    csv: Path | None = None
    polygons: Path | None = None
    confidence: Path | None = None

    def __post_init__(self) -> None:
        if self.regions and has_suffix(self.regions, ".png"):
            raise ValueError(f"{self.regions}: {NO_IDS_IN_PNG}")
        for kind, path in vars(self).items():
            if path and not has_suffix(path, *SUFFIXES[kind]):
                raise ValueError(
                    f"{path}: the name of the {kind} file must end in {', '.join(SUFFIXES[kind])}"
                )
            for suffix, writer in WRITERS_IN_EXTRAS.items():
                if path and has_suffix(path, suffix):  # so that a missing one is told before work
                    import_module(f"gpuseg.io.writers.{writer}")

    @property
    def paths(self) -> list[Path]:
        return [path for path in vars(self).values() if path]


def has_suffix(path: Path, *suffixes: str) -> bool:
    """Whether a file's name ends in one of `suffixes`, in any case."""
    return path.name.lower().endswith(suffixes)
