"""Parts of an image and the borders between them, and how they are joined."""

from typing import NamedTuple

import numpy as np

from gpuseg.base.arrays import Array


class Graph(NamedTuple):
    """Runs, pieces of regions or whole regions."""

    labels: Array
    sizes: Array  # in pixels
    contacts: Array  # (3, n): two parts that touch, and the length of their border

    def joined(self) -> tuple["Graph", Array]:
        """Join touching parts of one label. Also returns which new part each old one is in."""
        one, other, lengths = self.contacts
        same = self.labels[one] == self.labels[other]
        count, group = components(len(self.labels), one[same], other[same])
        labels = np.empty(count, self.labels.dtype)
        labels[group] = self.labels
        sizes = np.bincount(group, self.sizes, count).astype(np.int64)
        # Invalid pixels are nobody's neighbour, so nothing grows into them or out of them.
        kept = ~same & (self.labels[one] > 0) & (self.labels[other] > 0)
        contacts = summed(group[one[kept]], group[other[kept]], lengths[kept])
        return Graph(labels, sizes, contacts), group


def components(count: int, one: Array, other: Array) -> tuple[int, Array]:
    """The number of connected groups among `count` nodes, and each node's group."""
    # Imported now, as every write loads this module and few ask for regions.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(one), bool), (one, other)), (count, count))
    return connected_components(links, directed=False)


def summed(one: Array, other: Array, lengths: Array) -> Array:
    """Contacts (3, n) in which each pair of parts comes once."""
    pairs = np.minimum(one, other).astype(np.int64) << 32 | np.maximum(one, other)
    pairs, index = np.unique(pairs, return_inverse=True)
    totals = np.bincount(index, lengths, len(pairs)).astype(np.int64)
    return np.stack([pairs >> 32, pairs & 0xFFFFFFFF, totals])


def sieve(graph: Graph, min_size: int) -> Array:
    """The regions' labels once each small one has joined the neighbour it borders most.

    A region joins only a larger one, so that two never swap labels. Rounds go on until the only
    small regions left are islands among invalid pixels.
    """
    now_in = np.arange(len(graph.labels))
    while True:
        one, other, lengths = graph.contacts
        first_yields = graph.sizes[one] < graph.sizes[other]
        small, large = np.where(first_yields, one, other), np.where(first_yields, other, one)
        choices = np.flatnonzero(graph.sizes[small] < min_size)
        if not len(choices):
            return graph.labels[now_in]
        choices = choices[np.lexsort((-graph.sizes[large[choices]], -lengths[choices]))]
        movers, best = np.unique(small[choices], return_index=True)
        target = np.arange(len(graph.labels))
        target[movers] = large[choices[best]]
        while (target != (onward := target[target])).any():
            target = onward
        graph, group = graph._replace(labels=graph.labels[target]).joined()
        now_in = group[now_in]
