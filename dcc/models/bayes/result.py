"""What a Bayesian fit keeps, and its blocks as tables and co-clusters."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcc.matrix.names import Names
from dcc.models.bayes.clustering import Assignment, Clustering
from dcc.models.bayes.features import Features
from dcc.models.bayes.items import Data
from dcc.models.bayes.likelihoods.family import Family
from dcc.models.bayes.posterior import Posterior
from dcc.models.bayes.predict.placing import by_features
from dcc.results.cocluster import Cocluster
from dcc.storage.records import record, stored


@record("AxisModel")
class AxisModel:
    """`added` names the items placed after the fit; `factors` covers the fitted ones, then those."""

    factors: Any = stored(lazy=True)
    features: Features
    added: Names

    def without_added(self) -> "AxisModel":
        return AxisModel(self.factors[: len(self.factors) - self.added.size], self.features, Names(0))


@record("BayesResult")
class BayesResult:
    """`family` and `posterior` are None where the raw data was never seen."""

    family: Family | None
    rows: AxisModel
    columns: AxisModel
    posterior: Posterior | None
    clustering: Clustering
    rhat: float
    fingerprint: int | None

    @classmethod
    def of(cls, data: Data, posterior: Posterior, clustering: Clustering, rhat: float) -> "BayesResult":
        """Items that have features but are not in the matrix are placed at once, ready for a cold start."""
        axes = []
        for name in ("rows", "columns"):
            side, axis = getattr(data, name), getattr(posterior, name)
            if side.other_names.size:
                placed = by_features(axis, side.features, side.other_encoded)
                posterior = replace(posterior, **{name: replace(axis, placed=placed)})
            factors = np.append(getattr(data.summary, name).factors, np.ones(side.other_names.size, np.float32))
            axes.append(AxisModel(factors, side.features, side.other_names))
        return cls(data.summary.family, axes[0], axes[1], posterior, clustering, rhat, data.summary.fingerprint)


def region_clusters(clustering: Clustering) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each co-cluster's row clusters and column clusters. Those with no member are left out."""
    regions = np.array(clustering.regions)
    regions[_sizes(clustering.rows, regions.shape[0]) == 0] = -1
    regions[:, _sizes(clustering.columns, regions.shape[1]) == 0] = -1
    places = np.argwhere(regions >= 0)
    groups = pd.Series(np.arange(len(places))).groupby(regions[regions >= 0], sort=False).indices
    return [(np.unique(places[group, 0]), np.unique(places[group, 1])) for group in sorted(groups.values(), key=min)]


def block_table(result: BayesResult, level: float) -> pd.DataFrame:
    clustering, family = result.clustering, result.family
    groups, shape = region_clusters(clustering), clustering.regions.shape
    row_sizes, column_sizes = _sizes(clustering.rows, shape[0]), _sizes(clustering.columns, shape[1])
    is_grid = len(np.unique(clustering.regions)) == clustering.regions.size
    table: dict[str, Any] = {
        "row_cluster": [rows[0] if is_grid else tuple(rows.tolist()) for rows, _ in groups],
        "column_cluster": [columns[0] if is_grid else tuple(columns.tolist()) for _, columns in groups],
        "n_rows": [row_sizes[rows].sum() for rows, _ in groups],
        "n_columns": [column_sizes[columns].sum() for _, columns in groups],
    }
    if family is not None and clustering.point is not None:
        sums = clustering.point.blocks[0][[rows[0] for rows, _ in groups], [columns[0] for _, columns in groups]]
        lower, upper = family.interval(sums, level)
        table |= {"mean": family.mean(sums), "lower": lower, "upper": upper, **family.parameters(sums)}
    return pd.DataFrame(table).rename_axis("cocluster")


def coclusters(clustering: Clustering, row_names: Names, column_names: Names) -> list[Cocluster]:
    axes = clustering.rows.labels[:], clustering.columns.labels[:]
    known: dict[tuple[int, ...], np.ndarray] = {}

    def members(axis: int, clusters: np.ndarray) -> np.ndarray:
        # Blocks of a grid share their arrays, or a large fit would hold every row once per column cluster.
        key = (axis, *clusters.tolist())
        if key not in known:
            known[key] = np.flatnonzero(np.isin(axes[axis], clusters))
        return known[key]

    found = [(members(0, rows), members(1, columns)) for rows, columns in region_clusters(clustering)]
    return [
        Cocluster(rows, columns, np.broadcast_to(np.int8(1), len(rows)), row_names, column_names)
        for rows, columns in found
    ]


def _sizes(assignment: Assignment, n_clusters: int) -> np.ndarray:
    return np.bincount(assignment.labels[:] + 1, minlength=n_clusters + 1)[1:]
