"""Iterating on a grid of the size that the user asked for: every item goes to its likeliest cluster."""

from dataclasses import dataclass, replace

import numpy as np

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.engine.stages import Report, Run
from dcc.matrix.names import AXES
from dcc.models.bayes.data.assignment import clustering_of, responsibilities_of
from dcc.models.bayes.data.grid import BlockGrid, Labelling, grid_of
from dcc.models.bayes.data.items import Batch, ClusterSums, Data, Relabelled, RowItems, Visitor, keep_labels
from dcc.models.bayes.posterior.clustering import Clustering, grid_regions, numbered
from dcc.models.labels import sizes_of
from dcc.results.partition import Assignment
from dcc.storage.records import record

_MOST_ROUNDS = 30
# Rounds stop when no more than this share of either axis has moved.
_SETTLED = 1e-3


def refined(run: Run, data: Data, finest: Clustering, starts: dict[str, np.ndarray]) -> Clustering:
    """From the labels in `starts`. An axis whose number was not given keeps its finest clusters."""
    labels = {axis: starts.get(axis, finest.along(axis).labels[:].clip(0)).astype(np.int32) for axis in AXES}
    is_known = {axis: finest.along(axis).labels[:] >= 0 for axis in AXES}
    for axis, number in data.wanted.items():
        labels[axis] = _split_to(number, labels[axis], is_known[axis])
    # These stay as they are. Otherwise the larger of two clusters that overlap would feed on the other.
    sizes = {axis: np.bincount(labels[axis][is_known[axis]]) for axis in AXES}
    rounds, engine = _Rounds(data, labels, sizes, is_known), run.engine
    now = run.repeat("refine the numbers given", rounds, until=1)
    rows, sums = rounds.assign_rows(now, engine) if "rows" in data.wanted else (finest.rows, now.rows.sums)
    columns = rounds.assign_columns(now, engine) if "columns" in data.wanted else finest.columns
    return clustering_of(engine, data, rows, columns, sums, grid_regions((rows.n_clusters, columns.n_clusters)))


@record("RefinementState")
class _State:
    rows: Relabelled
    column_labels: np.ndarray
    n_rounds: int = 0


@dataclass(frozen=True)
class _Rounds:
    """Moving the rows takes a pass, and moving the columns none unless they are many."""

    data: Data
    first_labels: dict[str, np.ndarray]
    sizes: dict[str, np.ndarray]
    is_known: dict[str, np.ndarray]

    def init(self, engine: Engine) -> _State:
        columns = self.first_labels["columns"]
        return _State(self._summed(self.data.row_items(engine, columns), self.first_labels["rows"]), columns)

    def step(self, before: _State, engine: Engine) -> tuple[_State, Report]:
        now = replace(before, n_rounds=before.n_rounds + 1)
        if "rows" in self.data.wanted:
            items, scoring = self._rows_to_score(now, engine)
            likeliest = items.relabel(_likeliest, scoring, {}, len(self.sizes["rows"]))
            now = replace(now, rows=self._emptying_no_rows(now, items, likeliest))
        if "columns" in self.data.wanted:
            labels = self._visit_columns(now, engine, _likeliest)["labels"]
            now = replace(now, column_labels=labels)
        moved = max(np.mean(now.rows.labels != before.rows.labels), np.mean(now.column_labels != before.column_labels))
        return now, Report("refining", moved, 1 if moved <= _SETTLED else now.n_rounds / _MOST_ROUNDS)

    def assign_rows(self, now: _State, engine: Engine) -> tuple[Assignment, ClusterSums]:
        items, scoring = self._rows_to_score(now, engine)
        likeliest = items.relabel_softly(responsibilities_of, scoring, len(self.sizes["rows"]))
        rows = self._emptying_no_rows(now, items, likeliest)
        assignment, order = numbered(np.where(self.is_known["rows"], rows.labels, -1), likeliest.found, False)
        return assignment, rows.sums[order]

    def assign_columns(self, now: _State, engine: Engine) -> Assignment:
        found = self._visit_columns(now, engine, responsibilities_of)
        return numbered(np.where(self.is_known["columns"], found["labels"], -1), found["responsibilities"], False)[0]

    def _summed(self, items: RowItems, labels: np.ndarray) -> Relabelled:
        return items.relabel(keep_labels, None, {"labels": labels}, len(self.sizes["rows"]))

    def _emptying_no_rows(self, now: _State, items: RowItems, likeliest: Relabelled) -> Relabelled:
        labels = _emptying_none(likeliest.labels, now.rows.labels, self.is_known["rows"])
        return likeliest if np.array_equal(labels, likeliest.labels) else self._summed(items, labels)

    def _rows_to_score(self, now: _State, engine: Engine) -> tuple[RowItems, tuple[np.ndarray, np.ndarray]]:
        items, grid = (
            self.data.row_items(engine, now.column_labels),
            grid_of(engine, self.data, now.rows, now.column_labels),
        )
        return items, (items.evidence.weights(grid.row_sums()), np.log(self.sizes["rows"]))

    def _visit_columns(self, now: _State, engine: Engine, visitor: Visitor) -> Arrays:
        columns = self.data.column_items(engine, now.rows)
        grid = BlockGrid.of(Labelling(now.rows.labels, now.rows.sums.features), columns, now.column_labels)
        scoring = columns.evidence.weights(grid.transposed().row_sums()), np.log(self.sizes["columns"])
        found = columns.visit(visitor, scoring, {})[1]
        return found | {"labels": _emptying_none(found["labels"], now.column_labels, self.is_known["columns"])}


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
