"""Hints as users give them, turned into strokes with numbered classes."""

import json
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from gpuseg.base import class_names, limits
from gpuseg.base.arrays import Array
from gpuseg.base.notices import ImageNotice
from gpuseg.base.origin import georeference_of
from gpuseg.base.sources import Source
from gpuseg.base.stacks import axes_of, label_shape, planes_of
from gpuseg.base.strokes import MAX_STROKE_PIXELS, Strokes
from gpuseg.base.windows import Window
from gpuseg.io import labels
from gpuseg.io.conversions import ColourCodes
from gpuseg.io.inputs import as_layer
from gpuseg.io.masks import Layer, on_grid

if TYPE_CHECKING:
    from gpuseg.io.vectors import Features

Class: TypeAlias = int | str  # a number, or a tidy name
# In order of preference. The first is QuPath's.
USUAL_FIELDS = ("classification", "class", "classname", "label", "category", "landcover", "name")
GREYS = 255  # an RGB file's codes are its grey values up to this
THINNING = 3  # odd, so that the pixels that stay do not line up in a block's columns


class Hints(NamedTuple):
    """Each image's strokes, and the number and any name of their classes 1, 2, ..."""

    strokes: list[Strokes | None]
    numbers: tuple[int, ...]
    names: dict[int, str]
    from_shapes: bool  # which often cover more ground than an image has values for

    def without(self, classes: Sequence[int]) -> "Hints":
        """The same with these of the strokes' classes left out. The rest keep their numbers."""
        kept = np.setdiff1d(np.arange(1, len(self.numbers) + 1), classes)
        numbers = tuple(self.numbers[index - 1] for index in kept)
        strokes: list[Strokes | None] = []
        for one in self.strokes:
            if one is None or not (stay := np.isin(one.classes, kept)).any():
                strokes.append(None)
                continue
            found = np.searchsorted(kept, one.classes[stay]).astype(np.uint8) + 1
            strokes.append(Strokes(one.rows[stay], one.columns[stay], found))
        names = {number: name for number, name in self.names.items() if number in numbers}
        return Hints(strokes, numbers, names, self.from_shapes)


def read(hints: Any, sources: Sequence[Source], field: str | None) -> Hints:
    """Read a list with an entry or None for each image, or one georeferenced layer for all."""
    if isinstance(hints, list | tuple):
        if len(hints) != len(sources):
            raise ValueError(f"there are {len(sources)} images but {len(hints)} entries in hints")
        layers = [_layer(one, source) for one, source in zip(hints, sources, strict=True)]
    else:
        layers = [layer := _layer(hints, sources[0])] * len(sources)
        placed = [*sources, layer] if isinstance(layer, Source) else sources
        if len(sources) > 1 and not all(map(_on_map, placed)):
            raise ValueError(
                "one set of hints serves several images only if all are georeferenced: "
                "give a list with hints or None for each, or a file name with {stem}"
            )
    from_shapes = not all(one is None or isinstance(one, Source) for one in layers)
    if field is not None and not from_shapes:
        raise ValueError("only a vector file has fields: leave out the hints' field")
    classes = _Classes()
    found = [
        {} if layer is None else _pixels(layer, source, field, classes)
        for layer, source in zip(layers, sources, strict=True)
    ]
    present = _present(found, classes)
    numbers, names = _numbered(present)
    order = sorted(present, key=numbers.__getitem__)
    strokes = [_strokes(one, order, s.shape[1]) for one, s in zip(found, sources, strict=True)]
    return Hints(strokes, tuple(sorted(numbers.values())), names, from_shapes)


def _layer(hints: Any, source: Source) -> "Layer | None":
    return None if hints is None else as_layer(hints, label_shape(source), "the array of hints")


def _on_map(source: Source) -> bool:
    return bool((place := georeference_of(source)) and place.on_map)


class _Classes(dict[Class, Class]):
    """Every class that was met, as it was first spelled."""

    def add(self, value: Class) -> Class:
        found = self.setdefault(class_names.key(value) if isinstance(value, str) else value, value)
        if len(self) > limits.MAX_CLASSES:
            raise ValueError(
                f"the hints have more than {limits.MAX_CLASSES} classes: paint them in flat "
                "values, or choose the field that holds the class"
            )
        return found


