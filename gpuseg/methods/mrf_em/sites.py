"""The sites that a model is fitted on, and the choice of their scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array, round_up
from gpuseg.base.operands.linear import FULL_WEIGHT
from gpuseg.methods import planes
from gpuseg.methods.base import Request, Sample, Sampler
from gpuseg.methods.mrf_em import filters
from gpuseg.methods.mrf_em.features import GAIN, MAX_COLOURS, Describer
from gpuseg.methods.mrf_em.settings import Settings

PROBE = (64, 8, 16, 4)  # the draw that the value map has read already
USUAL_SCALE = 8
BLURRED = 1.8  # an octave holds only interpolation if the next one's magnitudes are this much more
FINEST_SCALE = 2  # that is chosen; its sites are pixels already
FEWEST_CELLS, FEWEST_ZOOMED = 24, 32  # along an image, which a chosen scale leaves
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
    count = MAX_COLOURS if settings.features in ("colour", "colour-gabor") else 1
    mixing = planes.fit_mixing(probe.tile, count, GAIN, request.backend)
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
        return min(USUAL_SCALE, max(FINEST_SCALE, round(length / FEWEST_CELLS)))
    zoom = 1
    for finer, coarser in pairwise(_grain(probe, mixing, backend)):
        if coarser <= BLURRED * finer or length < 2 * zoom * USUAL_SCALE * FEWEST_ZOOMED:
            break
        zoom *= 2
    return zoom * USUAL_SCALE


def _grain(probe: Sample, mixing: Array, backend: Backend) -> Iterator[float]:
    """The brightness's centre-surround magnitudes, added up, in the three finest octaves."""
    tile, site = probe.tile, USUAL_SCALE // 2
    plane = planes.mixed(tile, mixing[:1], site, filters.gaussian_taps(1), backend)
    whole = True if tile.valid is None else planes.valid_shares(tile.valid, site) == FULL_WEIGHT
    for shrink in (1, 2, 4):
        _, stride, weights = filters.spots(filters.SHORTEST * shrink, site)
        magnitudes = backend.gabor.magnitudes(
            planes.shrunk(plane, shrink, backend)[0], weights, stride
        )
        pooled = planes.shrunk(magnitudes, site // (shrink * stride), backend)
        yield float(probe.inner(pooled * whole, site).sum())
