"""A labelling of both axes, with the statistics of its blocks."""

from collections.abc import Sequence

import numpy as np

from dcc.engine.session import Engine
from dcc.matrix.views import own_rows
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.items import Items, keep_labels
from dcc.models.bayes.data.row_items import ClusterSums, Relabelled
from dcc.models.bayes.data.views import Views
from dcc.models.bayes.posterior.samples import Memberships, Posterior, Sample
from dcc.models.labels import sizes_of, sum_by_label
from dcc.storage.records import record


@record("Labelling")
class Labelling:
    """One axis's labels, and the summed feature statistics of each cluster."""

    labels: np.ndarray
    features: np.ndarray

    @classmethod
    def plain(cls, labels: np.ndarray, n_clusters: int) -> "Labelling":
        return cls(labels, np.empty((n_clusters, 0)))

    @property
    def sizes(self) -> np.ndarray:
        return sizes_of(self.labels, len(self.features))


@record("BlockGrid")
class BlockGrid:
    """`blocks` is (row clusters, column clusters, statistics)."""

    rows: Labelling
    columns: Labelling
    blocks: np.ndarray

    @classmethod
    def of(cls, rows: Labelling, columns: Items, labels: np.ndarray, n_clusters: int | None = None) -> "BlockGrid":
        sums = columns.summed(labels, n_clusters or int(labels.max()) + 1)
        blocks, width = columns.evidence.split(sums)[0][1].transpose(1, 0, 2), columns.evidence.edges[1]
        return cls(rows, Labelling(labels, sums[:, width:]), np.ascontiguousarray(blocks))

    def row_sums(self) -> np.ndarray:
        """The summed item vectors of each row cluster."""
        return np.hstack([self.blocks.reshape(len(self.blocks), -1), self.rows.features])

    def transposed(self) -> "BlockGrid":
        return BlockGrid(self.columns, self.rows, self.blocks.transpose(1, 0, 2))


@record("Grids")
class Grids:
    """A grid for each view. They have the same row labels."""

    each: tuple[BlockGrid, ...]

    @classmethod
    def of(
        cls, engine: Engine, views: Views, rows: Sequence[Relabelled], column_labels: Sequence[np.ndarray]
    ) -> "Grids":
        return cls(tuple(grid_of(engine, *parts) for parts in zip(views, rows, column_labels, strict=True)))

    @property
    def rows(self) -> Labelling:
        return self.each[0].rows

    @property
    def column_labels(self) -> tuple[np.ndarray, ...]:
        return tuple(grid.columns.labels for grid in self.each)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of row clusters, and of column clusters in all."""
        return len(self.each[0].blocks), sum(grid.blocks.shape[1] for grid in self.each)

    def row_sums(self) -> np.ndarray:
        return np.hstack([grid.row_sums() for grid in self.each])

    def with_rows(self, labels: np.ndarray, row_sums: np.ndarray) -> "Grids":
        grids = []
        for grid in self.each:
            n_in_blocks, n_features = grid.blocks[0].size, grid.rows.features.shape[1]
            blocks, features, row_sums = np.split(row_sums, [n_in_blocks, n_in_blocks + n_features], axis=1)
            grids.append(
                BlockGrid(Labelling(labels, features), grid.columns, blocks.reshape(-1, *grid.blocks.shape[1:]))
            )
        return Grids(tuple(grids))


def grid_statistics(
    engine: Engine, data: Data, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> BlockGrid:
    """It takes one pass."""
    if data.has_many_columns:
        return grid_of(engine, data, without_a_pass(data, rows, shape[0]), columns, shape[1])
    (relabelled,) = data.row_items(engine, columns, shape[1]).relabel(keep_labels, None, {"labels": rows}, shape[0])
    return grid_of(engine, data, relabelled, columns, shape[1])


def without_a_pass(data: Data, labels: np.ndarray, n_clusters: int) -> Relabelled:
    """Of a matrix with many columns, whose sums are only those of the rows' features."""
    features = data.rows.features.statistics(data.rows.encoded)
    sums = sum_by_label(features, own_rows(labels, data.positions), n_clusters)
    return Relabelled(labels, ClusterSums(np.empty((n_clusters, 0, data.summary.family.width)), sums))


def grid_of(
    engine: Engine, data: Data, rows: Relabelled, column_labels: np.ndarray, n_column_clusters: int | None = None
) -> BlockGrid:
    """From the sums that a pass has already made."""
    columns = data.column_items(engine, rows)
    return BlockGrid.of(Labelling(rows.labels, rows.sums.features), columns, column_labels, n_column_clusters)


def hard_sample(grid: BlockGrid, priors: Sequence[np.ndarray] | None = None) -> Sample:
    """By default an unseen item joins a cluster in proportion to its size."""

    def memberships(axis: Labelling, prior: np.ndarray) -> Memberships:
        labels = axis.labels.astype(np.min_scalar_type(len(prior)))
        return Memberships(labels[:, None], prior[None].astype(np.float64), axis.features[None])

    row_prior, column_prior = priors or (grid.rows.sizes, grid.columns.sizes)
    return Posterior(memberships(grid.rows, row_prior), memberships(grid.columns, column_prior), grid.blocks[None])
