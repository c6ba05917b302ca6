"""Rows or columns as items to cluster.

Given the other axis's labels, an item is a vector of statistics: a set per cluster across, then its features'.
Rows are visited on the workers and columns on the coordinator, by the same functions.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import scipy.sparse

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, View, Work
from dcc.models.bayes.features import Features, Side
from dcc.models.bayes.likelihoods import Family
from dcc.models.bayes.survey import Survey

_TILE_ITEMS = 4096


@dataclass(frozen=True)
class Evidence:
    """The likelihood of item vectors: `n_parts` blocks of `family`, and the features."""

    family: Family
    n_parts: int
    features: Features

    def blocks(self, sums: np.ndarray) -> np.ndarray:
        shape = (*sums.shape[:-1], self.n_parts, self.family.width)
        return sums[..., : self.n_parts * self.family.width].reshape(shape)

    def feature_sums(self, sums: np.ndarray) -> np.ndarray:
        return sums[..., self.n_parts * self.family.width :]

    def log_marginal(self, sums: np.ndarray) -> np.ndarray:
        return self.family.log_marginal(self.blocks(sums)).sum(-1) + self.features.log_marginal(self.feature_sums(sums))

    def weights(self, sums: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """Per cluster, what turns an item into its log likelihood: drawn with `rng`, else the posterior mean."""
        parts = [(self.family, self.blocks(sums)), *self.features.split(self.feature_sums(sums))]
        weights = [family.draw(part, rng) if rng else family.expected(part) for family, part in parts]
        return np.hstack([part.reshape(len(sums), int(np.prod(part.shape[1:]))) for part in weights])


@dataclass(frozen=True)
class Batch:
    """Items that are in one place, with their slice of the per-item state."""

    size: int
    vectors: Callable[[np.ndarray], np.ndarray]
    state: Arrays
    rng: np.random.Generator

    def tiles(self) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, self.size, _TILE_ITEMS):
            span = slice(start, min(start + _TILE_ITEMS, self.size))
            yield span, self.vectors(np.arange(span.start, span.stop))


# Takes a batch and shared state; returns statistics to add up, and new per-item state.
Visitor = Callable[[Batch, Any], tuple[Any, Arrays]]


class Items(Protocol):
    @property
    def evidence(self) -> Evidence: ...

    @property
    def bounds(self) -> np.ndarray: ...

    def visit(self, visitor: Visitor, shared: Any, state: Arrays) -> tuple[Any, Arrays]: ...


@dataclass(frozen=True)
class Data:
    """A surveyed matrix and the features of its two axes."""

    survey: Survey
    rows: Side
    columns: Side
    view: View

    def row_items(self, engine: Engine, column_labels: np.ndarray, n_clusters: int | None = None) -> "RowItems":
        evidence = Evidence(self.survey.family, n_clusters or int(column_labels.max()) + 1, self.rows.features)
        return RowItems(engine, self, evidence, column_labels)

    def column_items(self, engine: Engine, statistics: np.ndarray) -> "LocalItems":
        """From `statistics` of shape (row clusters, columns, statistics)."""
        side = self.columns
        vectors = [
            statistics.transpose(1, 0, 2).reshape(statistics.shape[1], -1),
            side.features.statistics(side.encoded),
        ]
        return LocalItems(
            np.hstack(vectors), Evidence(self.survey.family, len(statistics), side.features), engine.rng()
        )


@dataclass(frozen=True)
class LocalItems:
    """Items on the coordinator. `vectors` is an array, or makes rows of one when indexed."""

    vectors: Any
    evidence: Evidence
    rng: np.random.Generator

    @property
    def bounds(self) -> np.ndarray:
        return np.array([0, len(self.vectors)])

    def visit(self, visitor: Visitor, shared: Any, state: Arrays) -> tuple[Any, Arrays]:
        return visitor(Batch(len(self.vectors), self.vectors.__getitem__, state, self.rng), shared)


@dataclass(frozen=True)
class _Visit:
    visitor: Visitor
    shared: Any
    evidence: Evidence
    column_labels: np.ndarray
    n_tallied: int


@dataclass(frozen=True)
class Tallied:
    """Per row cluster: the statistics of each column, and of the row features."""

    columns: np.ndarray
    features: np.ndarray

    def __add__(self, other: "Tallied") -> "Tallied":
        # Only the block that opened new clusters reports them.
        longer, shorter = (self, other) if len(self.columns) >= len(other.columns) else (other, self)
        columns, features = longer.columns.copy(), longer.features.copy()
        columns[: len(shorter.columns)] += shorter.columns
        features[: len(shorter.features)] += shorter.features
        return Tallied(columns, features)


@dataclass(frozen=True)
class RowItems:
    engine: Engine
    data: Data
    evidence: Evidence
    column_labels: np.ndarray

    @property
    def bounds(self) -> np.ndarray:
        return self.engine.matrix.bounds

    def visit(self, visitor: Visitor, shared: Any, state: Arrays) -> tuple[Any, Arrays]:
        return self.relabel(visitor, shared, state, 0)

    def relabel(self, visitor: Visitor, shared: Any, state: Arrays, n_clusters: int) -> tuple[Any, Arrays]:
        """A visit whose statistics are the `Tallied` columns under the "labels" that `visitor` returns."""
        rows = {**state, "factors": self.data.survey.rows.factors, "features": self.data.rows.encoded}
        visit = _Visit(visitor, shared, self.evidence, self.column_labels, n_clusters)
        swept = self.engine.sweep(_visit_rows, visit, view=self.data.view, rows=rows)
        return swept.statistics, swept.rows


def _visit_rows(work: Work) -> Outcome:
    visit, entries, factors = work.shared, work.block, work.rows["factors"]
    features = visit.evidence.features

    def vectors(rows: np.ndarray) -> np.ndarray:
        sums = entries.row_statistics(rows, factors, visit.column_labels, visit.evidence.n_parts)
        sums = sums.reshape(len(rows), visit.evidence.n_parts * entries.family.width)
        return np.hstack([sums, features.statistics(work.rows["features"][rows])]) if features.each else sums

    statistics, state = visit.visitor(Batch(entries.n_rows, vectors, work.rows, work.rng()), visit.shared)
    if visit.n_tallied:
        labels = state["labels"]
        n_clusters = max(visit.n_tallied, int(labels.max()) + 1)
        feature_sums = sum_by_label(features.statistics(work.rows["features"]), labels, n_clusters)
        statistics = Tallied(entries.column_statistics(factors, labels, n_clusters), feature_sums)
    return Outcome(statistics, state)


def keep_labels(batch: Batch, shared: None) -> tuple[None, Arrays]:
    return None, {"labels": batch.state["labels"]}


def sum_by_label(vectors: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    if not vectors.size:
        return np.zeros((n_clusters, vectors.shape[1]))
    layout = np.ones(len(labels)), labels, np.arange(len(labels) + 1)
    return scipy.sparse.csc_array(layout, shape=(n_clusters, len(labels))) @ vectors


def choose(scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One draw per row, with probabilities proportional to exp(scores)."""
    cumulative = np.exp(scores - scores.max(axis=1, keepdims=True)).cumsum(axis=1)
    return (cumulative <= rng.random((len(scores), 1)) * cumulative[:, -1:]).sum(axis=1, dtype=np.int32)
