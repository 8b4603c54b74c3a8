"""Hypothesis strategies for images of every shape, type and layout, with invalid pixels."""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from hypothesis import strategies as st

from gpuseg import scenes

DTYPES = [np.dtype(code) for code in "B?bhHiIqQefdg"]
LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "reversed": lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
    "stepped": lambda array: array.repeat(2, 0).repeat(3, 1)[::2, ::3],
    "swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "unaligned": lambda array: np.frombuffer(
        bytearray(b"\0" + array.tobytes()), array.dtype, offset=1
    ).reshape(array.shape),
}
PATTERNS = ("none", "hole", "scattered", "sparse", "rows", "one valid", "one invalid")
LONG = 2100  # past a default tile, and enough for a thin strip to be sampled by patches


@dataclass(frozen=True)
class Case:
    """A recipe for the arguments of `segment`, small enough to read in a failure report."""

    shape: tuple[int, int]
    content: str = "mosaic"
    dtype: np.dtype = DTYPES[0]
    span: str = "usual"
    bands: int = 0  # 0 for a 2-D array
    channel_axis: int = -1
    layout: str = "C"
    pattern: str = "none"
    marked_by: str = "mask"
    fill: str = "same"
    options: dict = field(default_factory=dict)
    seed: int = 0

    def valid(self):
        rng, valid = np.random.default_rng(self.seed), np.ones(self.shape, bool)
        spot = tuple(rng.integers(self.shape))
        if self.pattern == "hole":
            valid[tuple(slice(n // 4, 3 * n // 4) for n in self.shape)] = False
        elif self.pattern == "rows":
            valid[1::2] = False
        elif self.pattern in ("scattered", "sparse", "one valid"):
            share = {"scattered": 0.7, "sparse": 0.02, "one valid": 0}[self.pattern]
            valid = rng.random(self.shape) < share
        valid[spot] = self.pattern != "one invalid" or valid.size == 1
        return valid

    def arguments(self):
        """The image, and the keywords that say how to read it."""
        valid, values = self.valid(), self._values()
        limits = _limits(self.dtype)
        if self.fill != "same":
            values[~valid] = limits[self.fill == "highest"]
        marked = np.zeros(values.shape, bool)  # one band is enough to spoil a pixel
        marked[..., self.seed % values.shape[2]] = ~valid
        if self.marked_by in ("nan", "inf", "-inf"):
            values[marked] = float(self.marked_by)
        image = self._arranged(values)
        if self.marked_by == "masked array":
            image = np.ma.MaskedArray(image, self._arranged(marked))
        masks = {"mask": valid, "float mask": np.where(valid, -0.5, np.nan), "bytes": valid * 255}
        mask = masks.get(self.marked_by)
        mask = None if mask is None else LAYOUTS[self.layout](mask)
        return image, {"mask": mask, "channel_axis": self.channel_axis}

    def plain(self):
        """The same values and validity in an ordinary array, with an ordinary mask."""
        return replace(self, layout="C", channel_axis=-1, marked_by="mask", fill="same")

    def _arranged(self, array):
        array = np.moveaxis(array, 2, self.channel_axis) if self.bands else array[..., 0]
        return LAYOUTS[self.layout](array)

    def _values(self):
        rng, shape = np.random.default_rng(self.seed), (*self.shape, max(1, self.bands))
        if self.content == "mosaic":
            shares = np.resize(_mosaic(self.shape).transpose(2, 0, 1), (shape[2], *self.shape))
            shares = shares.transpose(1, 2, 0) / 255
        elif self.content == "noise":
            shares = rng.random(shape)
        else:
            shares = np.ones(shape) * rng.choice([0, 0.5, 1], shape[2])
            if self.content == "flat halves":
                shares[:, shape[1] // 2 :] = 0.25
            elif self.content == "specks":
                shares[rng.random(self.shape) < 0.003] = 0.75
        if self.dtype == bool:
            return shares > 0.45
        low, high = map(np.longdouble, _span(self.dtype, self.span))
        values = (low * (1 - shares) + high * shares).clip(low, high)
        return np.ascontiguousarray(values.astype(self.dtype))


@cache
def _mosaic(shape):
    return scenes.mosaic((max(shape[0], 8), max(shape[1], 8)), 3)[0][: shape[0], : shape[1]]


def _limits(dtype):
    if dtype.kind == "b":
        return False, True
    info = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return info.min, info.max


def _span(dtype, name):
    least, most = _limits(dtype)
    if dtype.kind != "f":
        narrow = {"usual": (0, 127), "tiny": (0, 2), "offset": (most - 100, most)}
        return narrow.get(name, (least, most))
    info = np.finfo(dtype)
    return {
        "usual": (0, 1),
        "huge": (least, most),
        "tiny": (0, 300 * info.smallest_subnormal),
        "offset": (1000, 1000 * (1 + 300 * info.eps)),
    }[name]


@st.composite
def cases(draw, method):
    """Images, and options that `method` accepts."""
    side = st.sampled_from([1, 2, 3, 7, 8, 16, 17, 33, 64]) | st.integers(1, 200)
    strip = st.tuples(st.integers(1, 9), st.just(LONG)).flatmap(st.permutations).map(tuple)
    dtype = draw(st.sampled_from(DTYPES))
    marks = ["mask", "float mask", "bytes", "masked array"]
    counts = {"hybrid": st.none() | st.integers(1, 6), "mrf-em": st.integers(1, 6)}
    square = st.tuples(side, side)
    return Case(
        shape=draw(draw(st.sampled_from([square, square, square, strip]))),
        content=draw(st.sampled_from(["mosaic", "noise", "constant", "flat halves", "specks"])),
        dtype=dtype,
        span=draw(st.sampled_from(["usual", "huge", "tiny", "offset"])),
        bands=draw(st.sampled_from([0, 1, 2, 3, 4, 7, 12])),
        channel_axis=draw(st.sampled_from([-1, 0, 1, 2, -3])),
        layout=draw(st.sampled_from(list(LAYOUTS))),
        pattern=draw(st.sampled_from(PATTERNS)),
        marked_by=draw(st.sampled_from(marks + ["nan", "inf", "-inf"] * (dtype.kind == "f"))),
        fill=draw(st.sampled_from(["same", "lowest", "highest"])),
        options={
            "method": method,
            "n_classes": draw(counts.get(method, st.none())),
            "scale": draw(st.sampled_from([None, None, None, 1, 2, 4, 5, 16, 32])),
            "rng": draw(st.integers(0, 3)),
        },
        seed=draw(st.integers(0, 99)),
    )
