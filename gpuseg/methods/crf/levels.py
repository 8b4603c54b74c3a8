"""The algorithm: label the top level, then refine each level from the one above."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.grids import NAT, Grid
from gpuseg.methods import voting
from gpuseg.methods.crf import classes, metric, pyramid
from gpuseg.methods.crf.sample import SiteSample
from gpuseg.methods.crf.settings import Crf
from gpuseg.methods.crf.sweeps import Relaxation

SWEEPS_BEFORE_MERGE = 2  # they gather a few sites a label, which steadies the labels' means
# The bounds of D for merging, in units of the noise: one texture is not cut up, and one class that
# is far from the rest, such as cloud, does not make the rest look alike.
LEAST_D, MOST_D = 2.6, 8.0
VOTE_SLACK = 1.5  # single sites are noisier than the means that are merged
LEAST_SAMPLE = 1024  # sites at a finer level, which has enough even if the top has few
SPARE_LABELS = 32  # at least, for the setting `unused_label`
PULL = 4 * NAT // 16  # the log prior of a label, for each sixteenth of the parents that hold it


class LevelLabels(NamedTuple):
    """One level's result, on the backend."""

    site: int
    labels: Array  # (h, w) uint8, perhaps with numbers missing
    relaxation: Relaxation


def descend(grids: list[Grid], settings: Crf, seed: int, backend: Backend) -> Iterator[LevelLabels]:
    """Label the grids, which are listed from the bottom up. The levels come from the top down."""
    rng, top = np.random.default_rng(seed), grids[-1]
    sample = SiteSample.draw(top.valid, rng, backend)
    features = top.features
    if settings.roughness and settings.deviations and len(grids) > 1:
        features = backend.xp.concatenate([features, pyramid.roughness(grids, backend)])
    if settings.whiten and settings.deviations:
        features = metric.steadied(features, len(top.features) // 2, backend)
    level = label_top(top._replace(features=features), sample, settings, seed)
    yield level

    blocks = classes.neighbourhoods(level.labels, sample)
    met, inner = blocks[0], classes.interior(blocks)
    n_classes = int(met.max())
    chosen = grids[::-1][: settings.levels]
    for depth, grid in enumerate(chosen[1:], 1):
        below, tops = _sample_below(sample, grid, depth, rng)
        scores = None
        if settings.guided:
            vectors = below.read(grid.features).T
            highest = 255 if settings.unused_label else n_classes
            scores = classes.likelihoods(vectors, met[tops], inner[tops], highest)
        labels = backend.relabel.inherit(grid, level.labels, scores, PULL)
        threshold = below.threshold(grid.features, rng)
        distant = settings.random_voters if settings.schedule == "paper" else 0
        pool = voting.new_pool(grid.features, threshold, distant, backend)._replace(
            parent=(chosen[depth - 1].features, level.labels),
            unused_from=n_classes + 1 if settings.unused_label else 0,
        )
        relaxation = Relaxation(settings, pool, depth, depth >= len(chosen) - 2, seed, backend)
        relaxation.run(labels)
        level = LevelLabels(grid.site, labels, relaxation)
        yield level


def label_top(grid: Grid, sample: SiteSample, settings: Crf, seed: int) -> LevelLabels:
    """Start from one label per site, and end with the classes, numbered from the largest."""
    backend = sample.backend
    features, noise, one_texture = metric.learn(grid.features, grid.valid, sample, settings.whiten)
    split = backend.download(sample.threshold(features, np.random.default_rng([seed, 1])))[0]
    threshold = least = for_votes = settings.threshold * float(split)
    if settings.merge and noise is not None:
        unit = settings.threshold * noise
        least = LEAST_D * unit
        threshold = min(max(threshold, least), MOST_D * unit)
        for_votes = VOTE_SLACK * threshold
    voting_threshold = backend.xp.full(1, int(for_votes), np.int32)
    pool = voting.new_pool(features, voting_threshold, settings.random_voters, backend)
    relaxation = Relaxation(settings, pool, 0, False, seed, backend)
    if one_texture:
        relaxation.steps.clear()
        return LevelLabels(grid.site, grid.valid.astype(np.uint8), relaxation)

    most = 255 - SPARE_LABELS * settings.unused_label
    labels, done = voting.own_labels(grid.valid.shape, grid.valid, backend), 0
    if settings.merge:
        done = SWEEPS_BEFORE_MERGE
        relaxation.insist(done + 1)
        relaxation.run(labels, 0, done)
        labels = classes.merge(features, labels, threshold, least, sample)
        if settings.dissolve:
            labels = classes.dissolve(features, labels, most, sample)
    relaxation.run(labels, done)
    if not (settings.merge and settings.dissolve):
        labels = classes.keep_largest(features, labels, most, sample)
    if settings.dissolve:
        labels = classes.dissolve(features, labels, most, sample)
    return LevelLabels(grid.site, labels, relaxation)


def _sample_below(
    top: SiteSample, grid: Grid, depth: int, rng: np.random.Generator
) -> tuple[SiteSample, Array]:
    """Sample a finer grid under the sampled top sites, and say which each site is under."""
    tops = np.resize(np.arange(len(top.sites)), max(len(top.sites), LEAST_SAMPLE))
    corners = np.array(np.divmod(top.sites[tops], top.shape[1])) << depth
    rows, columns = corners + rng.integers(1 << depth, size=corners.shape)
    sites = rows * grid.valid.shape[1] + columns
    valid = SiteSample(sites, grid.valid.shape, top.backend).read(grid.valid)
    if valid.any():  # else the mask is all specks, and any sites will do
        sites, tops = sites[valid], tops[valid]
    return SiteSample(sites, grid.valid.shape, top.backend), tops
