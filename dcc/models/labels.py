"""Loops over labels. They run on the coordinator once per row and sweep, so they bound how far a fit scales."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

from dcc._numba.jit import kernel
from dcc.storage import spill

# Below this log ratio to the best, a choice is rarer than a float64 can draw.
_NEGLIGIBLE = -40.0


def sizes_of(labels: np.ndarray, n_clusters: int) -> np.ndarray:
    sizes = np.zeros(n_clusters, np.int64)
    for piece in spill.pieces(len(labels)):
        _count(np.require(labels[piece], np.int32, ["C", "W"]), sizes)
    return sizes


def compact(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels without gaps, and the old label of each new one."""
    is_used = sizes_of(labels, int(labels.max()) + 1) > 0
    if labels.dtype != np.int32 or not is_used.all():
        labels = looked_up(np.cumsum(is_used, dtype=np.int32) - 1, labels)
    return labels, np.flatnonzero(is_used)


def looked_up(table: np.ndarray, labels: Any) -> np.ndarray:
    """`table[labels]`, which goes to disk if it is long."""
    return spill.by_pieces(table.take, labels)


def in_some_cluster(labels: Any) -> np.ndarray:
    """An item labelled -1 adds nothing to a cluster's sums, so it may stand in the first."""
    return spill.by_pieces(partial(np.maximum, 0), labels)


def narrowed(labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Labels are most of what a sweep sends, and nearly always fit in a byte."""
    return labels.astype(np.min_scalar_type(n_clusters))


def sum_by_label(
    vectors: np.ndarray, labels: np.ndarray, n_clusters: int, weights: np.ndarray | None = None
) -> np.ndarray:
    if not vectors.size:
        return np.zeros((n_clusters, vectors.shape[1]))
    layout = np.ones(len(labels)) if weights is None else weights, labels, np.arange(len(labels) + 1)
    return scipy.sparse.csc_array(layout, shape=(n_clusters, len(labels))) @ vectors


def sum_by_groups(array: np.ndarray, groups: np.ndarray, axis: int) -> np.ndarray:
    """Summed along `axis` within each of `groups`, none of which is empty."""
    order = np.argsort(groups, kind="stable")
    return np.add.reduceat(array.take(order, axis), np.unique(groups[order], return_index=True)[1], axis)


def sum_blocks(blocks: np.ndarray, row_groups: np.ndarray, column_groups: np.ndarray) -> np.ndarray:
    """A grid's statistics, with the clusters of each group joined."""
    return sum_by_groups(sum_by_groups(blocks, row_groups, axis=0), column_groups, axis=1)


def overlaps(labels: np.ndarray, others: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """How many items each cluster shares with each of another labelling. Items labelled -1 in either are left out."""
    counts = np.zeros((shape[0] + 1) * (shape[1] + 1), np.int64)
    for piece in spill.pieces(len(labels)):
        pairs = (labels[piece].astype(np.int64) + 1) * (shape[1] + 1) + others[piece] + 1
        counts += np.bincount(pairs, minlength=len(counts))
    return counts.reshape(-1, shape[1] + 1)[1:, 1:]


def choose(scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One draw per row, with probabilities proportional to exp(scores)."""
    logs = _below_best(np.require(scores, np.float64, ["C", "W"]))
    # NumPy's exponential of float32 is vectorised, and numba's is not.
    return _pick(np.exp(logs, out=logs), rng.random(len(scores)))


def nth_members(labels: np.ndarray, ranks: np.ndarray, skipped: np.ndarray) -> np.ndarray:
    """The position of member number `ranks[k]` of each cluster, not counting the `skipped` positions. Else -1."""
    found = np.full(len(ranks), -1)
    _find_members(
        np.require(labels, np.int32, ["C", "W"]), ranks.copy(), np.append(np.sort(skipped), len(labels)), found
    )
    return found


@kernel
def _count(labels: np.ndarray, sizes: np.ndarray) -> None:
    for item in range(len(labels)):
        sizes[labels[item]] += 1


@kernel
def _find_members(labels: np.ndarray, waits: np.ndarray, stops: np.ndarray, found: np.ndarray) -> None:
    start = 0
    for stop in stops:
        for item in range(start, stop):
            if waits[labels[item]] == 0:
                found[labels[item]] = item
            waits[labels[item]] -= 1
        start = stop + 1


@kernel
def _below_best(scores: np.ndarray) -> np.ndarray:
    logs = np.empty(scores.shape, np.float32)
    for i in range(len(scores)):
        row, best = scores[i], -np.inf
        for k in range(len(row)):
            best = row[k] if row[k] > best else best
        for k in range(len(row)):
            logs[i, k] = row[k] - best if row[k] - best > _NEGLIGIBLE else _NEGLIGIBLE
    return logs


@kernel
def _pick(weights: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    chosen = np.zeros(len(weights), np.int32)
    for i in range(len(weights)):
        row, total = weights[i], 0.0
        for k in range(len(row)):
            total += row[k]
        target, running, rank = uniforms[i] * total, 0.0, 0
        for k in range(len(row) - 1):
            running += row[k]
            rank += running <= target
        chosen[i] = rank
    return chosen
