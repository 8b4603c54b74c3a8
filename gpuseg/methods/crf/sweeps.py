"""When each sweep of a level runs, where, and how hot (Li 2010, step 4.1)."""

from math import log

import numpy as np

from gpuseg.backends.base import Backend
from gpuseg.base.arrays import Array
from gpuseg.base.operands.pool import HEAT_ONE, Pool, Sweep
from gpuseg.base.operands.random import random_key
from gpuseg.methods.crf.settings import Crf

STOCHASTIC_SWEEPS = 3  # of all sites, at the two finest levels of the paper's schedule


class Relaxation:
    """The sweeps of one level. They are queued without waiting, and counted afterwards."""

    def __init__(
        self, settings: Crf, pool: Pool, depth: int, finest: bool, seed: int, backend: Backend
    ) -> None:
        """`depth` counts levels from the top, and `finest` marks the last two."""
        self.pool, self.backend = pool._replace(abstain=settings.abstain), backend
        limit = settings.fine_sweeps if depth else settings.max_sweeps
        self.changes = backend.xp.zeros(limit, np.int32)
        self.steps = []
        constant = settings.temperature * max(0, 1 - settings.cooling * depth)
        shortened = settings.schedule == "paper" and depth > 0 and finest
        few = int(settings.settled * pool.features[0].size)
        for number in range(limit):
            polishing = shortened and number >= STOCHASTIC_SWEEPS
            boundary_only = polishing or (depth > 0 and settings.schedule == "boundary")
            heat = 0 if polishing else round(HEAT_ONE * constant / log(2 + number))  # eq. 13
            settled = -1 if shortened and not polishing else 0 if boundary_only else few
            key = random_key(seed, depth, number)
            self.steps.append(Sweep(number, key, heat, boundary_only, settled))

    def run(self, labels: Array, start: int = 0, stop: int | None = None) -> None:
        """Sweep `labels` in place, until they settle or sweep `stop` is due."""
        for step in self.steps[start:stop]:
            self.backend.vote.sweep(self.pool, labels, step, self.changes)

    def insist(self, count: int) -> None:
        """Have the first `count` sweeps run however few sites change."""
        self.steps[:count] = [step._replace(settled=-1) for step in self.steps[:count]]

    def history(self) -> list[int]:
        """How many sites each sweep that ran has changed."""
        changes = self.backend.download(self.changes).tolist()
        idle = (s.number for s in self.steps[1:] if changes[s.number - 1] <= s.settled)
        return changes[: next(idle, len(self.steps))]
