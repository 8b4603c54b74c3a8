"""The model file: a NumPy `.npz` archive of plain arrays, with a JSON header among them."""

import io
import json
import math
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuseg.base import class_names, limits
from gpuseg.base.arrays import Array
from gpuseg.io import IMAGE_SUFFIXES
from gpuseg.io.atomic import staged
from gpuseg.io.destinations import Inputs, PathLike
from gpuseg.methods.base import stored
from gpuseg.model.provenance import Provenance
from gpuseg.pipeline import adaptors
from gpuseg.pipeline.appearance import EXTRAS, MAX_PROTOTYPES, Appearance
from gpuseg.pipeline.tiles import Labeller
from gpuseg.pipeline.value_map import ValueMap

if TYPE_CHECKING:
    from gpuseg.model.model import Model

FORMAT, VERSION = "gpuseg model", 3
HEADER, CLASSIFIER = "header", "classifier/"
MAX_BYTES = 1 << 28  # far above a model with the most bands and classes; most take kilobytes
MAX_ARRAYS = 1024
CLASSIFIERS = {
    "hybrid": ("gpuseg.methods.hybrid", "HybridClassifier"),
    "hints": ("gpuseg.methods.hints", "HintsClassifier"),
    "mrf-em": ("gpuseg.methods.mrf_em", "MrfEmClassifier"),
}


def save(path: PathLike, model: "Model", overwrite: bool | None) -> None:
    """Write a model atomically, under exactly this name. Equal models give equal bytes."""
    labeller, known = model.labeller, model.provenance
    path = Path(path)
    check_name(path)
    if overwrite is None and path.is_file() and not _may_replace(path):
        raise FileExistsError(
            f"{path} exists and is not a model: pass overwrite=True to replace it"
        )
    header = {
        "format": FORMAT,
        "version": VERSION,
        "method": labeller.classifier.method,
        "dtype": model.dtype.name,
        "reading": None if model.reading is None else dict(model.reading),
        "band_names": known.band_names,
        "empty_bands": known.empty_bands,
        "pixel_size": known.pixel_size,
        "as_tagged": known.as_tagged,
        "numbers": adaptors.numbers_of(labeller.classifier),
        "names": model.names,
        "shares": known.shares,
    }
    arrays: dict[str, Any] = {
        HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8),
        "low": labeller.value_map.low,
        "high": labeller.value_map.high,
        "prototypes": known.appearance.prototypes,
        "reach": np.array(known.appearance.reach),
        **{CLASSIFIER + name: array for name, array in labeller.classifier.to_arrays().items()},
    }
    if labeller.value_map.fences is not None:
        arrays["fences"] = labeller.value_map.fences
    replace = path.is_file() if overwrite is None else overwrite
    with staged([path], Inputs(), replace) as staged_files, staged_files.create(path) as file:
        np.savez(file, **arrays)


def _may_replace(path: Path) -> bool:
    """Whether a file is a model of any version, or is empty, as a new temporary file is."""
    with suppress(ValueError):
        return not path.stat().st_size or bool(_read(path))
    return False


def check_name(path: Path) -> None:
    """Raise ValueError if saving a model would replace an image, perhaps the one it came from."""
    if path.exists() and path.resolve().suffix.lower() in IMAGE_SUFFIXES:
        raise ValueError(f"{path} is an image, which a model never replaces: choose another name")


def load(path: PathLike) -> tuple[Any, ...]:
    """Read and check a model's fields. Raises ValueError for a file that is not a sound one."""
    header, arrays = _read(path)
    if (version := header.get("version")) not in range(1, VERSION + 1):
        raise ValueError(
            f"{path} is a model of version {version!r}, and this gpuseg reads "
            f"versions 1 to {VERSION}: upgrade gpuseg, or fit the model again"
        )
    try:
        labeller = _labeller(str(header["method"]), arrays, header["version"])
        known = _provenance(header, arrays, len(labeller.value_map.low))
        labeller, names = _classes(header, labeller, known)
        return labeller, _dtype(header), _reading(header), known, names
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise _damaged(path, error) from error


def _read(path: PathLike) -> tuple[dict[str, Any], dict[str, Array]]:
    with Path(path).open("rb") as file:
        content = file.read(MAX_BYTES + 1) if file.read(2) == b"PK" else None
    if content is None or len(content) > MAX_BYTES:
        raise _foreign(path)
    try:
        arrays = _read_arrays(b"PK" + content)
        header = json.loads(arrays[HEADER].tobytes()) if HEADER in arrays else None
    except Exception as error:  # the three parsers raise a dozen types for damaged bytes
        raise _damaged(path, error) from error
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise _foreign(path)
    return header, arrays


