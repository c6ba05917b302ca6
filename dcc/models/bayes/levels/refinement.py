"""Iterating on a grid of the size that the user asked for: every item goes to its likeliest cluster."""

import numpy as np

from dcc._utils.errors import InputError
from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.models.bayes.clustering import Clustering, clustering_of, grid_regions, numbered, responsibilities_of
from dcc.models.bayes.grid import grid_and_columns
from dcc.models.bayes.items import Batch, Data, Items, Visitor
from dcc.models.bayes.nbcc.gibbs import PitmanYor
from dcc.models.bayes.nbcc.split_merge import split
from dcc.models.labels import sizes_of
from dcc.results.partition import AXES, Assignment

_MOST_ROUNDS = 30
# Rounds stop when no more than this share of either axis has moved.
_SETTLED = 1e-3
_SPLIT_TRIES = 6


def refined(
    engine: Engine, data: Data, finest: Clustering, starts: dict[str, np.ndarray], wanted: dict[str, int]
) -> Clustering:
    """From the labels in `starts`. An axis that is not `wanted` keeps its finest clusters."""
    labels = {axis: starts.get(axis, finest.along(axis).labels.clip(0)).astype(np.int32) for axis in AXES}
    is_known = {axis: finest.along(axis).labels >= 0 for axis in AXES}
    for axis, number in wanted.items():
        if labels[axis].max() + 1 < number:
            labels[axis] = _split_to(number, axis, *_items(engine, data, labels)[axis], labels[axis])
    items = _items(engine, data, labels)
    # These stay as they are. Otherwise the larger of two clusters that overlap would feed on the other.
    sizes = {axis: np.bincount(labels[axis]) for axis in wanted}
    for _ in range(_MOST_ROUNDS):
        most_moved = 0.0
        for axis in wanted:
            likeliest = _visit(_likeliest, *items[axis], sizes[axis])["labels"]
            if _fills_all(likeliest[is_known[axis]], wanted[axis]) and (likeliest != labels[axis]).any():
                most_moved = max(most_moved, float(np.mean(likeliest != labels[axis])))
                labels[axis] = likeliest
                items = _items(engine, data, labels)
        if most_moved <= _SETTLED:
            break
    assignments = {axis: finest.along(axis) for axis in AXES}
    for axis in wanted:
        probabilities = _visit(responsibilities_of, *items[axis], sizes[axis])["responsibilities"]
        assignments[axis] = _assignment(probabilities, labels[axis], is_known[axis])
    rows, columns = assignments.values()
    return clustering_of(engine, data, rows, columns, grid_regions((rows.n_clusters, columns.n_clusters)), None)


def _items(engine: Engine, data: Data, labels: dict[str, np.ndarray]) -> dict[str, tuple[Items, np.ndarray]]:
    """Each axis's items, and the summed vectors of its clusters."""
    rows, columns = labels["rows"], labels["columns"]
    grid, column_items = grid_and_columns(engine, data, rows, columns, (rows.max() + 1, columns.max() + 1))
    return {
        "rows": (data.row_items(engine, columns), grid.row_sums()),
        "columns": (column_items, grid.transposed().row_sums()),
    }


def _visit(visitor: Visitor, items: Items, sums: np.ndarray, sizes: np.ndarray) -> Arrays:
    return items.visit(visitor, (items.evidence.weights(sums), np.log(sizes)), {})[1]


def _likeliest(batch: Batch, shared: tuple[np.ndarray, np.ndarray]) -> tuple[None, Arrays]:
    weights, log_prior = shared
    labels = [(vectors @ weights.T + log_prior).argmax(axis=1) for _, vectors in batch.tiles()]
    return None, {"labels": np.concatenate(labels, dtype=np.int32, casting="same_kind")}


def _fills_all(labels: np.ndarray, n_clusters: int) -> bool:
    return bool(sizes_of(labels, n_clusters).all())


def _assignment(probabilities: np.ndarray, labels: np.ndarray, is_known: np.ndarray) -> Assignment:
    likeliest = probabilities.argmax(axis=1)
    labels = likeliest if _fills_all(likeliest[is_known], probabilities.shape[1]) else labels
    return numbered(np.where(is_known, labels, -1), probabilities, drop_empty=False)[0]


def _split_to(number: int, axis: str, items: Items, sums: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The sampler saw no gain in more clusters, so those that lose least by it are split."""
    n_failures = 0
    while len(sums) < number:
        n_before = len(sums)
        labels, sums = split(items, labels, sums, PitmanYor(1.0, 0.0, number), n_failures % 2 == 1, margin=-np.inf)
        n_failures = 0 if len(sums) > n_before else n_failures + 1
        if n_failures == _SPLIT_TRIES:
            raise InputError(
                f"n_{axis[:-1]}_clusters={number} is too many: the {axis} do not part into more than {len(sums)} "
                "clusters. Ask for fewer."
            )
    return labels
