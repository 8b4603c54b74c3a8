"""Where an image's pixels lie, and how large they are."""

from dataclasses import dataclass, replace
from math import hypot, sqrt
from typing import Any, Self

from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.io import DatasetReader
from rasterio.rpc import RPC

EARTH_RADIUS = 6_371_000.0  # metres


@dataclass(frozen=True)
class Georeference:
    """What a file says of the pixels as they are read: at the chosen level, and upright."""

    crs: CRS | None = None  # of the transform, or of the control points if there are any
    transform: Affine | None = None
    gcps: tuple[GroundControlPoint, ...] = ()
    rpcs: RPC | None = None
    pixel_size: tuple[float, float] | None = None  # width and height, in `unit`
    unit: str | None = None  # "µm" for microscopy; else the CRS's, such as "metre" or "degree"
    downsample: tuple[float, float] = (1.0, 1.0)  # level 0 pixels per pixel, across and down
    origin: tuple[int, int] = (0, 0)  # x and y of a slide's scanned area, in pixels of level 0
    position: tuple[float, float] = (0.0, 0.0)  # OME-Zarr's x and y of the first pixel, in µm

    @classmethod
    def of(cls, dataset: DatasetReader) -> Self:
        """Read a dataset's georeferencing."""
        transform = None if dataset.transform.is_identity else dataset.transform
        gcps, gcp_crs = dataset.gcps if transform is None else ((), None)
        place = cls.on_grid((gcp_crs if gcps else dataset.crs) or None, transform)
        return replace(place, gcps=tuple(gcps), rpcs=dataset.rpcs)

    @classmethod
    def on_grid(cls, crs: CRS | None, transform: Affine | None) -> Self:
        """A CRS and a transform, with the pixel size that they give."""
        if transform is None or crs is None:
            return cls(crs, transform)
        size = hypot(transform.a, transform.d), hypot(transform.b, transform.e)
        return cls(crs, transform, pixel_size=size, unit=crs.units_factor[0])

    @property
    def on_map(self) -> bool:
        """Whether anything ties the pixels to map coordinates."""
        return bool(self.transform or self.gcps or self.rpcs)

    @property
    def pixel_metres(self) -> float | None:
        """The side of a square pixel of the same area; in degrees, a pixel's length northwards."""
        if self.pixel_size is None:
            return None
        side = sqrt(self.pixel_size[0] * self.pixel_size[1])
        if self.crs is None or self.transform is None:
            return side * 1e-6 if self.unit == "µm" else side
        if self.crs.is_geographic:
            side = self.pixel_size[1] * EARTH_RADIUS
        return side * self.crs.units_factor[1]

    def with_pixel_size(self, size: float, unit: str) -> Self:
        """The same, with the side of a pixel of level 0 as given."""
        if self.crs and self.on_map:
            raise ValueError("the image is georeferenced, which gives its pixel size: leave it out")
        across, down = self.downsample
        return replace(self, pixel_size=(size * across, size * down), unit=unit)

    def as_profile(self) -> dict[str, Any]:
        """The arguments with which rasterio writes it."""
        place = {"crs": self.crs, "transform": self.transform, "rpcs": self.rpcs}
        return place | ({"gcps": self.gcps, "crs": self.crs or CRS()} if self.gcps else {})

    def at_level(self, finest: tuple[int, int], shape: tuple[int, int]) -> Self:
        """The same for a pyramid level of `shape`, which covers what the `finest` one does."""
        down, across = finest[0] / shape[0], finest[1] / shape[1]
        if across == down == 1:
            return self
        t, size = self.transform, self.pixel_size
        return replace(
            self,
            transform=t and Affine(t.a * across, t.b * down, t.c, t.d * across, t.e * down, t.f),
            gcps=tuple(
                GroundControlPoint(p.row / down, p.col / across, p.x, p.y, p.z, p.id, p.info)
                for p in self.gcps
            ),
            rpcs=self.rpcs and _coarser_rpcs(self.rpcs, across, down),
            pixel_size=size and (size[0] * across, size[1] * down),
            downsample=(across, down),
        )

    def transposed(self) -> Self:
        """The same with rows and columns exchanged, for an image that is on no map."""
        size, (across, down) = self.pixel_size, self.downsample
        return replace(self, pixel_size=size and (size[1], size[0]), downsample=(down, across))

    def describe(self) -> dict[str, str]:
        """Each part in words, which are empty if the file lacks that part."""
        crs, t, size = self.crs, self.transform, self.pixel_size
        ties = [f"{len(self.gcps)} control points"] * bool(self.gcps) + ["RPCs"] * bool(self.rpcs)
        if t is not None:
            ties.insert(0, f"corner at {t.c:.10g}, {t.f:.10g}" + ", rotated" * bool(t.b or t.d))
        name = "" if crs is None else ":".join(crs.to_authority() or ()) or crs.to_proj4()
        return {
            "placement": "; ".join(ties) or "not georeferenced",
            "CRS": name.replace("=True", "") or (crs.to_wkt() if crs else ""),
            "pixel size": f"{size[0]:.6g} x {size[1]:.6g} {self.unit}" if size else "",
        }


def _coarser_rpcs(rpcs: RPC, across: float, down: float) -> RPC:
    """RPCs count from the first pixel's centre, where the others count from its corner."""
    changes = {
        "line_off": (rpcs.line_off + 0.5) / down - 0.5,
        "samp_off": (rpcs.samp_off + 0.5) / across - 0.5,
        "line_scale": rpcs.line_scale / down,
        "samp_scale": rpcs.samp_scale / across,
    }
    return RPC(**rpcs.to_dict() | changes)
