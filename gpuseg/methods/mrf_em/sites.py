"""The sites that a model is fitted on, and the choice of their scale."""

from dataclasses import dataclass
from itertools import pairwise

from gpuseg.arrays import Array, round_up
from gpuseg.backends.base import Backend
from gpuseg.methods.base import Request, Sample, Sampler
from gpuseg.methods.mrf_em.features import Describer, fit_mixing
from gpuseg.methods.mrf_em.settings import Settings

PROBE = (64, 8, 16, 4)  # the draw that the value map has read already
USUAL_SCALE = 8
BLURRED = 1.85  # an octave holds only interpolation if the next one's magnitudes are this much more
FEWEST_CELLS, FEWEST_ZOOMED = 16, 32  # along an image, which a chosen scale leaves
PATCH_SITES, SMALLEST_PATCH = 16, 32  # a patch's side in sites, and in pixels
MARGIN = 3  # scales round a patch, which hold nearly all of its features' weight
GRID, COLLAGE = 12, 4096  # patches a side, and fewer where they would take more pixels than this
INNER_SHARE = 1 / 8  # with less of the valid sites inside the patches, the margins are used too


@dataclass(frozen=True, eq=False)
class Sites:
    """A grid of sites on the backend: a whole image's, or those of patches side by side."""

    features: Array  # (d, h, w) int16
    broad: Array  # the same, averaged over the context
    weights: Array | None  # (h, w) uint8, how much of each site is valid
    period: int  # sites to a patch's side, or 0


def choose_describer(sampler: Sampler, settings: Settings, request: Request) -> Describer:
    """Fit the planes to the image's bands, and choose the scale if none was given."""
    probe = sampler.draw(*PROBE)
    mixing = fit_mixing(probe.tile, settings, request.backend)
    scale = request.scale or _choose_scale(probe, max(sampler.shape), mixing, request.backend)
    return Describer(settings, scale, mixing)


def draw(sampler: Sampler, describer: Describer) -> Sample:
    """Draw the sample that suits a describer."""
    side = round_up(max(PATCH_SITES * describer.site, SMALLEST_PATCH), describer.align)
    reach = max([MARGIN * describer.scale, *(octave.reach for _, octave in describer.octaves)])
    margin = round_up(reach, describer.align)
    grid = min(GRID, max(2, COLLAGE // (side + 2 * margin)))
    return sampler.draw(side, margin, grid, describer.align)


def describe(sample: Sample, describer: Describer, backend: Backend) -> Sites:
    """Describe a sample's sites, without the patches' margins."""
    site = describer.site
    features, weights = describer.describe(sample.tile, backend)
    broad = backend.linear.blur(features, describer.taps(describer.settings.context), weights)
    inner = None if weights is None else sample.inner(weights, site)
    if weights is not None and inner is not None and inner.sum() < INNER_SHARE * weights.sum():
        return Sites(features, broad, weights, 0)
    features, broad = (
        backend.xp.ascontiguousarray(sample.inner(a, site)) for a in (features, broad)
    )
    return Sites(features, broad, inner, sample.side // site)


def _choose_scale(probe: Sample, length: int, mixing: Array, backend: Backend) -> int:
    """Go finer for a small image, and coarser past the octaves that an enlarged one lacks."""
    if length < 2 * USUAL_SCALE * FEWEST_ZOOMED:
        return min(USUAL_SCALE, max(1, length // FEWEST_CELLS))
    grain = Describer(Settings(), USUAL_SCALE, mixing[:1]).grain(probe, backend)
    zoom = 1
    for finer, coarser in pairwise(grain):
        if coarser <= BLURRED * finer or length < 2 * zoom * USUAL_SCALE * FEWEST_ZOOMED:
            break
        zoom *= 2
    return zoom * USUAL_SCALE
