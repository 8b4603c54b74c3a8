"""Lengths and times, and their units."""

import re
from math import inf

MICROMETRES = {
    **dict.fromkeys(("µm", "μm", "um", "micron", "microns", "\\u00B5m"), 1.0),
    **{"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "km": 1e9},
    **{"picometer": 1e-6, "angstrom": 1e-4, "nanometer": 1e-3, "micrometer": 1.0},
    **{"millimeter": 1e3, "centimeter": 1e4, "meter": 1e6, "kilometer": 1e9, "inch": 25400.0},
}
SECONDS = {
    **{"µs": 1e-6, "ms": 1e-3, "s": 1.0, "sec": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0},
    **{"microsecond": 1e-6, "millisecond": 1e-3, "second": 1.0, "minute": 60.0, "hour": 3600.0},
}
MAP_UNITS = (
    "cm",
    "m",
    "km",
    "centimeter",
    "meter",
    "kilometer",
)  # a pixel given in these is on the ground, not under a microscope
LENGTH = re.compile(r"\s*(\d*\.?\d+(?:[eE][-+]?\d+)?)\s*(\S+)\s*")


def parse_pixel_size(text: str) -> tuple[float, str]:
    """Turn a length such as "25nm" into a number of "µm", or of "metre" for the ground."""
    found = LENGTH.fullmatch(text) if isinstance(text, str) else None
    if not found or found[2] not in MICROMETRES or not 0 < float(found[1]) < inf:
        raise ValueError(
            f"a pixel size is a length with its unit, such as 25nm, 0.5um or 10m, not {text!r}"
        )
    size = float(found[1]) * MICROMETRES[found[2]]
    return (size / 1e6, "metre") if found[2] in MAP_UNITS else (size, "µm")


def parse_voxel_size(text: str) -> tuple[tuple[float, str], float | None]:
    """A pixel size, and in micrometres any distance between planes that follows a comma."""
    parts = re.split(r"(?<=[^\d\s])\s*,", text, maxsplit=1) if isinstance(text, str) else [text]
    pixel, *steps = map(parse_pixel_size, parts)
    return pixel, next((step * (1 if unit == "µm" else 1e6) for step, unit in steps), None)
