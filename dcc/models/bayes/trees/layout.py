"""A fitted tree, in terms of the matrix's rows and columns."""

import numpy as np
import pandas as pd

from dcc.models.bayes.trees.tree import Tree, nodes
from dcc.results.partition import Partition
from dcc.storage.records import record

_HEADINGS = ["parent", "cut", "row_start", "row_stop", "column_start", "column_stop", "cocluster"]


@record("Layout")
class Layout:
    """A tree, and the first bin of each reported row cluster and column cluster."""

    tree: Tree
    n_bins: int
    row_bins: np.ndarray
    column_bins: np.ndarray

    @property
    def ranks(self) -> dict[str, np.ndarray]:
        """In this order of the clusters, every leaf is a rectangle."""
        return {"rows": self.row_bins, "columns": self.column_bins}

    def table(self, partition: Partition) -> pd.DataFrame:
        row_edges = self._bin_edges(self.row_bins, partition.rows.labels[:])
        column_edges = self._bin_edges(self.column_bins, partition.columns.labels[:])
        cocluster_at = {
            (row_edges[self.row_bins[rows].min()], column_edges[self.column_bins[columns].min()]): number
            for number, (rows, columns) in enumerate(partition.cluster_sets())
        }
        all_nodes, lines = nodes(self.tree, self.n_bins), []
        numbers = {node.path: number for number, node in enumerate(all_nodes)}
        for cut, path, box, _ in all_nodes:
            top, bottom = row_edges[list(box[:2])]
            left, right = column_edges[list(box[2:])]
            is_cocluster = cut is None and top < bottom and left < right
            parent = numbers[path[:-1]] if path else -1
            axis = None if cut is None else ("rows", "columns")[cut.axis]
            lines.append((parent, axis, top, bottom, left, right, cocluster_at[top, left] if is_cocluster else -1))
        return pd.DataFrame(lines, columns=_HEADINGS).rename_axis("node")

    def _bin_edges(self, bins: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """How many items come before each bin."""
        return np.append(0, np.bincount(bins[labels[labels >= 0]], minlength=self.n_bins).cumsum())
