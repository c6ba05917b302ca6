"""Ward's hierarchy over clusters, as a SciPy linkage matrix whose leaves are those clusters."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform


def ward_linkage(centroids: np.ndarray, sizes: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """Clusters of one group are all joined before any two groups are, so `groups` is one of the levels.

    A cluster weighs the root of its size: at full weight, small distinct clusters are the first to be swallowed.
    SciPy's own routine takes neither weights nor groups.
    """
    n = len(centroids)
    groups = np.zeros(n, int) if groups is None else groups
    centroids, weights, distances = centroids.astype(np.float64), np.sqrt(sizes, dtype=np.float64), pdist(centroids)
    costs = squareform(distances**2) / np.add.outer(1 / weights, 1 / weights)
    np.fill_diagonal(costs, np.inf)
    barriers = np.where(groups[:, None] == groups, 0, np.inf)
    nodes, n_leaves, linkage = np.arange(n), np.ones(n), np.empty((n - 1, 4))
    for step in range(n - 1):
        allowed = costs + barriers if step < n - len(np.unique(groups)) else costs
        kept, gone = divmod(int(allowed.argmin()), n)
        n_leaves[kept] += n_leaves[gone]
        linkage[step] = *sorted(nodes[[kept, gone]]), np.sqrt(2 * costs[kept, gone]), n_leaves[kept]
        centroids[kept] = np.average(centroids[[kept, gone]], axis=0, weights=weights[[kept, gone]])
        weights[kept] += weights[gone]
        nodes[kept] = n + step
        updated = ((centroids - centroids[kept]) ** 2).sum(axis=1) / (1 / weights + 1 / weights[kept])
        costs[kept] = costs[:, kept] = np.where(np.isinf(costs[kept]), np.inf, updated)
        costs[gone] = costs[:, gone] = np.inf
    # SciPy cuts by height, so heights must rise strictly with the order of the merges.
    linkage[:, 2] = np.maximum.accumulate(linkage[:, 2]) * (1 + 1e-9 * np.arange(n - 1)) + 1e-12 * np.arange(n - 1)
    return hierarchy.optimal_leaf_ordering(linkage, distances) if n > 2 else linkage


def cut_linkage(linkage: np.ndarray, n_groups: int) -> np.ndarray:
    """Each leaf's group."""
    n = len(linkage) + 1
    nodes = np.arange(n)
    for step, pair in enumerate(linkage[: n - n_groups, :2]):
        nodes[(nodes == pair[0]) | (nodes == pair[1])] = n + step
    return np.unique(nodes, return_inverse=True)[1]


def leaves_under(linkage: np.ndarray) -> np.ndarray:
    """(nodes, leaves): whether each leaf is under each node. The leaves are the first nodes."""
    n = len(linkage) + 1
    is_under = np.eye(2 * n - 1, n, dtype=bool)
    for step, (left, right) in enumerate(linkage[:, :2].astype(int)):
        is_under[n + step] = is_under[left] | is_under[right]
    return is_under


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
