"""Iterating on a grid of the size that the user asked for: every item goes to its likeliest cluster."""

from dataclasses import dataclass, replace

import numpy as np

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.models.bayes.clustering import Clustering, clustering_of, grid_regions, numbered, responsibilities_of
from dcc.models.bayes.grid import BlockGrid, Labelling
from dcc.models.bayes.items import Batch, ClusterSums, Data, Items, Relabelled, keep_labels
from dcc.models.labels import sizes_of
from dcc.results.partition import AXES, Assignment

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
    # These stay as they are. Otherwise the larger of two clusters that overlap would feed on the other.
    sizes = {axis: np.bincount(labels[axis][is_known[axis]]) for axis in AXES}
    rounds = _Rounds(engine, data, sizes, is_known)
    now = rounds.summed(labels["rows"], labels["columns"])
    for _ in range(_MOST_ROUNDS):
        before = now
        now = rounds.move_rows(now) if "rows" in wanted else now
        now = rounds.move_columns(now) if "columns" in wanted else now
        moved = np.mean(now.rows.labels != before.rows.labels), np.mean(now.column_labels != before.column_labels)
        if max(moved) <= _SETTLED:
            break
    rows, sums = rounds.assign_rows(now) if "rows" in wanted else (finest.rows, now.rows.sums)
    columns = rounds.assign_columns(now) if "columns" in wanted else finest.columns
    return clustering_of(engine, data, rows, columns, sums, grid_regions((rows.n_clusters, columns.n_clusters)))


@dataclass(frozen=True)
class _Labelled:
    rows: Relabelled
    columns: Items
    column_labels: np.ndarray

    @property
    def grid(self) -> BlockGrid:
        return BlockGrid.of(Labelling(self.rows.labels, self.rows.sums.features), self.columns, self.column_labels)


@dataclass(frozen=True)
class _Rounds:
    """Moving the rows takes a pass, and moving the columns none unless they are many."""

    engine: Engine
    data: Data
    sizes: dict[str, np.ndarray]
    is_known: dict[str, np.ndarray]

    def summed(self, row_labels: np.ndarray, column_labels: np.ndarray) -> _Labelled:
        items = self.data.row_items(self.engine, column_labels)
        rows = items.relabel(keep_labels, None, {"labels": row_labels}, len(self.sizes["rows"]))
        return _Labelled(rows, self.data.column_items(self.engine, rows), column_labels)

    def move_rows(self, now: _Labelled) -> _Labelled:
        items = self.data.row_items(self.engine, now.column_labels)
        scoring = self._scoring("rows", items, now.grid)
        return self._with_rows(now, items.relabel(_likeliest, scoring, {}, len(self.sizes["rows"])))

    def move_columns(self, now: _Labelled) -> _Labelled:
        scoring = self._scoring("columns", now.columns, now.grid.transposed())
        likeliest = now.columns.visit(_likeliest, scoring, {})[1]["labels"]
        return replace(now, column_labels=_emptying_none(likeliest, now.column_labels, self.is_known["columns"]))

    def assign_rows(self, now: _Labelled) -> tuple[Assignment, ClusterSums]:
        items = self.data.row_items(self.engine, now.column_labels)
        scoring = self._scoring("rows", items, now.grid)
        likeliest = items.relabel_softly(responsibilities_of, scoring, len(self.sizes["rows"]))
        rows = self._with_rows(now, likeliest).rows
        assignment, order = numbered(np.where(self.is_known["rows"], rows.labels, -1), likeliest.found, False)
        return assignment, rows.sums[order]

    def assign_columns(self, now: _Labelled) -> Assignment:
        scoring = self._scoring("columns", now.columns, now.grid.transposed())
        likeliest, is_known = now.columns.visit(responsibilities_of, scoring, {})[1], self.is_known["columns"]
        labels = _emptying_none(likeliest["labels"], now.column_labels, is_known)
        return numbered(np.where(is_known, labels, -1), likeliest["responsibilities"], drop_empty=False)[0]

    def _with_rows(self, now: _Labelled, likeliest: Relabelled) -> _Labelled:
        labels = _emptying_none(likeliest.labels, now.rows.labels, self.is_known["rows"])
        if not np.array_equal(labels, likeliest.labels):
            return self.summed(labels, now.column_labels)
        return _Labelled(likeliest, self.data.column_items(self.engine, likeliest), now.column_labels)

    def _scoring(self, axis: str, items: Items, grid: BlockGrid) -> tuple[np.ndarray, np.ndarray]:
        return items.evidence.weights(grid.row_sums()), np.log(self.sizes[axis])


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
