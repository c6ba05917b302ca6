"""Iterating on a grid of the size that the user asked for: every item goes to its likeliest cluster."""

import numpy as np

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.models.bayes.clustering import Clustering, clustering_of, grid_regions, numbered, responsibilities_of
from dcc.models.bayes.grid import grid_and_items
from dcc.models.bayes.items import Batch, Data, Items, Visitor
from dcc.models.labels import sizes_of
from dcc.results.partition import AXES

_MOST_ROUNDS = 30
# Rounds stop when no more than this share of either axis has moved.
_SETTLED = 1e-3


def refined(
    engine: Engine, data: Data, finest: Clustering, starts: dict[str, np.ndarray], wanted: dict[str, int]
) -> Clustering:
    """From the labels in `starts`. An axis that is not `wanted` keeps its finest clusters."""
    labels = {axis: starts.get(axis, finest.along(axis).labels.clip(0)).astype(np.int32) for axis in AXES}
    is_known = {axis: finest.along(axis).labels >= 0 for axis in AXES}
    for axis, number in wanted.items():
        labels[axis] = _split_to(number, labels[axis], is_known[axis])
    items = _items(engine, data, labels)
    # These stay as they are. Otherwise the larger of two clusters that overlap would feed on the other.
    sizes = {axis: np.bincount(labels[axis][is_known[axis]]) for axis in wanted}
    for _ in range(_MOST_ROUNDS):
        most_moved = 0.0
        for axis in wanted:
            likeliest = _visit(_likeliest, *items[axis], sizes[axis])["labels"]
            likeliest = _emptying_none(likeliest, labels[axis], is_known[axis])
            if (likeliest != labels[axis]).any():
                most_moved = max(most_moved, float(np.mean(likeliest != labels[axis])))
                labels[axis] = likeliest
                items = _items(engine, data, labels)
        if most_moved <= _SETTLED:
            break
    assignments = {axis: finest.along(axis) for axis in AXES}
    for axis in wanted:
        probabilities = _visit(responsibilities_of, *items[axis], sizes[axis])["responsibilities"]
        likeliest = _emptying_none(probabilities.argmax(axis=1), labels[axis], is_known[axis])
        assignments[axis] = numbered(np.where(is_known[axis], likeliest, -1), probabilities, drop_empty=False)[0]
    rows, columns = assignments.values()
    return clustering_of(engine, data, rows, columns, grid_regions((rows.n_clusters, columns.n_clusters)), None)


def _items(engine: Engine, data: Data, labels: dict[str, np.ndarray]) -> dict[str, tuple[Items, np.ndarray]]:
    rows, columns = labels["rows"], labels["columns"]
    return grid_and_items(engine, data, rows, columns, (rows.max() + 1, columns.max() + 1))[1]


def _visit(visitor: Visitor, items: Items, sums: np.ndarray, sizes: np.ndarray) -> Arrays:
    return items.visit(visitor, (items.evidence.weights(sums), np.log(sizes)), {})[1]


def _likeliest(batch: Batch, shared: tuple[np.ndarray, np.ndarray]) -> tuple[None, Arrays]:
    weights, log_prior = shared
    labels = [(vectors @ weights.T + log_prior).argmax(axis=1) for _, vectors in batch.tiles()]
    return None, {"labels": np.concatenate(labels, dtype=np.int32, casting="same_kind")}


def _emptying_none(moved: np.ndarray, before: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """`moved`, but a cluster that would be left empty keeps its members."""
    while (is_empty := sizes_of(moved[is_known], before.max() + 1) == 0).any():
        moved = np.where(is_empty[before], before, moved)
    return moved


def _split_to(number: int, labels: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """The sampler saw no gain in more clusters. So the largest are halved, for the rounds to pull apart."""
    for new in range(labels.max() + 1, number):
        members = np.flatnonzero((labels == np.bincount(labels[is_known]).argmax()) & is_known)
        labels[members[1::2]] = new
    return labels
