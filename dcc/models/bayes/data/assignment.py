"""From a grid to a clustering: every item goes to its likeliest cluster."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.grid import BlockGrid, Labelling, grid_of, hard_sample
from dcc.models.bayes.data.items import Batch
from dcc.models.bayes.data.row_items import ClusterSums, Relabelled, RowItems
from dcc.models.bayes.data.views import is_known
from dcc.models.bayes.posterior.clustering import Clustering, assign, grid_regions, pooled
from dcc.models.labels import in_some_cluster
from dcc.results.partition import Assignment, cluster_sizes


def map_assignment(
    engine: Engine,
    data: Data,
    grid: BlockGrid,
    row_prior: np.ndarray,
    column_prior: np.ndarray,
    regions: np.ndarray | None = None,
    describe: Callable[[np.ndarray, np.ndarray], Any] | None = None,
) -> Clustering:
    """Turn a sample into a clustering: every row, then every column, goes to its likeliest cluster.

    Blocks with the same number in `regions` share their parameters. `describe` gets both axes' old numbers.
    """
    grid = grid if regions is None else replace(grid, blocks=pooled(grid.blocks, regions))
    items = data.row_items(engine, grid.columns.labels, len(column_prior))
    (rows,) = likeliest_rows(items, grid.row_sums(), row_prior, is_known(data, "rows"))
    return with_likeliest_columns(engine, data, grid, rows, column_prior, regions, describe)


class AssignedRows(NamedTuple):
    """`order` has each cluster's old number, which is the one that `relabelled` has."""

    assignment: Assignment
    order: np.ndarray
    relabelled: Relabelled


def likeliest_rows(items: RowItems, sums: np.ndarray, prior: np.ndarray, has_data: np.ndarray) -> list[AssignedRows]:
    """For each view. They share one assignment."""
    relabelled = items.relabel_softly(responsibilities_of, (items.evidence.weights(sums), np.log(prior)), len(sums))
    assignment, order = assign(relabelled[0].found, has_data, drop_empty=True)
    return [AssignedRows(assignment, order, own) for own in relabelled]


def with_likeliest_columns(
    engine: Engine,
    data: Data,
    grid: BlockGrid,
    rows: AssignedRows,
    prior: np.ndarray,
    regions: np.ndarray | None = None,
    describe: Callable[[np.ndarray, np.ndarray], Any] | None = None,
) -> Clustering:
    with data.column_items(engine, rows.relabelled).remembered() as columns:
        scoring = columns.evidence.weights(grid.transposed().row_sums()), np.log(prior)
        responsibilities = columns.visit(responsibilities_of, scoring, {})[1]["responsibilities"]
        assignment, order = assign(responsibilities, is_known(data, "columns"), drop_empty=True)
        by_row = Labelling(in_some_cluster(rows.assignment.labels), rows.relabelled.sums.features[rows.order])
        found = BlockGrid.of(by_row, columns, in_some_cluster(assignment.labels), len(order))
    regions = (grid_regions(grid.blocks.shape[:2]) if regions is None else regions)[np.ix_(rows.order, order)]
    clustering = _clustering(rows.assignment, assignment, replace(found, blocks=found.blocks[rows.order]), regions)
    return replace(clustering, layout=describe(rows.order, order)) if describe else clustering


def clustering_of(
    engine: Engine, data: Data, rows: Assignment, columns: Assignment, sums: ClusterSums, regions: np.ndarray
) -> Clustering:
    """`sums` are under the labels of `rows`."""
    row_labels, column_labels = in_some_cluster(rows.labels), in_some_cluster(columns.labels)
    grid = grid_of(engine, data, Relabelled(row_labels, sums), column_labels, regions.shape[1])
    return _clustering(rows, columns, grid, regions)


def _clustering(rows: Assignment, columns: Assignment, grid: BlockGrid, regions: np.ndarray) -> Clustering:
    sizes = [cluster_sizes(axis.labels[:]) for axis in (rows, columns)]
    return Clustering(rows, columns, hard_sample(replace(grid, blocks=pooled(grid.blocks, regions)), sizes), regions)


def responsibilities_of(batch: Batch, shared: tuple[np.ndarray, np.ndarray]) -> tuple[None, Arrays]:
    weights, log_prior = shared
    responsibilities = np.concatenate(
        [softmax(vectors @ weights.T + log_prior, axis=1).astype(np.float32) for _, vectors in batch.tiles()]
    )
    return None, {"responsibilities": responsibilities, "labels": responsibilities.argmax(axis=1).astype(np.int32)}
