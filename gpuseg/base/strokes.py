"""The pixels of an image whose class a user has given."""

from collections.abc import Sequence
from typing import NamedTuple

from gpuseg.base.arrays import Array

MAX_STROKE_PIXELS = 1 << 20  # of one image; more are thinned evenly, class by class


class Strokes(NamedTuple):
    """Host arrays (n,), in reading order. The pixels lie in the image, but may be invalid."""

    rows: Array  # int64
    columns: Array  # int64
    classes: Array  # uint8, from 1 to the number of hinted classes in all the images of a fit


class InvalidClassError(ValueError):
    """The strokes of some `classes`, numbered as in `Strokes`, lie on invalid pixels only."""

    def __init__(self, classes: Sequence[int]) -> None:
        self.classes = tuple(map(int, classes))
        super().__init__(self.classes)

    def __str__(self) -> str:
        numbers = ", ".join(map(str, self.classes))
        return f"the hints of class {numbers} lie only on pixels that are masked or have no value"