class _Thinned:
    """Every `step`th of a class's pixels, so that memory is bounded however many there are."""

    def __init__(self) -> None:
        self.parts: list[Array] = []
        self.step, self.seen = 1, 0

    def add(self, places: Array) -> None:
        self.parts.append(places[-self.seen % self.step :: self.step].copy())
        self.seen += len(places)
        self.at_most(MAX_STROKE_PIXELS // 2)

    def at_most(self, count: int) -> list[Array]:
        while self.seen > count * self.step:
            self.parts = [np.concatenate(self.parts)[::THINNING].copy()]
            self.step *= THINNING
        return self.parts


def _pixels(
    layer: Layer, source: Source, field: str | None, classes: _Classes
) -> dict[Class, _Thinned]:
    """Each class's pixels, as places in reading order of the source."""
    shape = height, width = planes_of(source)[0].shape[:2]
    if axes_of(source) and not (isinstance(layer, Source) and axes_of(layer)):
        raise ValueError(
            "a stack needs hints with a plane for each of its own. For hints on one plane, "
            "fit on that plane (--plane), and label the stack with the model"
        )
    place, meaning = georeference_of(source), None
    planes: list[Iterable[tuple[Window, Array]]]
    if isinstance(layer, Source):
        grids = [on_grid(plane, place, shape) for plane in planes_of(layer)]
        own = (*label_shape(layer)[:-2], *grids[0].shape)
        if own != (*label_shape(source), 1):
            raise ValueError(
                f"the hints have shape {own[:-1] if own[-1] == 1 else own}, but must have one "
                f"value for each pixel of the image, {label_shape(source)}"
            )
        planes = list(map(labels.tiles, grids))
    else:
        from gpuseg.io.georeference import Georeference
        from gpuseg.io.rasterised import Rasterised

        given = [c if c is None else classes.add(c) for c in _field(layer, field)]
        meaning = list(dict.fromkeys([None, *given]))
        codes = np.array([meaning.index(one) for one in given], np.uint8)
        drawn = Rasterised(layer, place or Georeference(), shape, codes)
        planes = [((block, drawn.read(block).values[:, :, 0]) for block in drawn.touched())]
    painted = getattr(layer, "holds_colours", False)
    found: dict[Class, _Thinned] = defaultdict(_Thinned)
    for plane, tiles in enumerate(planes):
        for window, tile in tiles:
            at = np.flatnonzero(np.nan_to_num(tile) != 0 if tile.dtype.kind == "f" else tile != 0)
            y, x = np.divmod(at, tile.shape[1])
            places, values = (y + window.top + plane * height) * width + x + window.left, tile[y, x]
            for value in np.unique(values).tolist():
                given_as = ColourCodes.name(value) if painted and value > GREYS else _whole(value)
                name = meaning[value] if meaning else classes.add(given_as)
                found[name or 0].add(places[values == value])
    return found


def _whole(value: float) -> int:
    if value < 0 or value % 1:
        raise ValueError(f"hints must be whole numbers, with 0 for none, and not {value:g}")
    return int(value)


def _field(features: "Features", wanted: str | None) -> list[Class | None]:
    """Each shape's class."""
    fields = {class_names.key(name).replace("_", ""): name for name in features.fields}
    if wanted is not None:
        choices = [wanted] if wanted in features.fields else []
        choices += filter(None, [fields.get(class_names.key(wanted).replace("_", ""))])
    else:
        choices = [fields[name] for name in USUAL_FIELDS if name in fields]
        choices = list(features.fields) if len(fields) == 1 else choices
    if not choices:
        raise ValueError(
            f"{features.path} has the fields {', '.join(features.fields) or '(none)'}: say which "
            "holds the class with --hints-field (hints_field= in Python)"
        )
    classes = list(map(_class, features.fields[choices[0]].tolist()))
    if blank := classes.count(None):
        message = f"{features.path.name}: {blank} shapes have no {choices[0]}, and are left out"
        warnings.warn(message, ImageNotice, stacklevel=5)
    return classes


def _class(value: Any) -> Class | None:
    """A field's value as a number or a name. QuPath's is an object, with one name or several."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, dict):
        value = value.get("name") or ": ".join(map(str, value.get("names", ())))
    if isinstance(value, float) and not value % 1:
        value = int(value)
    if value is None or value != value:
        return None
    text = class_names.tidied(str(value))
    return int(text) if text.isascii() and text.isdigit() else text or None


def _present(found: list[dict[Class, _Thinned]], classes: _Classes) -> list[Class]:
    """The classes that lie on any image. Raises ValueError unless there are two."""
    present = [one for one in classes.values() if any(one in pixels for pixels in found)]
    if not present:
        raise ValueError(
            "no hint lies on the image: hints are all 0, or are in other coordinates than its CRS "
            "or, for a plain image or a slide, its pixels of level 0"
        )
    absent = ", ".join(repr(one) for one in classes.values() if one not in present)
    if len(present) == 1:
        raise ValueError(
            f"the hints on the image have one class, {present[0]!r}: mark what it is to be told "
            "from as well" + f". Those of {absent} are off the image" * bool(absent)
        )
    if absent:
        message = f"the hints of {absent} are off the image, so there is no such class"
        warnings.warn(message, ImageNotice, stacklevel=5)
    return present


def _numbered(classes: list[Class]) -> tuple[dict[Class, int], dict[int, str]]:
    """Numbers stay if labels can hold them all. The rest are names, and count in their order."""
    given = sorted(one for one in classes if isinstance(one, int))
    kept = given if all(0 < number <= class_names.MAX_LABEL for number in given) else []
    named: list[Class] = [] if kept else [*given]
    named += sorted((one for one in classes if isinstance(one, str)), key=class_names.key)
    free = (number for number in range(1, class_names.MAX_LABEL + 1) if number not in kept)
    numbers = dict(zip(named, free, strict=False))
    return numbers | {n: n for n in kept}, {number: str(name) for name, number in numbers.items()}


def _strokes(found: dict[Class, _Thinned], order: list[Class], width: int) -> Strokes | None:
    if not found:
        return None
    parts = [np.concatenate(one.at_most(MAX_STROKE_PIXELS // len(found))) for one in found.values()]
    classes = np.repeat([1 + order.index(one) for one in found], list(map(len, parts)))
    places = np.concatenate(parts)
    by_place = np.argsort(places)
    return Strokes(*np.divmod(places[by_place], width), classes[by_place].astype(np.uint8))
