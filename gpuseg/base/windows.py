"""Rectangles of pixels, and how an image is cut into them."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuseg.base.arrays import round_up

PROBES, PROBE_SIDE = 3, 32  # a first look takes PROBES x PROBES windows of this side


class Window(NamedTuple):
    """Rows top..bottom-1 and columns left..right-1 of an image."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def within(self, outer: "Window") -> "Window":
        """This window, counted from the corner of `outer`."""
        y, x = outer.top, outer.left
        return Window(self.top - y, self.left - x, self.bottom - y, self.right - x)

    def moved(self, down: int, across: int) -> "Window":
        """This window, so many pixels further on."""
        return Window(self.top + down, self.left + across, self.bottom + down, self.right + across)

    def grown(self, halo: int, align: int, shape: tuple[int, int]) -> "Window":
        """Add `halo` all round, move out to multiples of `align`, and clip to the image."""
        return Window(
            max(0, (self.top - halo) // align * align),
            max(0, (self.left - halo) // align * align),
            min(shape[0], round_up(self.bottom + halo, align)),
            min(shape[1], round_up(self.right + halo, align)),
        )


def cover(shape: tuple[int, int], tall: int, wide: int | None = None) -> Iterator[Window]:
    """Cut an image into windows of `tall` x `wide` pixels, row by row."""
    wide = wide or tall
    for top in range(0, shape[0], tall):
        for left in range(0, shape[1], wide):
            yield Window(top, left, min(top + tall, shape[0]), min(left + wide, shape[1]))


def probes(shape: tuple[int, ...], count: int = PROBES, side: int = PROBE_SIDE) -> list[Window]:
    """Small windows spread over an image, in row order, for a first look at its values."""
    tall, wide = min(side, shape[0]), min(side, shape[1])
    tops, lefts = (
        sorted({(2 * place + 1) * room // (2 * count) for place in range(count)})
        for room in (shape[0] - tall, shape[1] - wide)
    )
    return [Window(y, x, y + tall, x + wide) for y in tops for x in lefts]
