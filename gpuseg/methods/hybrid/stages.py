"""Class models for the sites finer than a cell, which move boundaries to the pixel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.refine import NAT, Stage, on_boundary
from gpuseg.methods import class_models
from gpuseg.methods.base import Sample
from gpuseg.methods.hybrid.features import DIRECTED, Pyramid, has_texture

EXAMPLES = 256  # parents of each class that a stage learns from
FEW = 8  # a class with fewer interior cells than this learns from all of its cells
SHRINK = 0.5  # sites' worth of the pooled covariance: next to nothing, so flat colours stay flat
COLOUR_NOISE, ENERGY_NOISE = 4.0, 17.0  # the least variances
TAIL = 10


class StageSettings(NamedTuple):
    """In nats: the weight of unanimous neighbours and the most that a site's own cost counts."""

    temperature: float
    weight: float
    limit: float
    sweeps: int


TEXTURED = StageSettings(temperature=3, weight=4.5, limit=2.7, sweeps=3)
# For sites too small to have a texture. A plain colour outweighs the neighbours, so corners stay.
PLAIN = StageSettings(temperature=1, weight=7, limit=12, sweeps=2)


def sizes(scale: int) -> list[int]:
    """The sides of the sites finer than a cell, from half a cell down to the pixel."""
    return [scale >> halvings for halvings in range(1, scale.bit_length())]


@dataclass(frozen=True)
class InteriorSites:
    """Draws sites of each class from the interior of the sample's coarse regions."""

    pyramid: Pyramid
    cells: list[Array]  # for each class, flat indices into the pyramid's grid of cells

    @classmethod
    def of(cls, sample: Sample, pyramid: Pyramid, labels: Array, known: Array) -> "InteriorSites":
        shape = pyramid.at(pyramid.scale).shape[1:]
        places = sample.inner(np.arange(shape[0] * shape[1]).reshape(shape), pyramid.scale)
        inner, cells = known & ~on_boundary(labels), []
        for k in range(labels[known].max() + 1):
            deep = places[inner & (labels == k)]
            cells.append(deep if len(deep) >= FEW else places[known & (labels == k)])
        return cls(pyramid, cells)

    def draw(self, size: int, seed: int) -> Array:
        """Return each class's features (K, d, n) int16 of sites of `size` pixels."""
        rng = np.random.default_rng(seed)
        backend, scale = self.pyramid.backend, self.pyramid.scale
        width, side = self.pyramid.at(scale).shape[2], scale // (2 * size)
        chosen = np.hstack([cells[rng.integers(len(cells), size=EXAMPLES)] for cells in self.cells])
        row, column = rng.integers(side, size=(2, len(chosen)))
        row += chosen // width * (side - 1)
        parents = backend.upload((chosen + row * width) * side + column)
        features = backend.download(backend.refine.describe(self.pyramid.sites(size), parents))
        by_class = features.reshape(len(features), 4, len(self.cells), -1).transpose(2, 0, 1, 3)
        return by_class.reshape(len(self.cells), len(features), -1)


def fit_stage(examples: Array, n_planes: int, size: int, scale: int, directed: bool) -> Stage:
    """Model the classes' sites (K, d, n) of `size` pixels, also turned unless `directed`."""
    settings = TEXTURED if has_texture(size, scale) else PLAIN
    if settings is TEXTURED and not directed:
        order = np.arange(len(examples[0]))
        order[:DIRECTED] ^= 1
        examples = np.concatenate([examples, examples[:, order]], 2)
    rows = np.ones(np.add(examples.shape, (0, 1, 0)))
    rows[:, :-1] = examples
    noise = np.full(len(examples[0]), ENERGY_NOISE)
    noise[-n_planes:] = COLOUR_NOISE
    _, mean, covariance = class_models.estimate(rows @ rows.mT, SHRINK, np.diag(noise))
    classes = class_models.gaussians(mean, covariance, NAT / settings.temperature, TAIL)
    return Stage(
        classes, round(NAT * settings.weight), round(NAT * settings.limit), settings.sweeps
    )
