"""From a grid to a clustering: every item goes to its likeliest cluster."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.models.bayes.data.grid import BlockGrid, grid_of, hard_sample
from dcc.models.bayes.data.items import Batch, ClusterSums, Data, Relabelled
from dcc.models.bayes.posterior.clustering import Clustering, assign, grid_regions, pooled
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
    shape = grid.blocks.shape[:2]
    regions = grid_regions(shape) if regions is None else regions
    grid = replace(grid, blocks=pooled(grid.blocks, regions))
    rows = data.row_items(engine, grid.columns.labels, shape[1])
    scoring = rows.evidence.weights(grid.row_sums()), np.log(row_prior)
    relabelled = rows.relabel_softly(responsibilities_of, scoring, shape[0])
    row_assignment, row_order = assign(relabelled.found, is_known(data, "rows"), drop_empty=True)
    columns = data.column_items(engine, relabelled)
    scoring = columns.evidence.weights(grid.transposed().row_sums()), np.log(column_prior)
    responsibilities = columns.visit(responsibilities_of, scoring, {})[1]["responsibilities"]
    column_assignment, column_order = assign(responsibilities, is_known(data, "columns"), drop_empty=True)
    clustering = clustering_of(
        engine,
        data,
        row_assignment,
        column_assignment,
        relabelled.sums[row_order],
        regions[np.ix_(row_order, column_order)],
    )
    return replace(clustering, layout=describe(row_order, column_order)) if describe else clustering


def clustering_of(
    engine: Engine, data: Data, rows: Assignment, columns: Assignment, sums: ClusterSums, regions: np.ndarray
) -> Clustering:
    """`sums` are under the labels of `rows`."""
    grid = grid_of(engine, data, Relabelled(rows.labels[:].clip(0), sums), columns.labels[:].clip(0), regions.shape[1])
    sizes = [cluster_sizes(axis.labels[:]) for axis in (rows, columns)]
    return Clustering(rows, columns, hard_sample(replace(grid, blocks=pooled(grid.blocks, regions)), sizes), regions)


def responsibilities_of(batch: Batch, shared: tuple[np.ndarray, np.ndarray]) -> tuple[None, Arrays]:
    weights, log_prior = shared
    responsibilities = np.concatenate(
        [softmax(vectors @ weights.T + log_prior, axis=1).astype(np.float32) for _, vectors in batch.tiles()]
    )
    return None, {"responsibilities": responsibilities, "labels": responsibilities.argmax(axis=1).astype(np.int32)}


def is_known(data: Data, axis: str) -> np.ndarray:
    return (getattr(data.summary, axis).observed > 0) | ~np.isnan(getattr(data, axis).encoded).all(axis=1)
