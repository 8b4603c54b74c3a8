"""Things too thin for a cell, such as a river or a small disc, told by their colour alone."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.operands.claims import Claims
from gpuseg.base.operands.levels import TOP_LEVEL
from gpuseg.methods.base import Sample
from gpuseg.methods.hybrid.features import Pyramid

BULK = (0.03, 0.97)  # the quantiles that bound a class's usual colours
TYPICAL, POSSIBLE = 0.3, 1.0  # margins, in widths of the bulk: for a Gaussian 3 and 5.6 sigma
SLACK = 4  # levels added to either margin, for rounding
FEWEST, RAREST = 16, 2e-4  # a new class has at least so many 2 x 2 sites, and this share of them
MOST = 3  # new classes
NARROW = 0.65  # a class with fewer of its cells interior may be just the cells round a thin thing
GROUND, FOREIGN = 0.3, 0.04  # then these shares of it are typical of a class, and impossible there
CANDIDATES = 1024  # odd sites that are looked at
SEEDS = 64  # of those, tried as the middle of a new class


class Box(NamedTuple):
    """Bounds (..., P) on each plane."""

    low: Array
    high: Array

    def holds(self, colours: Array) -> Array:
        """Whether each of the colours (..., P) lies inside."""
        return np.all((colours >= self.low) & (colours <= self.high), -1)


def boxes(examples: list[Array], margin: float) -> Box:
    """The box (K, P) of each class's example pixels (P, n)."""
    ordered = (np.sort(pixels) for pixels in examples)
    bulks = [pixels[:, [int(share * pixels.shape[1]) for share in BULK]] for pixels in ordered]
    low, high = np.array(bulks).transpose(2, 0, 1)
    room = np.rint(margin * (high - low)) + SLACK
    return Box(*(bound.clip(0, TOP_LEVEL).astype(np.int16) for bound in (low - room, high + room)))


def fit_claims(examples: list[Array]) -> Claims:
    """A class may claim its typical colours from any class in which they are not possible."""
    typical, possible = boxes(examples, TYPICAL), boxes(examples, POSSIBLE)
    apart = (typical.low > possible.high[:, None]) | (typical.high < possible.low[:, None])
    return Claims(typical.low, typical.high, np.asarray(apart.any(2)))


def of_flat_classes(claims: Claims) -> Claims:
    """Only the claims by classes of one exact colour, which a single pixel is enough to show."""
    flat = (claims.high - claims.low).max(1) <= 2 * SLACK
    return claims._replace(allowed=claims.allowed & flat & flat[:, None])


def blends(examples: list[Array], thickness: Array) -> Array:
    """Which classes are only a wider class's ground with a thin thing on it."""
    typical, possible = boxes(examples, TYPICAL), boxes(examples, POSSIBLE)
    narrow = thickness < NARROW
    found = np.zeros(len(examples), bool)
    for k in np.flatnonzero(narrow):
        pixels = examples[k].T[:, None]
        ground, foreign = typical.holds(pixels).mean(0), 1 - possible.holds(pixels).mean(0)
        found[k] = (~narrow & (ground > GROUND) & (foreign > FOREIGN)).any()
    return found


def discover(
    sample: Sample, pyramid: Pyramid, labels: Array, calm: Array, examples: list[Array]
) -> list[Array]:
    """Return example pixels (P, n) of tight groups of colours that no class accounts for.

    They are looked for in the `calm` cells of the sample, away from holes and boundaries.
    """
    possible = boxes(examples, POSSIBLE)
    colours, hosts, share = _odd_sites(sample, pyramid, labels, calm, possible)
    least = max(FEWEST, RAREST * calm.sum() * (pyramid.scale // 2) ** 2) * share
    found: list[Array] = []
    for _ in range(MOST):
        claims = fit_claims([*examples, *found])
        claimed = Box(claims.low, claims.high).holds(colours.mean(1)[:, None]).any(1)
        colours, hosts = colours[~claimed], hosts[~claimed]
        if len(colours) < max(least, 1):
            break
        members = _tightest(colours, Box(possible.low[hosts], possible.high[hosts]))
        pixels = colours[members].reshape(-1, colours.shape[2]).T
        if members.sum() >= least:
            allowed = fit_claims([*examples, pixels]).allowed[:, -1]
            if allowed[hosts[members]].sum() >= least:
                found.append(pixels)
        colours, hosts = colours[~members], hosts[~members]
    return found


def _odd_sites(
    sample: Sample, pyramid: Pyramid, labels: Array, calm: Array, possible: Box
) -> tuple[Array, Array, float]:
    """Sites whose four pixels (n, 4, P) are impossible in their class (n,), and the share kept."""
    backend, side, means = pyramid.backend, pyramid.scale // 2, pyramid.at(2)
    inner = sample.inner(means, 2)
    rows = inner.reshape(len(means), len(labels), side, -1)
    low, high = (
        backend.upload(np.where(calm, bound.T[:, labels], far).repeat(side, 2)[:, :, None])
        for bound, far in zip(possible, (0, TOP_LEVEL), strict=True)
    )
    odd = backend.download(backend.xp.flatnonzero(((rows < low) | (rows > high)).any(0)))
    total = len(odd)
    if not total:
        return np.zeros((0, 4, len(means)), np.int16), odd, 1
    odd = odd[np.linspace(0, total - 1, min(total, CANDIDATES)).astype(int)]
    row, column = np.divmod(odd, inner.shape[2])
    hosts = labels[row // side, column // side]
    if sample.margin:
        row, column = (
            at + (2 * (2 * at // sample.side) + 1) * sample.margin // 2 for at in (row, column)
        )
    parents = backend.upload(row * means.shape[2] + column)
    colours = backend.download(backend.refine.describe(pyramid.sites(1), parents)).T
    own = Box(possible.low[hosts, None], possible.high[hosts, None])
    whole = ~own.holds(colours).any(1)
    return colours[whole], hosts[whole], len(odd) / total


def _tightest(colours: Array, hosts: Box) -> Array:
    """The most sites that are nearer to one of them than that one is to its host's colours."""
    means = colours.mean(1)
    seeds = slice(None, None, -(-len(means) // SEEDS))
    middle = (hosts.low[seeds] + hosts.high[seeds]) / 2
    radius = np.abs(means[seeds] - middle).max(1) / 2
    near = np.abs(means[seeds, None] - means).max(2) < radius[:, None]
    return near[near.sum(1).argmax()]
