"""A partition: one cluster for each row and each column, and the blocks in which they cross."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from dcc._utils.validation import present
from dcc.matrix.names import AXES, Names
from dcc.results.cocluster import Cocluster
from dcc.results.structure import Structure
from dcc.storage import spill
from dcc.storage.records import Sliceable, record, stored, transient


def swapped_axes(by_axis: dict[str, Any]) -> dict[str, Any]:
    """What was the rows' is the columns', and the other way round."""
    return {axis: by_axis[other] for axis, other in zip(AXES, AXES[::-1], strict=True) if other in by_axis}


def cluster_sizes(labels: np.ndarray, n_clusters: int = 0) -> np.ndarray:
    """Items with the label -1 are in no cluster."""
    n_bins = max(int(labels.max(initial=-1)) + 1, n_clusters) + 1
    return np.sum([np.bincount(labels[piece] + 1, minlength=n_bins) for piece in spill.pieces(len(labels))], axis=0)[1:]


@record("Assignment")
class Assignment:
    """One axis's labels, with -1 for an item of which nothing is known. `probabilities` is (items, clusters)."""

    labels: Sliceable = stored(lazy=True)
    probabilities: Sliceable | None = stored(lazy=True, default=None)

    @property
    def n_clusters(self) -> int:
        return int(self.labels[:].max()) + 1 if self.probabilities is None else self.probabilities.shape[1]

    @property
    def sizes(self) -> np.ndarray:
        return cluster_sizes(self.labels[:], self.n_clusters)

    def probabilities_at(self, positions: np.ndarray) -> np.ndarray:
        """Without probabilities, every label is certain."""
        if self.probabilities is None:
            return (self.labels[:][positions, None] == np.arange(self.n_clusters)).astype(np.float32)
        return self.probabilities[:][positions]


@record("results.Partition")
class Partition(Structure):
    """Tables are (row clusters, column clusters).

    `parameters` are tables that describe the blocks; plots colour them by "mean". In `regions`, blocks with one
    number form one co-cluster; by default each is its own. `ranks` has, per axis, each cluster's place in plots,
    and with `is_listed_by_rank` in tables too. `trees` has, for some axes, the clusters' merges as in a SciPy linkage.
    """

    rows: Assignment
    columns: Assignment
    parameters: dict[str, np.ndarray] | None = None
    regions: np.ndarray | None = None
    ranks: dict[str, np.ndarray] | None = None
    is_listed_by_rank: bool = False
    trees: dict[str, np.ndarray] | None = transient(default=None)
    # By axis, the labels of any finer clusters, and each one's place in plots.
    subclusters: dict[str, tuple[Sliceable, np.ndarray]] | None = transient(default=None)
    # A line for each row cluster and column. The summary then has these, in place of the blocks' parameters.
    profiles: pd.DataFrame | None = transient(default=None)
    # (views, row clusters): each view's share in what sets the cluster apart from the rest.
    view_shares: np.ndarray | None = transient(default=None)

    def along(self, axis: str) -> Assignment:
        return self.rows if axis == "rows" else self.columns

    def cluster_sets(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each co-cluster's row clusters and column clusters. Those with no member are left out."""
        is_occupied = np.outer(self.rows.sizes > 0, self.columns.sizes > 0)
        blocks = np.argwhere(is_occupied)
        if self.ranks and self.is_listed_by_rank:
            blocks = blocks[np.lexsort((self.ranks["columns"][blocks[:, 1]], self.ranks["rows"][blocks[:, 0]]))]
        regions = np.arange(len(blocks)) if self.regions is None else self.regions[tuple(blocks.T)]
        groups = sorted(pd.Series(regions).groupby(regions).indices.values(), key=min)
        return [(np.unique(blocks[group, 0]), np.unique(blocks[group, 1])) for group in groups]

    def coclusters(self, row_names: Names, column_names: Names) -> list[Cocluster]:
        labels = {"rows": self.rows.labels[:], "columns": self.columns.labels[:]}

        # Blocks of a grid share their arrays, or a large fit would hold every row once per column cluster.
        @cache
        def members(axis: str, *clusters: int) -> np.ndarray:
            return np.flatnonzero(np.isin(labels[axis], clusters))

        found = []
        for row_clusters, column_clusters in self.cluster_sets():
            rows, columns = members("rows", *row_clusters), members("columns", *column_clusters)
            found.append(Cocluster(rows, columns, np.broadcast_to(np.int8(1), len(rows)), row_names, column_names))
        return found

    def summary(self) -> pd.DataFrame:
        sets, row_sizes, column_sizes = self.cluster_sets(), self.rows.sizes, self.columns.sizes
        is_grid = self.regions is None or len(np.unique(self.regions)) == self.regions.size
        table = {
            "row_cluster": [rows[0] if is_grid else tuple(rows.tolist()) for rows, _ in sets],
            "column_cluster": [columns[0] if is_grid else tuple(columns.tolist()) for _, columns in sets],
            "n_rows": [row_sizes[rows].sum() for rows, _ in sets],
            "n_columns": [column_sizes[columns].sum() for _, columns in sets],
        }
        if self.profiles is not None:
            sizes = pd.DataFrame(table).drop(columns="n_columns").rename_axis("cocluster").reset_index()
            return sizes.merge(self.profiles).set_index("cocluster")
        first_blocks = [rows[0] for rows, _ in sets], [columns[0] for _, columns in sets]
        parameters = {name: values[first_blocks] for name, values in (self.parameters or {}).items()}
        return pd.DataFrame(table | parameters).rename_axis("cocluster")

    def n_clusters(self, axis: str) -> int:
        return self.along(axis).n_clusters

    def memberships(self, axis: str) -> dict[str, np.ndarray]:
        assignment = self.along(axis)
        labels = assignment.labels[:]
        if assignment.probabilities is None:
            return {"cluster": labels}
        chosen = np.take_along_axis(assignment.probabilities[:], labels.clip(0)[:, None], 1)[:, 0]
        return {"cluster": labels, "probability": np.where(labels >= 0, chosen, 0)}

    def order(self, axis: str) -> np.ndarray:
        assignment = self.along(axis)
        ranks = self.ranks[axis] if self.ranks else np.arange(assignment.n_clusters)
        # The label -1 picks the rank that is added here, so items in no cluster come last.
        places = np.append(ranks, ranks.max() + 1)[assignment.labels[:]]
        if axis not in (self.subclusters or {}):
            return np.argsort(places, kind="stable")
        finer, finer_ranks = present(self.subclusters)[axis]
        return np.lexsort((finer_ranks[finer[:]], places))

    def cluster_means(self, axis: str) -> np.ndarray | None:
        if "mean" not in (parameters := self.parameters or {}):
            return None
        means, others = (parameters["mean"], self.columns) if axis == "rows" else (parameters["mean"].T, self.rows)
        return np.average(means, axis=1, weights=cluster_sizes(others.labels[:], means.shape[1]))