def _foreign(path: PathLike) -> ValueError:
    return ValueError(f"{path} is not a gpuseg model: `gpuseg fit` and `Model.save` write those")


def _damaged(path: PathLike, error: Exception) -> ValueError:
    return ValueError(f"{path} is damaged or is not a gpuseg model ({error}): copy or fit it again")


def _read_arrays(content: bytes) -> dict[str, Array]:
    """Unlike `np.load`, check every checksum and allocate no more than the file holds."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        if len(members) > MAX_ARRAYS or sum(member.file_size for member in members) > MAX_BYTES:
            raise ValueError("it is far too large")
        return {m.filename.removesuffix(".npy"): _parse(archive.read(m)) for m in members}


def _parse(content: bytes) -> Array:
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if math.prod(shape) * dtype.itemsize > len(content):
        raise ValueError("an array is shorter than its shape")
    array = np.load(io.BytesIO(content), allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _labeller(method: str, arrays: Mapping[str, Array], version: int) -> Labeller:
    if method not in CLASSIFIERS:
        raise ValueError(f"its method {method!r} is unknown")
    low = stored(arrays, "low", np.float64, (None,))
    high = stored(arrays, "high", np.float64, low.shape)
    if not 1 <= len(low) <= limits.MAX_BANDS or (high < low).any():
        raise ValueError("its value range is impossible")
    own = {n.removeprefix(CLASSIFIER): a for n, a in arrays.items() if n.startswith(CLASSIFIER)}
    module, name = CLASSIFIERS[method]
    kind = getattr(import_module(module), name)
    classifier = kind.from_arrays(
        kind.migrated(own, version) if version < VERSION else own, len(low)
    )
    if not 1 <= classifier.n_classes <= np.iinfo(np.uint8).max:
        raise ValueError(f"it has {classifier.n_classes} classes")
    fences = stored(arrays, "fences", np.float64, (2, len(low))) if "fences" in arrays else None
    return Labeller(classifier, ValueMap(low, high, fences))


def _provenance(header: Mapping[str, Any], arrays: Mapping[str, Array], bands: int) -> Provenance:
    if header["version"] == 1:
        return Provenance(Appearance(np.zeros((0, bands + EXTRAS))), as_tagged=True)
    prototypes = stored(arrays, "prototypes", np.float64, (None, bands + EXTRAS), (-1e3, 1e3))
    reach = float(stored(arrays, "reach", np.float64, (), (1, np.inf)))
    names, empty = tuple(header["band_names"]), tuple(header["empty_bands"])
    size, as_tagged = header["pixel_size"], header["as_tagged"]
    if (
        len(prototypes) > MAX_PROTOTYPES
        or len(names) not in (0, bands)
        or not all(isinstance(name, str) for name in names)
        or len({*empty} & {*range(bands + len(empty))}) < len(empty)
        or not (size is None or 0 < size < math.inf)
        or not isinstance(as_tagged, bool)
        or not all(0 <= share <= 1 for share in header["shares"])
    ):
        raise ValueError("its record of the fitted images is impossible")
    return Provenance(
        Appearance(prototypes, reach), names, empty, size, as_tagged, tuple(header["shares"])
    )


def _classes(
    header: Mapping[str, Any], labeller: Labeller, known: Provenance
) -> tuple[Labeller, tuple[tuple[int, str], ...]]:
    """The labeller with the classes' own numbers, and their names."""
    if header["version"] == 1:
        return labeller, ()
    fitted, most = labeller.classifier, class_names.MAX_LABEL
    numbers = tuple(limits.whole_number("a class", n or 0, 1, most) or 0 for n in header["numbers"])
    names = class_names.checked({int(number): name for number, name in header["names"].items()})
    if (
        len(numbers) != fitted.n_classes
        or len(known.shares) not in (0, len(numbers))
        or {*names} - {*numbers}
    ):
        raise ValueError("its list of classes is impossible")
    return replace(labeller, classifier=adaptors.renumbered(fitted, numbers)), tuple(names.items())


def _dtype(header: Mapping[str, Any]) -> np.dtype[Any]:
    dtype = np.dtype(str(header["dtype"]))
    if dtype.kind not in "buif":
        raise ValueError(f"no image holds {dtype} values")
    return dtype


def _reading(header: Mapping[str, Any]) -> dict[str, Any] | None:
    if header["reading"] is None:
        return None
    reading = dict(header["reading"])
    flags = ("log", "skip_glass", "raw")
    numbers = [reading.get("level", 0), *reading.get("bands", ())]
    if (
        not reading.keys() <= {"bands", "level", *flags}
        or not all(isinstance(number, int) and number >= 0 for number in numbers)
        or not all(isinstance(reading.get(flag, False), bool) for flag in flags)
    ):
        raise ValueError("its reading options are impossible")
    return reading
