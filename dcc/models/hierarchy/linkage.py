"""A tree over clusters, as a SciPy linkage matrix whose leaves are those clusters.

The two with the highest affinity are joined, again and again, as in the Paris linkage of Bonald et al. (2018).
"""

from collections.abc import Iterator

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

# An affinity is two clusters' share of all links, over this power of the product of their own shares. At 1 it is
# the resolution of modularity at which joining them pays, which joins small clusters however few links they have.
_SIZE_POWER = 0.65
# Clusters without any link are joined last, and the nearest first.
_UNLINKED = 1e-6


def merges(links: np.ndarray, groups: np.ndarray | None = None) -> Iterator[tuple[int, int, float]]:
    """The cluster that grows, the one that joins it, and their affinity. All `groups` are whole before any two join."""
    links, n = links / links.sum(), len(links)
    is_left, is_within = np.ones(n, bool), np.equal.outer(*[np.zeros(n) if groups is None else groups] * 2)
    for _ in range(n - 1):
        shares, is_pair = links.sum(axis=1), np.triu(np.outer(is_left, is_left), 1)
        is_allowed = is_pair & is_within if (is_pair & is_within).any() else is_pair
        affinities = links[is_allowed] / np.outer(shares**_SIZE_POWER, shares**_SIZE_POWER)[is_allowed]
        kept, gone = divmod(int(np.flatnonzero(is_allowed)[affinities.argmax()]), n)
        yield kept, gone, float(affinities.max())
        links[kept] += links[gone]
        links[:, kept] += links[:, gone]
        links[gone] = links[:, gone] = is_left[gone] = False


def with_faint_links(links: np.ndarray | float, centroids: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Between all clusters, by how near they are. Each also gets one item's worth of links to itself."""
    squares = squareform(pdist(centroids, "sqeuclidean"))
    nearness = 1 / (squares / (squares.max() or 1) + _UNLINKED)
    np.fill_diagonal(nearness, 0)
    shares = sizes / sizes.sum()
    faint = np.outer(shares, shares) * nearness / (nearness.max() or 1)
    links = links + np.eye(len(sizes))
    return links + _UNLINKED * links.sum() * faint


def linkage_of(links: np.ndarray, centroids: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """With `groups` as one of its levels, and similar leaves side by side."""
    n = len(links)
    nodes, n_leaves, linkage = np.arange(n), np.ones(n), np.empty((n - 1, 4))
    for step, (kept, gone, affinity) in enumerate(merges(links, groups)):
        n_leaves[kept] += n_leaves[gone]
        linkage[step] = *sorted(nodes[[kept, gone]]), np.log1p(1 / affinity), n_leaves[kept]
        nodes[kept] = n + step
    # SciPy cuts by height, so heights must rise strictly with the order of the merges.
    linkage[:, 2] = np.maximum.accumulate(linkage[:, 2]) * (1 + 1e-9 * np.arange(n - 1))
    return hierarchy.optimal_leaf_ordering(linkage, pdist(centroids)) if n > 2 else linkage


def linkage_by_distance(centroids: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For clusters whose items are not at hand."""
    return linkage_of(with_faint_links(np.diag(sizes), centroids, sizes), centroids)


def cut_linkage(linkage: np.ndarray, n_groups: int) -> np.ndarray:
    """Each leaf's group."""
    n = len(linkage) + 1
    nodes = np.arange(n)
    for step, pair in enumerate(linkage[: n - n_groups, :2]):
        nodes[(nodes == pair[0]) | (nodes == pair[1])] = n + step
    return np.unique(nodes, return_inverse=True)[1]


def group_ranks(linkage: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each group's place from left to right in the dendrogram."""
    leaves = hierarchy.leaves_list(linkage) if len(linkage) else np.zeros(1, int)
    first_places = np.unique(groups[leaves], return_index=True)[1]
    return np.argsort(np.argsort(first_places))


def group_linkage(linkage: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The merges above the level `groups`, as two nodes and a height each. The leaves are the groups."""
    nodes, merges, n_groups = groups.tolist(), [], groups.max() + 1
    for left, right, height, _ in linkage:
        pair = nodes[int(left)], nodes[int(right)]
        if pair[0] != pair[1]:
            merges.append((*pair, height))
        nodes.append(pair[0] if pair[0] == pair[1] else n_groups + len(merges) - 1)
    return np.array(merges).reshape(-1, 3)
