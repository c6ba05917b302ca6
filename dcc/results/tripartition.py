"""One cluster for each row, each column and each layer, and the blocks in which they cross."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from dcc.matrix.folding import Folding
from dcc.matrix.names import Names
from dcc.results.cocluster import Cocluster
from dcc.results.partition import Assignment, Partition
from dcc.results.structure import Structure
from dcc.storage.records import record


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Tricluster(Cocluster):
    """A co-cluster that also has `layers`. Its `shape` has three numbers."""

    layers: np.ndarray
    _folding: Folding = field(repr=False)

    @property
    def column_names(self) -> pd.Index:
        """The names of `columns`."""
        return self._folding.columns.index[self.columns]

    @property
    def layer_names(self) -> pd.Index:
        """The names of `layers`."""
        return self._folding.layers.index[self.layers]

    def submatrix(self, X: Any) -> pd.DataFrame:
        """This block's cells of `X`, the data that was fitted, with a column per pair of a column and a layer."""
        pairs = pd.MultiIndex.from_product([self.column_names, self.layer_names], names=["column", "layer"])
        return pd.DataFrame(self._cells(X).reshape(len(self.rows), -1), self.row_names, pairs)

    @property
    def _indices(self) -> tuple[np.ndarray, ...]:
        return self.rows, self.columns, self.layers

    @property
    def _unfolded(self) -> Cocluster:
        is_in = np.isin(self._folding.column_of, self.columns) & np.isin(self._folding.layer_of, self.layers)
        names = self._all_rows, self._all_columns
        return Cocluster(self.rows, np.flatnonzero(is_in), self.signs, *names, _open_modelled=self._open_modelled)

    def _cells(self, X: Any) -> np.ndarray:
        unfolded = self._unfolded
        values = unfolded._cells(X)
        columns = self.columns.searchsorted(self._folding.column_of[unfolded.columns])
        layers = self.layers.searchsorted(self._folding.layer_of[unfolded.columns])
        cells = np.full(self.shape, np.nan, values.dtype)
        cells[:, columns, layers] = values
        return cells


@record("results.Tripartition")
class Tripartition(Structure):
    """`means` and `n_observed` are (row clusters, column clusters, layer clusters). An empty block's mean is NaN."""

    rows: Assignment
    columns: Assignment
    layers: Assignment
    means: np.ndarray
    n_observed: np.ndarray

    axes = ("rows", "columns", "layers")

    def along(self, axis: str) -> Assignment:
        return getattr(self, axis)

    def coclusters(self, row_names: Names, column_names: Names) -> list[Cocluster]:
        folding, labels = Folding.of(column_names), [self.along(axis).labels[:] for axis in self.axes]
        members = cache(lambda axis, cluster: np.flatnonzero(labels[axis] == cluster))
        found: list[Cocluster] = []
        for block in np.ndindex(self.means.shape):
            rows, columns, layers = (members(*cluster) for cluster in enumerate(block))
            signs = np.broadcast_to(np.int8(1), len(rows))
            found.append(Tricluster(rows, columns, signs, row_names, column_names, layers=layers, _folding=folding))
        return found

    def summary(self) -> pd.DataFrame:
        clusters = dict(zip(self.axes, np.indices(self.means.shape).reshape(3, -1), strict=True))
        table = {f"{axis[:-1]}_cluster": own for axis, own in clusters.items()}
        table |= {f"n_{axis}": self.along(axis).sizes[own] for axis, own in clusters.items()}
        table |= {"n_observed": self.n_observed.ravel(), "mean": self.means.ravel()}
        return pd.DataFrame(table).rename_axis("cocluster")

    def n_clusters(self, axis: str) -> int:
        return self.along(axis).n_clusters

    def memberships(self, axis: str) -> dict[str, np.ndarray]:
        return {"cluster": self.along(axis).labels[:]}

    def order(self, axis: str) -> np.ndarray:
        labels = self.along(axis).labels[:]
        return np.argsort(np.append(self.cluster_means(axis), np.inf)[labels], kind="stable")

    def cluster_means(self, axis: str) -> np.ndarray:
        others = tuple(number for number, other in enumerate(self.axes) if other != axis)
        return np.average(np.nan_to_num(self.means), others, self.n_observed)

    def unfolded(self, column_names: Names) -> Partition:
        """A column cluster for each pair of a column cluster and a layer cluster."""
        folding = Folding.of(column_names)
        columns, layers = self.columns.labels[:][folding.column_of], self.layers.labels[:][folding.layer_of]
        is_known, labels = (columns >= 0) & (layers >= 0), np.full(len(columns), -1, np.int32)
        pairs, labels[is_known] = np.unique(np.stack([columns, layers])[:, is_known], axis=1, return_inverse=True)
        orders = {
            "rows": np.argsort(self.cluster_means("rows")),
            "columns": np.lexsort((self.cluster_means("columns")[pairs[0]], self.cluster_means("layers")[pairs[1]])),
        }
        ranks = {axis: np.argsort(order) for axis, order in orders.items()}
        return Partition(self.rows, Assignment(labels), {"mean": self.means[:, pairs[0], pairs[1]]}, ranks=ranks)
