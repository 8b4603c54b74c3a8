"""Channel names, pixel sizes and caption bars, as microscopes put them in a TIFF."""

import re
from typing import Any
from xml.etree import ElementTree

from tifffile import TiffFile, TiffPageSeries

from gpuseg.io.lengths import MICROMETRES, SECONDS

RESOLUTION_UNITS = {2: "inch", 3: "cm"}
# Any program writes 72 or 300 dpi. Only a pixel finer than a printer's dot says what was imaged.
FINEST_PRINT = 10.0
ZEISS_WIDTH = 1024


def channel_names(tiff: TiffFile, series: TiffPageSeries) -> list[str]:
    """A name, perhaps empty, for each channel; or no list at all."""
    if (pixels := _ome_pixels(tiff, series)) is not None:
        return [channel.get("Name", "") for channel in pixels.findall("{*}Channel")]
    # ImageJ has a label for each page, which names a channel if all its planes share it.
    labels, count = (tiff.imagej_metadata or {}).get("Labels"), series.sizes.get("channel", 0)
    if isinstance(labels, list) and count and labels == labels[:count] * (len(labels) // count):
        return [label.partition("\n")[0] for label in labels[:count]]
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
    elif scan := (tiff.fei_metadata or {}).get("Scan"):
        across, down = (1e6 * _number(scan.get(f"Pixel{side}")) for side in ("Width", "Height"))
    elif zeiss := tiff.sem_metadata:
        # Its plain "pixel size" is that of a picture 1024 pixels wide, whatever this one's width.
        across = down = (
            _zeiss_length(zeiss.get("ap_image_pixel_size", ()))
            or _zeiss_length(zeiss.get("ap_width", ())) / page.imagewidth
            or _zeiss_length(zeiss.get("ap_pixel_size", ())) * ZEISS_WIDTH / page.imagewidth
        )
    else:
        unit = (tiff.imagej_metadata or {}).get("unit")
        length = MICROMETRES.get(unit or RESOLUTION_UNITS.get(page.resolutionunit, ""), 0)
        across, down = (length / dots if dots else 0 for dots in page.resolution)
        if not unit and across > FINEST_PRINT:
            return None
    return (across, down) if across > 0 and down > 0 else None


def plane_step(tiff: TiffFile, series: TiffPageSeries, axis: str) -> float | None:
    """From one plane to the next: micrometres along "Z", and seconds along "T"."""
    imagej = tiff.imagej_metadata or {}
    if (pixels := _ome_pixels(tiff, series)) is not None:
        name, usual = ("PhysicalSizeZ", "µm") if axis == "Z" else ("TimeIncrement", "s")
        step, unit = float(pixels.get(name, 0)), pixels.get(f"{name}Unit", usual)
    elif axis == "Z":  # ImageJ leaves out a spacing of 1
        step, unit = imagej.get("spacing", 1), imagej.get("zunit", imagej.get("unit", ""))
    else:
        step, unit = imagej.get("finterval", 0), imagej.get("tunit", "s")
    return abs(_number(step)) * (MICROMETRES if axis == "Z" else SECONDS).get(unit, 0) or None


def caption_row(tiff: TiffFile) -> int | None:
    """The first row of the bar that an FEI microscope adds below its scan."""
    scan, page = (tiff.fei_metadata or {}).get("Image", {}), tiff.pages.first
    rows = int(_number(scan.get("ResolutionY")))
    as_saved = scan.get("ResolutionX") == page.imagewidth
    return rows if as_saved and 0 < rows < page.imagelength else None


def _number(value: object) -> float:
    """Microscopes leave a field empty where they do not know it."""
    return value if isinstance(value, int | float) else 0


def _zeiss_length(entry: tuple[Any, ...]) -> float:
    """A name, a value and a unit, as micrometres; 0 for anything else."""
    return _number(entry[1]) * MICROMETRES.get(entry[2], 0) if len(entry) == 3 else 0


def _ome_pixels(tiff: TiffFile, series: TiffPageSeries) -> ElementTree.Element | None:
    if series.kind != "ome":
        return None
    images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")
    return images[tiff.series.index(series)] if len(images) == len(tiff.series) else None
