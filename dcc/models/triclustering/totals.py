"""Tables of totals: `totals[0]` counts the observed cells and `totals[1]` sums them.

Squared error needs no more, so one set of functions serves a sample's cells, items and blocks. An `axis` is 0 for
rows, 1 for columns and 2 for layers.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from dcc._numba.jit import kernel

# Infinity would give NaN for an empty block.
_UNBOUNDED = 1e290


def merged(totals: np.ndarray, axis: int, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Summed along `axis` within each cluster."""
    before, after = totals.shape[: axis + 1], totals.shape[axis + 2 :]
    sums = np.zeros((math.prod(before), n_clusters, math.prod(after)))
    _add_by_label(np.ascontiguousarray(totals).reshape(len(sums), len(labels), -1), labels.astype(np.int32), sums)
    return sums.reshape(*before, n_clusters, *after)


def block_totals(
    totals: np.ndarray, labels: Sequence[np.ndarray], shape: Sequence[int], axes: Sequence[int] = (0, 1, 2)
) -> np.ndarray:
    for axis in axes:
        totals = merged(totals, axis, labels[axis], shape[axis])
    return totals


def by_item(totals: np.ndarray, axis: int) -> np.ndarray:
    """(2, the items of `axis`, everything else)."""
    return np.ascontiguousarray(np.moveaxis(totals, axis + 1, 1)).reshape(2, totals.shape[axis + 1], -1)


def means_of(totals: np.ndarray) -> np.ndarray:
    """Zero where nothing is observed."""
    return totals[1] / np.maximum(totals[0], 1)


def explained(totals: np.ndarray) -> float:
    """The sum of squares that the means account for."""
    return float(np.sum(totals[1] * means_of(totals)))


def merge_costs(clusters: np.ndarray, most_per_cell: float = _UNBOUNDED) -> np.ndarray:
    """For each pair, the squared error that merging them adds. It is infinite on the diagonal."""
    costs = np.empty((clusters.shape[1],) * 2)
    for cluster, line in enumerate(costs):
        _joining_costs(clusters, cluster, clusters, most_per_cell, line)
    np.fill_diagonal(costs, np.inf)
    return costs


def ward_merges(clusters: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """The cheapest merge each time, down to one cluster: the one that stays, the one that goes, and the cost."""
    clusters, costs = clusters.copy(), merge_costs(clusters)
    is_gone = np.zeros(len(costs), bool)
    for _ in range(len(costs) - 1):
        kept, gone = divmod(int(costs.argmin()), len(costs))
        yield kept, gone, costs[kept, gone]
        clusters[:, kept] += clusters[:, gone]
        is_gone[gone] = True
        _joining_costs(clusters, kept, clusters, _UNBOUNDED, costs[kept])
        costs[kept, is_gone] = costs[kept, kept] = costs[gone] = costs[:, gone] = np.inf
        costs[:, kept] = costs[kept]


def move_items(items: np.ndarray, labels: np.ndarray, n_clusters: int, least_gain: float) -> float:
    """One sweep of Hartigan's method, which changes `labels`. Returns the fall in squared error.

    It allows for how a move shifts the means, so with few items it does not stick where Lloyd's method would.
    """
    return _move_items(items, labels, merged(items, 0, labels, n_clusters), least_gain)


@kernel
def _add_by_label(values: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(values)):
        for item in range(len(labels)):
            cluster = labels[item]
            for j in range(values.shape[2]):
                sums[i, cluster, j] += values[i, item, j]


@kernel
def _joining_costs(items: np.ndarray, item: int, clusters: np.ndarray, most_per_cell: float, costs: np.ndarray) -> None:
    for k in range(len(costs)):
        cost = 0.0
        for j in range(items.shape[2]):
            ours, theirs = items[0, item, j], clusters[0, k, j]
            gap = items[1, item, j] * theirs - clusters[1, k, j] * ours
            divisor = ours * theirs * (ours + theirs)
            added, most = (
                gap * gap / (divisor if divisor > 1 else 1.0),
                most_per_cell * (ours if ours < theirs else theirs),
            )
            cost += added if added < most else most
        costs[k] = cost


@kernel
def _move_items(items: np.ndarray, labels: np.ndarray, clusters: np.ndarray, least_gain: float) -> float:
    costs, gain = np.empty(clusters.shape[1]), 0.0
    for item in range(len(labels)):
        own = labels[item]
        _add_item(items, item, -1.0, clusters, own)
        _joining_costs(items, item, clusters, _UNBOUNDED, costs)
        best = costs.argmin()
        if costs[own] - costs[best] > least_gain:
            labels[item] = best
            gain += costs[own] - costs[best]
        _add_item(items, item, 1.0, clusters, labels[item])
    return gain


@kernel
def _add_item(items: np.ndarray, item: int, sign: float, clusters: np.ndarray, cluster: int) -> None:
    for part in range(2):
        for j in range(items.shape[2]):
            clusters[part, cluster, j] += sign * items[part, item, j]
