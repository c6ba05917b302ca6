"""A fitted tree, in terms of the matrix's rows and columns."""

import numpy as np
import pandas as pd

from dcc.models.bayes.clustering import Clustering
from dcc.models.bayes.estimator import Bayesian
from dcc.models.bayes.mondrian.tree import Tree, nodes
from dcc.models.bayes.result import region_clusters
from dcc.storage.records import record


@record("Layout")
class Layout:
    """A tree, and the first bin of each reported row cluster and column cluster."""

    tree: Tree
    n_bins: int
    row_bins: np.ndarray
    column_bins: np.ndarray


class Nested(Bayesian):
    """The attributes of a model whose co-clusters are the leaves of a tree."""

    @property
    def row_order_(self) -> np.ndarray:
        """Row positions, ordered so that every co-cluster is a rectangle. Rows in no cluster come last."""
        return _order(self.row_labels_, self._layout.row_bins)

    @property
    def column_order_(self) -> np.ndarray:
        """As `row_order_`, for the columns."""
        return _order(self.column_labels_, self._layout.column_bins)

    @property
    def tree_(self) -> pd.DataFrame:
        """One line per node, parents first: its `parent`, the axis it is `cut` along, and its rectangle.

        Starts and stops count along `row_order_` and `column_order_`. For a leaf, `cocluster` is its place
        in `coclusters_`; it is -1 for other nodes and for a leaf without members.
        """
        return _tree_table(self._fit.result.clustering, self._layout)

    @property
    def _layout(self) -> Layout:
        if self._fit.result.clustering.details is None:
            raise AttributeError("Only a Mondrian consensus that was fitted to the data has a tree.")
        return self._fit.result.clustering.details


def _order(labels: np.ndarray, bins: np.ndarray) -> np.ndarray:
    return np.argsort(np.append(bins, bins.max() + 1)[labels], kind="stable")


def _tree_table(clustering: Clustering, layout: Layout) -> pd.DataFrame:
    row_ends, column_ends = (
        np.append(0, np.bincount(bins[labels[labels >= 0]], minlength=layout.n_bins).cumsum())
        for bins, labels in (
            (layout.row_bins, clustering.rows.labels[:]),
            (layout.column_bins, clustering.columns.labels[:]),
        )
    )
    corners = {
        (row_ends[layout.row_bins[rows].min()], column_ends[layout.column_bins[columns].min()]): number
        for number, (rows, columns) in enumerate(region_clusters(clustering))
    }
    all_nodes, lines = nodes(layout.tree, layout.n_bins), []
    numbers = {node.path: number for number, node in enumerate(all_nodes)}
    for cut, path, box, _ in all_nodes:
        top, bottom, left, right = *row_ends[list(box[:2])], *column_ends[list(box[2:])]
        cocluster = corners[top, left] if cut is None and top < bottom and left < right else -1
        lines.append(
            (
                numbers[path[:-1]] if path else -1,
                cut and ("rows", "columns")[cut.axis],
                top,
                bottom,
                left,
                right,
                cocluster,
            )
        )
    headings = ["parent", "cut", "row_start", "row_stop", "column_start", "column_stop", "cocluster"]
    return pd.DataFrame(lines, columns=headings).rename_axis("node")
