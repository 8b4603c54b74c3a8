"""GDAL's VRT, as far as it only arranges the pixels of local rasters."""

from pathlib import Path
from xml.etree import ElementTree

from gpuseg.io.readers import gdal
from gpuseg.io.readers.gdal import Dataset
from gpuseg.io.readers.raster import damaged

MAX_BYTES, MAX_DEPTH = 1 << 26, 8
# What gdalbuildvrt, gdal_translate and gdalwarp write. Much of the rest runs code or opens files.
PLAIN = """VRTDataset SRS GeoTransform GCPList GCP Metadata MDI VRTRasterBand MaskBand OverviewList
    ColorInterp NoDataValue HideNoDataValue Description UnitType Offset Scale ColorTable Entry
    CategoryNames Category Histograms HistItem HistMin HistMax BucketCount IncludeOutOfRange
    Approximate HistCounts Overview SimpleSource ComplexSource AveragedSource SourceFilename
    SourceBand SourceProperties SrcRect DstRect NODATA UseMaskBand ScaleOffset ScaleRatio LUT
    Exponent SrcMin SrcMax DstMin DstMax ColorTableComponent BlockXSize BlockYSize GDALWarpOptions
    WarpMemoryLimit ResampleAlg WorkingDataType Option SourceDataset Transformer ApproxTransformer
    MaxError BaseTransformer GenImgProjTransformer SrcGeoTransform SrcInvGeoTransform
    DstGeoTransform DstInvGeoTransform ReprojectTransformer ReprojectionTransformer SourceSRS
    TargetSRS Options BandList BandMapping SrcNoDataReal SrcNoDataImag DstNoDataReal DstNoDataImag
    SrcAlphaBand DstAlphaBand Cutline"""
ATTRIBUTES = """rasterXSize rasterYSize dataType band blockXSize blockYSize relativeToVRT shared
    subClass xOff yOff xSize ySize RasterXSize RasterYSize DataType BlockXSize BlockYSize key domain
    dataAxisToSRSAxisMapping coordinateEpoch resampling name src dst c1 c2 c3 c4 Projection Id Info
    Pixel Line X Y Z format"""
SUBCLASSES = (None, "VRTSourcedRasterBand", "VRTWarpedDataset", "VRTWarpedRasterBand")
SOURCES = ("SourceFilename", "SourceDataset")


def sources(path: Path, depth: int = 0) -> list[Path]:
    """Check a VRT before GDAL sees it, and return the files that it reads, at any depth."""
    content = path.read_bytes() if path.stat().st_size <= MAX_BYTES else b""
    if depth > MAX_DEPTH or not content or b"<!" in content.replace(b"<!--", b""):
        raise ValueError(f"{path} is too large or too deeply nested, or is not plain XML")
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise damaged(path, error) from error
    for metadata in root.findall(".//Metadata[@format='xml']"):
        metadata.clear()  # notes of any form, which GDAL only keeps
    found: dict[Path, None] = {}
    for element in root.iter():
        if feature := _refused(element):
            raise ValueError(
                f"{path} uses {feature}, and a VRT may only arrange local rasters here: "
                "write it as a TIFF with gdal_translate"
            )
        if element.tag in SOURCES:
            folder = path.parent if element.get("relativeToVRT") == "1" else Path()
            found[(folder / (element.text or "")).absolute()] = None
    return [file for source in found for file in _checked(source, path, depth)]


def _refused(element: ElementTree.Element) -> str | None:
    unknown = {element.tag} - {*PLAIN.split()} | {*element.attrib} - {*ATTRIBUTES.split()}
    if unknown or element.get("subClass") not in SUBCLASSES:
        return min(unknown, default=element.get("subClass"))
    text = "" if element.tag in ("MDI", "Description", "Category") else element.text or ""
    remote = "://" in text or "/vsi" in text
    # GDAL takes "NAME:..." and "<...>" for something other than a file.
    coded = element.tag in SOURCES and (len(element) or "<" in text or ":" in text[2:])
    return (
        text.strip()
        if remote or coded or (element.tag in SOURCES and text != text.strip())
        else None
    )


def _checked(source: Path, home: Path, depth: int) -> list[Path]:
    if not source.is_file():
        raise OSError(f"{home} reads {source}, which is not a file")
    driver = gdal.driver_of(source)
    inner = sources(source, depth + 1) if driver == "VRT" else []
    with source.open("rb") as file:  # GDAL would take any text before a first 0 for XML
        text = b"<" in file.read(gdal.HEADER_BYTES).partition(b"\0")[0]
    if driver not in ("VRT", "GTiff", "PNG", "JPEG", "JP2OpenJPEG") or (text and driver != "VRT"):
        raise ValueError(f"{home} reads {source}, which is not a TIFF, PNG, JPEG, JPEG 2000 or VRT")
    with gdal.session(source), Dataset(source, driver).open() as dataset:
        return [*map(Path, dataset.files), *inner]
