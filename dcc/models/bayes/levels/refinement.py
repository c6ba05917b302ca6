"""Iterating on a grid of the size that the user asked for: every item goes to its likeliest cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.engine.stages import Report, Run
from dcc.models.bayes.data.assignment import clustering_of, responsibilities_of
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.grid import BlockGrid, Grids, Labelling
from dcc.models.bayes.data.items import Batch, Visitor, keep_labels
from dcc.models.bayes.data.row_items import ClusterSums, Relabelled, RowItems
from dcc.models.bayes.data.views import Views
from dcc.models.bayes.posterior.clustering import Clustering, PerAxis, grid_regions, numbered
from dcc.models.labels import in_some_cluster, sizes_of
from dcc.results.partition import Assignment
from dcc.storage.records import record

_MOST_ROUNDS = 30
# Rounds stop when no more than this share of either axis has moved.
_SETTLED = 1e-3


def refined(run: Run, views: Views, finest: Sequence[Clustering], starts: Sequence[PerAxis]) -> list[Clustering]:
    """For each view, from its labels in `starts`. An axis whose number was not given keeps its finest clusters."""
    wanted = views.first.wanted
    rows = _Axis.of(finest[0].rows, starts[0].get("rows"), wanted.get("rows"))
    columns = [
        _Axis.of(own.columns, start.get("columns"), data.wanted.get("columns"))
        for data, own, start in zip(views, finest, starts, strict=True)
    ]
    rounds, engine, clusterings = _Rounds(views, rows, columns), run.engine, []
    now = run.repeat("refine the numbers given", rounds, until=1)
    by_row, sums = (
        rounds.assign_rows(now, engine) if "rows" in wanted else (finest[0].rows, [own.sums for own in now.rows])
    )
    for data, own, own_sums in zip(views, finest, sums, strict=True):
        by_column = rounds.assign_columns(now, data, engine) if "columns" in wanted else own.columns
        regions = grid_regions((by_row.n_clusters, by_column.n_clusters))
        clusterings.append(clustering_of(engine, data, by_row, by_column, own_sums, regions))
    return clusterings


@dataclass(frozen=True)
class _Axis:
    """The `sizes` stay. Otherwise the larger of two clusters that overlap would feed on the other."""

    first_labels: np.ndarray
    sizes: np.ndarray
    is_known: np.ndarray

    @classmethod
    def of(cls, finest: Assignment, start: np.ndarray | None, number: int | None) -> "_Axis":
        labels, is_known = (
            (in_some_cluster(finest.labels) if start is None else start).astype(np.int32),
            finest.labels[:] >= 0,
        )
        labels = _split_to(number, labels, is_known) if number else labels
        return cls(labels, np.bincount(labels[is_known]), is_known)


@record("RefinementState")
class _State:
    """With something for each view."""

    rows: tuple[Relabelled, ...]
    column_labels: tuple[np.ndarray, ...]
    n_rounds: int = 0


@dataclass(frozen=True)
class _Rounds:
    """Moving the rows takes a pass, and moving the columns none unless they are many."""

    views: Views
    rows: _Axis
    columns: list[_Axis]

    def init(self, engine: Engine) -> _State:
        columns = tuple(axis.first_labels for axis in self.columns)
        return _State(self._summed(self.views.row_items(engine, columns), self.rows.first_labels), columns)

    def step(self, before: _State, engine: Engine) -> tuple[_State, Report]:
        now = replace(before, n_rounds=before.n_rounds + 1)
        if "rows" in self.views.first.wanted:
            items, scoring = self._rows_to_score(now, engine)
            likeliest = items.relabel(_likeliest, scoring, {}, len(self.rows.sizes))
            now = replace(now, rows=self._emptying_no_rows(now, items, likeliest))
        if "columns" in self.views.first.wanted:
            labels = tuple(self._visit_columns(now, data, engine, _likeliest)["labels"] for data in self.views)
            now = replace(now, column_labels=labels)
        pairs = (now.rows[0].labels, before.rows[0].labels), *zip(now.column_labels, before.column_labels, strict=True)
        moved = max(np.mean(new != old) for new, old in pairs)
        return now, Report("refining", moved, 1 if moved <= _SETTLED else now.n_rounds / _MOST_ROUNDS)

    def assign_rows(self, now: _State, engine: Engine) -> tuple[Assignment, list[ClusterSums]]:
        items, scoring = self._rows_to_score(now, engine)
        likeliest = items.relabel_softly(responsibilities_of, scoring, len(self.rows.sizes))
        rows = self._emptying_no_rows(now, items, likeliest)
        assignment, order = numbered(np.where(self.rows.is_known, rows[0].labels, -1), likeliest[0].found, False)
        return assignment, [own.sums[order] for own in rows]

    def assign_columns(self, now: _State, data: Data, engine: Engine) -> Assignment:
        found, is_known = (
            self._visit_columns(now, data, engine, responsibilities_of),
            self.columns[data.number].is_known,
        )
        return numbered(np.where(is_known, found["labels"], -1), found["responsibilities"], False)[0]

    def _summed(self, items: RowItems, labels: np.ndarray) -> tuple[Relabelled, ...]:
        return items.relabel(keep_labels, None, {"labels": labels}, len(self.rows.sizes))

    def _emptying_no_rows(
        self, now: _State, items: RowItems, likeliest: tuple[Relabelled, ...]
    ) -> tuple[Relabelled, ...]:
        labels = _emptying_none(likeliest[0].labels, now.rows[0].labels, self.rows.is_known)
        return likeliest if np.array_equal(labels, likeliest[0].labels) else self._summed(items, labels)

    def _rows_to_score(self, now: _State, engine: Engine) -> tuple[RowItems, tuple[np.ndarray, np.ndarray]]:
        items = self.views.row_items(engine, now.column_labels)
        sums = Grids.of(engine, self.views, now.rows, now.column_labels).row_sums()
        return items, (items.evidence.weights(sums), np.log(self.rows.sizes))

    def _visit_columns(self, now: _State, data: Data, engine: Engine, visitor: Visitor) -> Arrays:
        rows, labels, axis = now.rows[data.number], now.column_labels[data.number], self.columns[data.number]
        columns = data.column_items(engine, rows)
        grid = BlockGrid.of(Labelling(rows.labels, rows.sums.features), columns, labels)
        scoring = columns.evidence.weights(grid.transposed().row_sums()), np.log(axis.sizes)
        found = columns.visit(visitor, scoring, {})[1]
        return found | {"labels": _emptying_none(found["labels"], labels, axis.is_known)}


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
