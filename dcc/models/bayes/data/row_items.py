"""Rows as items, visited on the workers. Many columns are visited so too, as the rows of a transposed copy."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dcc.engine.block_state import Arrays, BlockState
from dcc.engine.sample import MANY_COLUMNS
from dcc.engine.session import Engine, Swept
from dcc.engine.tasks import Form, Outcome, Work
from dcc.matrix.views import Positions, among, on_all_rows, own_rows
from dcc.models.bayes.data.items import Batch, Visitor, keep_labels
from dcc.models.bayes.likelihoods.evidence import Evidence, Part
from dcc.models.bayes.likelihoods.family import Family
from dcc.models.bayes.likelihoods.features import Features
from dcc.models.labels import sum_by_label
from dcc.storage.records import record

if TYPE_CHECKING:
    from dcc.models.bayes.data.data import Data
# Keeping a number of a row's vector costs about as much as reading this many values again.
_KEEPING_COST = 8


@dataclass(frozen=True)
class Across:
    """What turns a view's rows into vectors: its columns' clusters, and its rows' features."""

    family: Family
    labels: np.ndarray
    n_clusters: int
    features: Features

    @classmethod
    def of(cls, data: "Data", labels: np.ndarray, n_clusters: int | None = None) -> "Across":
        return cls(data.summary.family, labels, n_clusters or int(labels.max()) + 1, data.rows.features)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence((Part(self.family, self.n_clusters),)) + self.features.evidence


@dataclass(frozen=True)
class _Visit:
    visitor: Visitor
    shared: Any
    across: tuple[Across, ...]
    n_summed: int


@record("ClusterSums")
class ClusterSums:
    """Per row cluster: the statistics of each column, unless there are many, and those of the row features."""

    columns: np.ndarray
    features: np.ndarray

    def __add__(self, other: "ClusterSums") -> "ClusterSums":
        # Only the block that opened new clusters reports them.
        longer, shorter = (self, other) if len(self.columns) >= len(other.columns) else (other, self)
        columns, features = longer.columns.copy(), longer.features.copy()
        columns[: len(shorter.columns)] += shorter.columns
        features[: len(shorter.features)] += shorter.features
        return ClusterSums(columns, features)

    def __getitem__(self, clusters: np.ndarray) -> "ClusterSums":
        return ClusterSums(self.columns[clusters], self.features[clusters])


@record("Relabelled")
class Relabelled:
    """The rows' new labels, the sums under them, and whatever else the visitor found."""

    labels: np.ndarray
    sums: ClusterSums
    found: Any = None


@dataclass(frozen=True)
class RowItems:
    """The rows of one matrix, or of several views. A view that lacks a row says nothing of it."""

    engine: Engine
    views: tuple["Data", ...]
    across: tuple[Across, ...]
    is_remembered: bool = False
    kept_vectors: BlockState | None = None

    @cached_property
    def evidence(self) -> Evidence:
        return sum((own.evidence for own in self.across), Evidence(()))

    @property
    def bounds(self) -> np.ndarray:
        return self.engine.matrix.bounds

    @property
    def rng(self) -> np.random.Generator:
        return self.engine.rng()

    def summed(self, labels: np.ndarray, n_clusters: int) -> np.ndarray:
        return self.visit(_sum_clusters, n_clusters, {"labels": labels})[0]

    def visit(self, visitor: Visitor, shared: Any, state: Arrays) -> tuple[Any, Arrays]:
        swept = self._sweep(_visit_rows, visitor, shared, state, 0)
        return swept.statistics[0], swept.rows

    def relabel(self, visitor: Visitor, shared: Any, state: Arrays, n_clusters: int) -> tuple["Relabelled", ...]:
        """A visit that also sums each view's columns under the "labels" that `visitor` returns."""
        swept = self._sweep(_visit_rows, visitor, shared, state, n_clusters)
        return _relabelled(swept, swept.statistics[0])

    def relabel_softly(self, visitor: Visitor, shared: Any, n_clusters: int) -> tuple["Relabelled", ...]:
        """The same, and `found` is the visitor's "responsibilities"."""
        swept = self._sweep(_visit_rows, visitor, shared, {}, n_clusters)
        return _relabelled(swept, swept.rows["responsibilities"])

    @contextmanager
    def remembered(self) -> Iterator["RowItems"]:
        """Where vectors are much shorter than rows, they are kept, and visits no longer read the matrix.

        So they are with many columns, where each entry's cluster is a slow read from memory.
        """
        matrix, width = self.engine.matrix, sum(own.n_clusters * own.family.width for own in self.across)
        are_short = _KEEPING_COST * width * matrix.shape[0] < matrix.source.n_stored
        is_worth_it = not self.is_remembered and (are_short or self.views[0].has_many_columns)
        if not is_worth_it or not self.engine.can_keep_state:
            # Where the fit runs must not shift the random streams, so the one that the sweep would take is spent.
            if is_worth_it:
                self.engine.rng()
            yield replace(self, is_remembered=self.is_remembered or is_worth_it)
            return
        swept = self._sweep(_keep_vectors, keep_labels, None, {}, 0)
        yield replace(self, is_remembered=True, kept_vectors=swept.block_state)
        self.engine.discard_state(swept.block_state)

    def _sweep(
        self, function: Callable[[Work], Outcome], visitor: Visitor, shared: Any, state: Arrays, n_summed: int
    ) -> Swept:
        kept, state, n_rows = None if n_summed else self.kept_vectors, dict(state), self.engine.matrix.shape[0]
        for number, data in enumerate(self.views):
            state[f"features {number}"] = on_all_rows(data.rows.encoded, data.positions, n_rows)
            if data.summary.family.has_size_factors:
                state[f"factors {number}"] = on_all_rows(data.summary.weighted_row_factors, data.positions, n_rows)
        forms = [data.form for data in self.views]
        return self.engine.sweep(
            function,
            _Visit(visitor, shared, self.across, n_summed),
            form=Form("views", _prepare_views, forms) if len(forms) > 1 else forms[0],
            rows=state,
            block_state=kept,
            reads_matrix=not kept,
        )


