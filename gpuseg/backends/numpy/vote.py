"""One checkerboard sweep of the voting pool (Li 2010, eq. 2 to 13)."""

import numpy as np

from gpuseg.backends.numpy.disparity import distance, gather
from gpuseg.base.arrays import Array
from gpuseg.base.operands.pool import HEAT_SHIFT, Pool, Sweep
from gpuseg.base.operands.random import GUMBEL_BITS, gumbel_table, random_below, random_bits

BATCH = 1 << 12  # sites at a time, so that their voters' features stay in the cache
NO_CANDIDATE = np.iinfo(np.int32).min


def sweep(pool: Pool, labels: Array, step: Sweep, changes: Array) -> None:
    """Update `labels` (h, w) in place: first the sites with even row + column, then the others.

    Labels are int32 or uint8, and 0 marks a site that neither votes nor changes. Each voter
    supports its own label with D - d, which orders the labels as the potentials +-(D - d) do. A
    site takes the best supported of its voters' labels, the lowest on a tie, after noise is added
    at a temperature. All voters are read as they were before the half-sweep.

    The number of sites that changed is added to `changes[step.number]` (int32, zero at first). If
    the sweep before changed no more than `step.settled`, nothing is done, so that a caller can
    queue every sweep without waiting to see whether it is needed.
    """
    if step.number and changes[step.number - 1] <= step.settled:
        return
    flat = labels.reshape(-1)
    for colour in (0, 1):
        sites = _due(labels, colour, step.boundary_only)
        if sites.size:
            batches = np.split(sites, range(BATCH, sites.size, BATCH))
            chosen = np.concatenate([_choose(pool, labels, step, batch) for batch in batches])
            changes[step.number] += np.count_nonzero(chosen != flat[sites])
            flat[sites] = chosen


def _due(labels: Array, colour: int, boundary_only: bool) -> Array:
    """The flat indices of the sites to update."""
    due = labels != 0
    if boundary_only:
        across = (labels[:, 1:] != labels[:, :-1]) & due[:, 1:] & due[:, :-1]
        down = (labels[1:] != labels[:-1]) & due[1:] & due[:-1]
        due = np.zeros_like(due)
        due[:, 1:] = across
        due[:, :-1] |= across
        due[1:] |= down
        due[:-1] |= down
    in_even_rows = np.arange(labels.shape[1]) % 2 == colour
    due[::2] &= in_even_rows
    due[1::2] &= ~in_even_rows
    return np.flatnonzero(due)


def _choose(pool: Pool, labels: Array, step: Sweep, sites: Array) -> Array:
    """The new labels of some sites of one colour."""
    keys = random_bits(step.key, sites)
    candidates, votes = _poll(pool, labels, sites, keys)
    if pool.unused_from:
        draws = random_bits(keys, pool.random_voters)
        unused = pool.unused_from + random_below(draws, 256 - pool.unused_from)
        candidates = np.vstack([candidates, unused.astype(labels.dtype)])
        votes = np.vstack([votes, np.zeros_like(votes[0])])
    support = np.zeros_like(votes)
    for label, vote in zip(candidates, votes, strict=True):
        support += (candidates == label) * vote
    if step.heat:
        noise = gumbel_table()[random_bits(~keys, candidates) >> (32 - GUMBEL_BITS)]
        support += (noise * np.int64(step.heat * int(pool.threshold[0]))) >> HEAT_SHIFT
    support[candidates == 0] = NO_CANDIDATE
    most = support.max(0)
    # Taking 1 from a loser's 0 wraps it round to the greatest unsigned value.
    winners = (candidates * (support == most)).view(f"u{labels.itemsize}")
    chosen = ((winners - 1).min(0) + 1).view(labels.dtype)
    return np.where(most < (0 if pool.abstain else NO_CANDIDATE + 1), labels.take(sites), chosen)


def _poll(pool: Pool, labels: Array, sites: Array, keys: Array) -> tuple[Array, Array]:
    """The voters' labels (voters, sites), 0 for an absent voter, and their votes D - d."""
    height, width = labels.shape
    rows = sites // width
    columns = sites - rows * width
    # An absent voter is given as the site itself.
    members = [
        sites - width * (rows > 0),
        sites + width * (rows < height - 1),
        sites - (columns > 0),
        sites + (columns < width - 1),
    ]
    if pool.farthest is not None:
        farthest = pool.farthest.take(sites) - 1
        members.append(np.where(farthest < 0, sites, farthest))
        draws = (random_bits(keys, draw) for draw in range(pool.random_voters))
        members += [random_below(bits, labels.size) for bits in draws]
    voters = np.stack(members)
    ours = gather(pool.features, sites)
    candidates = labels.take(voters) * (voters != sites)
    disparity = distance(ours[:, None], gather(pool.features, voters))
    if pool.farthest is not None:
        most = np.where(candidates[4:], disparity[4:], -1).argmax(0)
        farthest = voters[4 + most, np.arange(sites.size)]
        pool.farthest.put(sites, farthest + 1)
    if pool.parent is not None:
        features, parent_labels = pool.parent
        parents = (rows >> 1) * parent_labels.shape[1] + (columns >> 1)
        candidates = np.vstack([candidates, parent_labels.take(parents)])
        disparity = np.vstack([disparity, distance(ours, gather(features, parents))])
    return candidates, pool.threshold - disparity
