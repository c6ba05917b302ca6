"""What a fit of several views keeps, and what they come to together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcc._utils.validation import present
from dcc.models.bayes.likelihoods.units import Units
from dcc.models.bayes.posterior.clustering import Clustering
from dcc.models.bayes.posterior.result import BayesResult
from dcc.models.hierarchy.points import TINY
from dcc.results.fit import ViewFit
from dcc.results.partition import Assignment, Partition
from dcc.storage.records import record


@record("JointResult")
class JointResult:
    """Each view's result has the labels of all the rows, and the same hierarchy. A table's is another of these."""

    views: tuple[ViewFit, ...]

    def matrices(self) -> Iterator[BayesResult]:
        for view in self.views:
            result = view.fit.result
            yield from result.matrices() if isinstance(result, JointResult) else [result]

    @property
    def clustering(self) -> Clustering:
        """The first view's, for what it says of the rows."""
        return next(self.matrices()).clustering

    @property
    def rhat(self) -> float:
        return next(self.matrices()).rhat

    @property
    def weight(self) -> float:
        return sum(view.fit.result.weight for view in self.views)

    @property
    def units(self) -> Units:
        n_columns = sum(len(view.columns) for view in self.views)
        centres, scales = np.zeros(n_columns), np.ones(n_columns)
        for view in self.views:
            if units := view.fit.result.units:
                centres[view.columns], scales[view.columns] = units.centres, units.scales
        return Units(centres, scales)

    def setting_apart(self) -> np.ndarray:
        return np.sum([view.fit.result.setting_apart() for view in self.views], axis=0)

    def with_each(self, change: Callable[[BayesResult], BayesResult]) -> "JointResult":
        fits = (replace(view.fit, result=view.fit.result.with_each(change)) for view in self.views)
        return JointResult(tuple(replace(view, fit=fit) for view, fit in zip(self.views, fits, strict=True)))

    def partition(self, level: float = 0.95) -> Partition:
        """With the views' column clusters one after another."""
        parts = [view.fit.result.partition(level) for view in self.views]
        edges = np.cumsum([0, *(part.columns.n_clusters for part in parts)])
        labels = np.empty(sum(len(view.columns) for view in self.views), np.int32)
        tables, ranks = [], []
        for view, part, first in zip(self.views, parts, edges, strict=False):
            labels[view.columns] = np.where(part.columns.labels[:] < 0, -1, first + part.columns.labels[:])
            parameters = present(part.parameters)
            tables.append(parameters | {"view": np.full(parameters["mean"].shape, view.name, object)})
            ranks.append(first + present(part.ranks)["columns"])
        parameters = {
            name: np.hstack([own.get(name, np.full(own["mean"].shape, np.nan)) for own in tables])
            for name in dict.fromkeys(["view", *(name for own in tables for name in own)])
        }
        shape = len(labels), int(edges[-1])
        columns = Assignment(labels, _SideBySide(shape, [view.columns for view in self.views], parts))
        trees = {axis: tree for axis, tree in present(parts[0].trees).items() if axis == "rows"}
        ranked = {"rows": present(parts[0].ranks)["rows"], "columns": np.concatenate(ranks)}
        apart = np.array([view.fit.result.setting_apart() for view in self.views])
        return Partition(
            parts[0].rows,
            columns,
            parameters,
            None,
            ranked,
            True,
            trees,
            {"rows": present(parts[0].subclusters)["rows"]},
            view_shares=apart / np.maximum(apart.sum(axis=0), TINY),
        )


@dataclass(frozen=True)
class _SideBySide:
    """The columns' probabilities, which are mostly zeros, and so are laid out only when they are asked for."""

    shape: tuple[int, int]
    positions: list[np.ndarray]
    parts: list[Partition]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, items: Any) -> np.ndarray:
        whole, first = np.zeros(self.shape, np.float32), 0
        for positions, part in zip(self.positions, self.parts, strict=True):
            whole[positions, first : (first := first + part.columns.n_clusters)] = present(part.columns.probabilities)[
                :
            ]
        return whole[items]
