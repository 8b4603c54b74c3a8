"""What gpuseg refuses before it starts work."""

from numbers import Integral

MAX_SIDE = 1 << 21  # pixel coordinates and their products with small factors fit in 32 bits
MAX_PIXELS = 1 << 38  # 275 gigapixels, above any slide or scene
MAX_PLANES = 1 << 16  # of a stack; each is opened before any is read
MAX_BANDS = 256  # covers the hyperspectral sensors; a tile's memory grows with the band count
MAX_CLASSES = 64  # that can be asked for; the time to fit grows with its square
MAX_SCALE = 256  # a tile's halo grows with the scale
FEW_BANDS = 16  # a last axis up to this long is taken for channels, whatever the others are
MIN_VOLUME_SIDE = 64  # below it, a cube may well have as many bands as columns


def check_size(height: int, width: int, bands: int, planes: int = 1) -> None:
    """Raise ValueError for an image that is empty or past a limit."""
    if 0 in (height, width, bands):
        raise ValueError(f"the image is empty: {height} x {width} pixels, {bands} bands")
    if max(height, width) > MAX_SIDE or planes * height * width > MAX_PIXELS:
        raise ValueError(
            f"the image has {height:,} x {width:,} pixels; the limits are {MAX_SIDE:,} a side "
            f"and {MAX_PIXELS:,} in all. Segment a part of it or a coarser level"
        )
    if bands > MAX_BANDS:
        raise ValueError(
            f"the image has {bands} bands and the limit is {MAX_BANDS}. Choose fewer bands, "
            "or pass channel_axis if the channels are not on the last axis"
        )


def check_planes(count: int) -> None:
    """Raise ValueError for a stack that is empty or past the limit."""
    if not 0 < count <= MAX_PLANES:
        raise ValueError(f"the stack has {count:,} planes, and may have 1 to {MAX_PLANES:,}")


def check_channels_last(shape: tuple[int, ...]) -> None:
    """Raise ValueError for a shape that is more like a stack of planes than rows, columns, bands.

    That is one whose last two axes are large and equal, or alike and far longer than its first.
    """
    if len(shape) != 3 or shape[2] <= FEW_BANDS or 0 in shape:
        return
    first, second, last = shape
    more_alike = max(second / last, last / second) < second / first
    if second == last >= MIN_VOLUME_SIDE or (more_alike and 3 * first <= 2 * min(second, last)):
        raise ValueError(
            f"an array of shape {shape} looks like bands first or a volume, not {last} bands: "
            "pass channel_axis (--channel-axis), 0 for (bands, H, W) or -1 for (H, W, bands), "
            "or plane_axis (--plane-axis) for a volume"
        )


def whole_number(name: str, value: object, least: int, most: int) -> int | None:
    """Return `value` as an int if it is a whole number in range; None stays None."""
    if value is None:
        return None
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def as_tile(tile: int | None) -> int | None:
    """Check a tile size."""
    return whole_number("tile", tile, 1, MAX_SIDE)
