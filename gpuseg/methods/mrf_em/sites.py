"""The sites that a model is fitted on, and the choice of their scale."""

from dataclasses import dataclass

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array, round_up
from gpuseg.methods import planes, scale
from gpuseg.methods.base import Request, Sample, Sampler
from gpuseg.methods.mrf_em.features import GAIN, MAX_COLOURS, Describer
from gpuseg.methods.mrf_em.settings import Settings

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
    count = MAX_COLOURS if settings.features in ("colour", "colour-gabor") else 1
    mixing = planes.fit_mixing(sampler.colours, count, GAIN)
    return Describer(settings, request.scale or scale.of_image(sampler, request.backend), mixing)


def draw(sampler: Sampler, describer: Describer) -> Sample:
    """Draw the sample that suits a describer."""
    side = round_up(max(PATCH_SITES * describer.site, SMALLEST_PATCH), describer.align)
    reach = max([MARGIN * describer.scale, *(octave.reach for _, octave in describer.octaves)])
    margin = round_up(reach, describer.align)
    grid = min(GRID, max(2, COLLAGE // (side + 2 * margin)))
    return sampler.draw(side, margin, grid, describer.align, describer.mixing)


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
