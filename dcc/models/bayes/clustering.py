"""A fit's one clustering: labels in a canonical order, with their probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.matrix.blocks import tiles
from dcc.models.bayes.grid import BlockGrid, grid_of
from dcc.models.bayes.items import Batch, ClusterSums, Data, Relabelled
from dcc.models.bayes.posterior import Posterior, hard_sample
from dcc.results.partition import Assignment, cluster_sizes
from dcc.storage import spill
from dcc.storage.records import record, stored


@record("Clustering")
class Clustering:
    """`point` is this clustering as a posterior of one sample, or None where the data was never seen.

    `regions` numbers the grid's blocks so that those of one co-cluster share a number. Clusters are numbered
    from the largest down. `layout` is the tree of a Mondrian partition. With a `hierarchy` and a `level`, this is
    the finest level of several. `mean_shifts` has how far each block's mean in each sample is from that here.
    """

    rows: Assignment
    columns: Assignment
    point: Any
    regions: np.ndarray
    layout: Any = stored(name="details", default=None)
    hierarchy: Any = None
    level: Any = None
    mean_shifts: Any = None

    def along(self, axis: str) -> Assignment:
        return self.rows if axis == "rows" else self.columns


@dataclass(frozen=True)
class Chain:
    """What one chain leaves. Of several, the clustering of the one with the highest `merit` is reported."""

    posterior: Posterior
    clustering: Clustering
    merit: float


def canonical_order(labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Clusters by size, and equal ones by their first member."""
    firsts = np.full(n_clusters, len(labels))
    np.minimum.at(firsts, labels[labels >= 0], np.flatnonzero(labels >= 0))
    return np.lexsort((firsts, -cluster_sizes(labels, n_clusters)))


def assign(probabilities: np.ndarray, has_data: np.ndarray, drop_empty: bool) -> tuple[Assignment, np.ndarray]:
    """Each item in its likeliest cluster; also the old number of each cluster."""
    return numbered(np.where(has_data, probabilities.argmax(axis=1), -1), probabilities, drop_empty)


def numbered(labels: np.ndarray, probabilities: np.ndarray, drop_empty: bool) -> tuple[Assignment, np.ndarray]:
    """With the clusters in canonical order; also the old number of each."""
    order = canonical_order(labels, probabilities.shape[1])
    if drop_empty:
        order = order[: len(np.unique(labels[labels >= 0]))]
    renumbered = np.full(probabilities.shape[1] + 1, -1, np.int32)
    renumbered[order] = np.arange(len(order))
    kept = spill.empty((len(labels), len(order)), probabilities.dtype)
    for items in tiles(*kept.shape):
        tile = np.maximum(probabilities[items][:, order], np.float32(1e-30))
        kept[items] = tile / tile.sum(axis=1, keepdims=True)
    return Assignment(renumbered[labels], kept), order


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
    grid = grid_of(engine, data, Relabelled(rows.labels.clip(0), sums), columns.labels.clip(0), regions.shape[1])
    sizes = [cluster_sizes(axis.labels) for axis in (rows, columns)]
    return Clustering(rows, columns, hard_sample(replace(grid, blocks=pooled(grid.blocks, regions)), sizes), regions)


def grid_regions(shape: Sequence[int]) -> np.ndarray:
    """Every block on its own."""
    return np.arange(shape[0] * shape[1]).reshape(shape)


def pooled(blocks: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """Each block's statistics replaced by those of its whole region."""
    return region_sums(blocks, regions)[regions]


def region_sums(blocks: np.ndarray, regions: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(regions.ravel(), part.ravel()) for part in np.moveaxis(blocks, -1, 0)])


def responsibilities_of(batch: Batch, shared: tuple[np.ndarray, np.ndarray]) -> tuple[None, Arrays]:
    weights, log_prior = shared
    responsibilities = np.concatenate(
        [softmax(vectors @ weights.T + log_prior, axis=1).astype(np.float32) for _, vectors in batch.tiles()]
    )
    return None, {"responsibilities": responsibilities, "labels": responsibilities.argmax(axis=1).astype(np.int32)}


def is_known(data: Data, axis: str) -> np.ndarray:
    return (getattr(data.summary, axis).observed > 0) | ~np.isnan(getattr(data, axis).encoded).all(axis=1)
