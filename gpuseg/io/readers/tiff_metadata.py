"""Channel names and pixel sizes, from the ways that microscopes put them in a TIFF."""

import re
from xml.etree import ElementTree

from tifffile import TiffFile, TiffPageSeries

MICROMETRES = {
    **dict.fromkeys(("µm", "μm", "um", "micron", "microns", "\\u00B5m"), 1.0),
    **{"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "inch": 25400.0},
}
RESOLUTION_UNITS = {2: "inch", 3: "cm"}
# Any program writes 72 or 300 dpi. Only a pixel finer than a printer's dot says what was imaged.
FINEST_PRINT = 10.0


def channel_names(tiff: TiffFile, series: TiffPageSeries) -> list[str]:
    """A name, perhaps empty, for each channel; or no list at all."""
    if (pixels := _ome_pixels(tiff, series)) is not None:
        return [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]
    return []


def pixel_size(tiff: TiffFile, series: TiffPageSeries) -> tuple[float, float] | None:
    """A pixel's width and height at level 0, in micrometres."""
    page = series.keyframe
    if (pixels := _ome_pixels(tiff, series)) is not None:
        across, down = (
            float(pixels.get(f"PhysicalSize{axis}", 0))
            * MICROMETRES.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
            for axis in "XY"
        )
    elif page.is_svs and (found := re.search(r"\|\s*MPP\s*=\s*(\d*\.?\d+)", page.description)):
        across = down = float(found[1])
    else:
        unit = (tiff.imagej_metadata or {}).get("unit")
        length = MICROMETRES.get(unit or RESOLUTION_UNITS.get(page.resolutionunit, ""), 0)
        across, down = (length / dots if dots else 0 for dots in page.resolution)
        if not unit and across > FINEST_PRINT:
            return None
    return (across, down) if across > 0 and down > 0 else None


def _ome_pixels(tiff: TiffFile, series: TiffPageSeries) -> ElementTree.Element | None:
    if series.kind != "ome":
        return None
    images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")
    return images[tiff.series.index(series)] if len(images) == len(tiff.series) else None
