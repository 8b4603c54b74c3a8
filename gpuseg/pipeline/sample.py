"""The bounded sample that the value map and the methods are fitted on."""

from collections.abc import Sequence
from math import gcd, isqrt

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.patches import draw_patches, grid_shape
from gpuseg.base.sources import NoValidPixelError, Pixels, Source
from gpuseg.base.windows import Window
from gpuseg.methods.base import Sample
from gpuseg.pipeline.suitability import check_units
from gpuseg.pipeline.value_map import ValueMap

# The draw that the value map is fitted on. It is the hybrid's usual one, so files are read once.
FIRST_DRAW = (64, 8, 16)
WHOLE = 1.5  # an image with up to this many times the patches' pixels is taken whole
RANGE_PIXELS = 1 << 15  # that the value map looks at
PATCHES_PER_IMAGE = 4  # at least, in a batch, until the collage is GROWTH times its usual size
GROWTH = 4


class ImageSampler:
    """Samples one image or several, and fits their value map."""

    def __init__(self, sources: Sequence[Source], seed: int, backend: Backend) -> None:
        counts = sorted({source.shape[2] for source in sources})
        if len(counts) > 1:
            raise ValueError(f"the images must have the same number of bands, but have {counts}")
        check_units(sources)
        self.sources, self.seed, self.backend = sources, seed, backend
        self.bands = counts[0]
        self.shape = max((s.shape[:2] for s in sources), key=lambda shape: shape[0] * shape[1])
        self._first = self._read(*FIRST_DRAW)
        self.value_map = ValueMap.fit(valid_values(self._first[0]))

    def draw(self, side: int, margin: int, grid: int, align: int) -> Sample:
        """See `gpuseg.methods.base.Sampler`."""
        reuse = (side, margin, grid) == FIRST_DRAW or (self._first[1] and self._fits(side, grid))
        pixels, whole = self._first if reuse else self._read(side, margin, grid)
        tile = self.value_map.apply(pixels, align, self.backend)
        return Sample(tile) if whole else Sample(tile, side, margin)

    def _fits(self, side: int, grid: int) -> bool:
        return len(self.sources) == 1 and np.prod(self.shape) <= WHOLE * (side * grid) ** 2

    def _read(self, side: int, margin: int, grid: int) -> tuple[Pixels, bool]:
        """Return the sample's pixels, and whether they are a whole image."""
        if self._fits(side, grid):
            return self.sources[0].read_many([Window(0, 0, *self.shape)])[0], True
        rng, pitch = np.random.default_rng(self.seed), side + 2 * margin
        total = min(max(grid * grid, PATCHES_PER_IMAGE * len(self.sources)), GROWTH * grid * grid)
        sources = [self.sources[i] for i in sorted(rng.permutation(len(self.sources))[:total])]
        grids = [grid_shape(source.shape[:2], pitch, total // len(sources)) for source in sources]
        patches = [
            patch
            for source, strata in zip(sources, grids, strict=True)
            for patch in draw_patches(source, pitch, gcd(side, margin), strata, rng)
        ]
        if not patches:
            raise NoValidPixelError
        columns = grids[0][1] if len(sources) == 1 else isqrt(len(patches))
        return _collage(patches, pitch, min(columns, len(patches))), False


def valid_values(pixels: Pixels) -> np.ndarray:
    """Return up to RANGE_PIXELS valid pixels (n, bands), spread over a sample."""
    usable = pixels.usable()
    count = np.count_nonzero(usable)
    if not count:
        raise NoValidPixelError
    # At random rather than at a stride, which a periodic texture could line up with.
    picks = np.random.default_rng(0).integers(count, size=RANGE_PIXELS)
    picks = np.arange(count) if count <= RANGE_PIXELS else picks
    places = picks if count == usable.size else np.flatnonzero(usable)[picks]
    return pixels.values[np.divmod(places, usable.shape[1])]


def _collage(patches: list[Pixels], pitch: int, columns: int) -> Pixels:
    """Lay patches out in rows. Whatever they leave uncovered is invalid."""
    shape = (-(-len(patches) // columns) * pitch, columns * pitch)
    dtype = np.result_type(*{patch.values.dtype for patch in patches})
    values, valid = np.zeros((*shape, patches[0].values.shape[2]), dtype), np.zeros(shape, bool)
    for index, patch in enumerate(patches):
        top, left = index // columns * pitch, index % columns * pitch
        place = Window(top, left, top + patch.values.shape[0], left + patch.values.shape[1])
        values[place.slices] = patch.values
        valid[place.slices] = True if patch.valid is None else patch.valid
    return Pixels(values, None if valid.all() else valid)