def _relabelled(swept: Swept, found: Any) -> tuple[Relabelled, ...]:
    return tuple(Relabelled(swept.rows["labels"], sums, found) for sums in swept.statistics[1])


def _prepare_views(blocks: Any, forms: Sequence[Form]) -> list[tuple[Positions, Any] | None]:
    return [own and (own.rows, form.prepare(own.block, form.settings)) for own, form in zip(blocks, forms, strict=True)]


@dataclass(frozen=True)
class _ViewRows:
    """What one view has of a block's rows. Without any, it has no `entries`."""

    across: Across
    positions: Positions
    entries: Any
    factors: np.ndarray
    features: np.ndarray

    @classmethod
    def each(cls, work: Work) -> Iterator["_ViewRows"]:
        blocks, ones = (
            work.block if len(work.shared.across) > 1 else [(None, work.block)],
            np.ones(work.stop - work.start, np.float32),
        )
        for number, (across, block) in enumerate(zip(work.shared.across, blocks, strict=True)):
            positions, entries = block or (np.empty(0, int), None)
            state = work.rows.get(f"factors {number}", ones), work.rows[f"features {number}"]
            yield cls(across, positions, entries, *(own_rows(own, positions) for own in state))

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        across = self.across
        if self.entries is None:
            return np.zeros((len(rows), across.evidence.edges[-1]))
        places, own = among(rows, self.positions)
        sums = self.entries.row_statistics(own, self.factors, across.labels, across.n_clusters)
        sums = sums.reshape(len(own), across.evidence.edges[1])
        if across.features.each:
            sums = np.hstack([sums, across.features.statistics(self.features[own])])
        return on_all_rows(sums, places, len(rows))

    def sums(self, labels: np.ndarray, n_clusters: int) -> ClusterSums:
        labels, across = own_rows(labels, self.positions), self.across
        features = sum_by_label(across.features.statistics(self.features), labels, n_clusters)
        if self.entries is None:
            return ClusterSums(
                np.zeros((n_clusters, summed_columns(len(across.labels)), across.family.width)), features
            )
        return ClusterSums(column_sums(self.entries, self.factors, labels, n_clusters), features)


def _row_vectors(work: Work, rows: np.ndarray | slice) -> np.ndarray:
    if work.block_state:
        return work.block_state["vectors"][rows]
    parts = [view.vectors(np.arange(work.stop - work.start)[rows]) for view in _ViewRows.each(work)]
    return np.hstack(parts) if len(parts) > 1 else parts[0]


def _keep_vectors(work: Work) -> Outcome:
    return Outcome(block_state={"vectors": _row_vectors(work, slice(None))})


def _visit_rows(work: Work) -> Outcome:
    visit = work.shared
    batch = Batch(work.start, work.stop - work.start, partial(_row_vectors, work), work.rows, work.rng())
    statistics, state = visit.visitor(batch, visit.shared)
    if not visit.n_summed:
        return Outcome((statistics, None), state)
    labels = state["labels"]
    n_clusters = max(visit.n_summed, int(labels.max()) + 1)
    return Outcome((statistics, tuple(view.sums(labels, n_clusters) for view in _ViewRows.each(work))), state)


def summed_columns(n_columns: int) -> int:
    """Many columns are updated on the workers, and need no statistics of their own."""
    return 0 if n_columns > MANY_COLUMNS else n_columns


def column_sums(entries: Any, row_factors: np.ndarray, row_labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """(row clusters, columns, statistics), of the `summed_columns`."""
    if not summed_columns(len(entries.column_factors)):
        return np.empty((n_clusters, 0, entries.family.width))
    return entries.column_statistics(row_factors, row_labels, n_clusters)


def _sum_clusters(batch: Batch, n_clusters: int) -> tuple[Any, Arrays]:
    return sum(sum_by_label(vectors, batch.state["labels"][span], n_clusters) for span, vectors in batch.tiles()), {}
