"""Where an image's pixels lie, and how large they are."""

from dataclasses import dataclass, replace
from typing import Self

from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.io import DatasetReader
from rasterio.rpc import RPC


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

    @classmethod
    def of(cls, dataset: DatasetReader) -> Self:
        """Read a dataset's georeferencing."""
        transform = None if dataset.transform.is_identity else dataset.transform
        gcps, gcp_crs = dataset.gcps if transform is None else ((), None)
        crs = (gcp_crs if gcps else dataset.crs) or None
        if transform is None or crs is None:
            return cls(crs, transform, tuple(gcps), dataset.rpcs)
        return cls(crs, transform, (), dataset.rpcs, dataset.res, crs.units_factor[0])

    def coarser(self, across: float, down: float) -> Self:
        """The same for a pyramid level whose pixels are so many times larger."""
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


def _coarser_rpcs(rpcs: RPC, across: float, down: float) -> RPC:
    """RPCs count from the first pixel's centre, where the others count from its corner."""
    changes = {
        "line_off": (rpcs.line_off + 0.5) / down - 0.5,
        "samp_off": (rpcs.samp_off + 0.5) / across - 0.5,
        "line_scale": rpcs.line_scale / down,
        "samp_scale": rpcs.samp_scale / across,
    }
    return RPC(**rpcs.to_dict() | changes)
