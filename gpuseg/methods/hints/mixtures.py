"""Model each class by a few Student-t components, as one class may have several looks."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array
from gpuseg.base.limits import MAX_CLASSES
from gpuseg.base.operands.scores import Mixtures
from gpuseg.methods import class_models, k_means
from gpuseg.methods.base import stored

MAX_COMPONENTS = 4  # of a class
TAIL = 8  # degrees of freedom
FEW = 10  # with this many examples, a covariance counts half as much as it would with plenty
MIN_LOOK = 5  # examples make a look of their own, or in a small class MIN_LOOK_SHARE of them
MIN_LOOK_SHARE = 0.015


class Shrinkage(NamedTuple):
    """What a component's covariance is made of. Strokes alone show too little of a class."""

    own: float  # the share of its own examples; the rest is common to all components
    image: float  # the share of that which comes from nearby sites, rather than from all examples


class Scatter(NamedTuple):
    """Covariances (d, d) that need no labels."""

    within: Array  # of the differences between nearby sites, which mostly share a class
    noise: Array  # the least that a class has


class Looks(NamedTuple):
    """Which component each example belongs to."""

    members: Array  # (n,)
    owners: Array  # (M,): the class of each component, rising

    @classmethod
    def find(cls, examples: Array, classes: Array, scatter: Scatter, gap: float) -> "Looks":
        """Split a class where its examples (n, d) fall into groups over `gap` deviations apart."""
        white = examples @ class_models.whitener(scatter.within + scatter.noise).T
        members, owners = np.zeros(len(classes), np.intp), list[int]()
        for k in range(classes.max() + 1):
            groups, done = [np.flatnonzero(classes == k)], list[Array]()
            least = min(MIN_LOOK, MIN_LOOK_SHARE * len(groups[0]))
            while groups:
                group = groups.pop(0)
                room = 1 + len(groups) + len(done) < MAX_COMPONENTS
                side = _gap(white[group], least, gap) if room else None
                if side is None:
                    done.append(group)
                else:
                    groups += [group[side], group[~side]]
            for group in done:
                members[group] = len(owners)
                owners.append(k)
        return cls(members, np.array(owners))


def _gap(points: Array, least: float, gap: float) -> Array | None:
    """Which points lie on one side of their best cut, if the two sides are far apart."""
    gain, means = k_means._split(points, np.ones(len(points)))
    if gain <= 0:
        return None
    step = means[1] - means[0]
    length = np.linalg.norm(step)
    along = (points - means.mean(0)) @ step / length
    side = along > 0
    if min(side.sum(), (~side).sum()) < max(1, least):
        return None
    spread = max(1, (along[side].var() + along[~side].var()) / 2)
    return side if length**2 > gap**2 * spread else None


def moments_of(points: Array, members: Array, weights: Array, count: int) -> Array:
    """The moments (count, d + 1, d + 1) of weighted points (n, d), as in `class_statistics`."""
    order = np.argsort(members, kind="stable")
    rows = np.column_stack([points[order], np.ones(len(order))]) * np.sqrt(weights[order, None])
    parts = np.split(rows, np.searchsorted(members[order], np.arange(1, count)))
    return np.array([part.T @ part for part in parts])


def fit(
    moments: Array, owners: Array, scatter: Scatter, shrinkage: Shrinkage, unit: float
) -> Mixtures:
    """Classes from their components' moments, with `unit` steps of cost a nat.

    Components with no examples are left out; each class must keep one.
    """
    kept = moments[:, -1, -1] > 0
    sizes, means, covariances = class_models.estimate(moments[kept], 0, 0)
    owners = owners[kept]
    shares = sizes / np.bincount(owners, sizes)[owners]
    belief = (sizes - 1).clip(0) / (sizes + FEW)
    pooled = np.average(covariances, 0, shares)
    labelled = (1 - shrinkage.image) * np.average(belief, 0, shares)
    common = labelled * pooled + (1 - labelled) * scatter.within + scatter.noise
    own = shrinkage.own * belief[:, None, None]
    components = class_models.gaussians(means, own * covariances + (1 - own) * common, unit, TAIL)
    offset = np.minimum(components.offset - np.rint(unit * np.log(shares)), class_models.MAX_COST)
    starts = np.searchsorted(owners, np.arange(owners[-1] + 2)).astype(np.int32)
    return Mixtures(components._replace(offset=offset.astype(np.int16)), starts)


def to_arrays(classes: Mixtures, prefix: str) -> dict[str, Array]:
    """Name the classes' arrays for a model file."""
    return {
        f"{prefix}_starts": classes.starts,
        **class_models.to_arrays(classes.components, prefix),
    }


def from_arrays(arrays: Mapping[str, Array], prefix: str, count: int, d: int) -> Mixtures:
    """Undo `to_arrays`, for `count` classes in `d` dimensions."""
    most = MAX_CLASSES * MAX_COMPONENTS
    starts = stored(arrays, f"{prefix}_starts", np.int32, (count + 1,), (0, most))
    if starts[0] or (np.diff(starts) < 1).any():
        raise ValueError(f"{prefix}_starts is out of range")
    return Mixtures(class_models.from_arrays(arrays, prefix, int(starts[-1]), d), starts)
