"""A view's result on its own rows. The rows that it lacks stay known to it, so that their cells can be predicted."""

from dataclasses import replace
from typing import Any

import numpy as np

from dcc._utils.validation import present
from dcc.matrix.names import Names
from dcc.models.bayes.posterior.clustering import Clustering
from dcc.models.bayes.posterior.result import AxisModel, BayesResult
from dcc.results.partition import Assignment
from dcc.storage.records import record


@record("Certain")
class Certain:
    """(items, samples) labels as (items, samples, clusters) probabilities, which would be large to keep."""

    labels: np.ndarray
    n_clusters: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.labels.shape, self.n_clusters)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, items: Any) -> np.ndarray:
        return np.eye(self.n_clusters, dtype=np.float32)[self.labels[items]]


def on_own_rows(result: BayesResult, positions: np.ndarray, all_rows: Names) -> BayesResult:
    posterior, lacking = present(result.posterior), np.delete(np.arange(all_rows.size), positions)
    members = posterior.rows.members[:]
    rows = replace(
        posterior.rows, members=members[positions], placed=Certain(members[lacking], posterior.rows.prior.shape[1])
    )
    factors = np.append(result.rows.factors[:], np.ones(len(lacking), np.float32))
    return replace(
        result,
        rows=AxisModel(factors, result.rows.features, Names.of(all_rows.index[lacking])),
        posterior=replace(posterior, rows=rows),
        clustering=_clustering_of(result.clustering, positions),
    )


def _clustering_of(clustering: Clustering, positions: np.ndarray) -> Clustering:
    rows, point, level = clustering.rows, present(clustering.point), clustering.level
    if level and level.refined:
        level = replace(level, refined=_clustering_of(level.refined, positions))
    return replace(
        clustering,
        rows=Assignment(rows.labels[:][positions], present(rows.probabilities)[positions]),
        point=replace(point, rows=replace(point.rows, members=point.rows.members[:][positions])),
        level=level,
    )
