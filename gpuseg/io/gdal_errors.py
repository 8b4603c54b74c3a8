"""Which errors are GDAL's."""


def from_gdal(error: Exception) -> bool:
    """Whether rasterio defines this error. Those that it passes on have no public base class."""
    return type(error).__module__.partition(".")[0] == "rasterio"
