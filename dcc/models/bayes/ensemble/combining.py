"""From base fits to an ensemble's result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dcc.engine.session import Engine
from dcc.models.bayes.clustering import Clustering, clustering_of
from dcc.models.bayes.ensemble.consensus import Draws
from dcc.models.bayes.grid import BlockGrid, Labelling, grid_statistics
from dcc.models.bayes.items import Data, draw_clusters
from dcc.models.bayes.mondrian import start
from dcc.models.bayes.mondrian.layout import Layout
from dcc.models.bayes.mondrian.tree import intervals, leaf_boxes, nodes, painted
from dcc.models.bayes.posterior import Posterior, hard_sample, stack
from dcc.models.bayes.result import BayesResult
from dcc.results.partition import Assignment
from dcc.storage.records import record

_PLACING_ROUNDS = 5


@record("EnsembleResult")
class EnsembleResult(BayesResult):
    """`posterior` pools the base fits' samples: those of fit `n` start at `offsets[n]`."""

    consensus: Posterior | None
    row_stability: np.ndarray
    column_stability: np.ndarray
    base_clusterings: tuple[Clustering, ...]
    offsets: np.ndarray

    def of_base(self, number: int) -> BayesResult:
        assert self.posterior is not None
        samples = slice(self.offsets[number], self.offsets[number + 1])
        rows, columns = (
            replace(axis, members=axis.members[:, samples], prior=axis.prior[samples], features=axis.features[samples])
            for axis in (self.posterior.rows, self.posterior.columns)
        )
        posterior = Posterior(replace(rows, placed=None), replace(columns, placed=None), self.posterior.blocks[samples])
        axes = self.rows.without_added(), self.columns.without_added()
        return BayesResult(self.family, *axes, posterior, self.base_clusterings[number], np.nan, self.fingerprint)


def consensus_posterior(engine: Engine, data: Data, samples: Sequence[Draws]) -> Posterior:
    """Each consensus sample gives blocks, in which rows and then columns are placed by their own entries.

    Agreement between fits makes the consensus surer of a label than the data warrants, and predicting
    from those labels directly would overfit.
    """
    placed = []
    for draws in samples:
        grid = grid_statistics(
            engine, data, draws.labels[0], draws.labels[1], (len(draws.priors[0]), len(draws.priors[1]))
        )
        for _ in range(_PLACING_ROUNDS):
            grid = _placed_again(engine, data, grid, *draws.priors)
        placed.append(hard_sample(grid, draws.priors))
    return stack(placed)


def _placed_again(
    engine: Engine, data: Data, grid: BlockGrid, row_prior: np.ndarray, column_prior: np.ndarray
) -> BlockGrid:
    weights = data.summary.family.draw(grid.blocks, engine.rng())
    rows = data.row_items(engine, grid.columns.labels, len(column_prior))
    summed, state = rows.relabel(draw_clusters, (weights, row_prior), {}, len(row_prior))
    columns = data.column_items(engine, summed.columns)
    labels = columns.visit(draw_clusters, (weights.transpose(1, 0, 2), column_prior), {})[1]["labels"]
    return BlockGrid.of(Labelling(state["labels"], summed.features), columns, labels, len(column_prior))


def grid_clustering(rows: Assignment, columns: Assignment) -> Clustering:
    """Without block statistics, which need the data."""
    shape = rows.probabilities.shape[1], columns.probabilities.shape[1]
    return Clustering(rows, columns, None, np.arange(shape[0] * shape[1]).reshape(shape))


def with_data(engine: Engine, data: Data, clustering: Clustering, is_nested: bool) -> Clustering:
    """Labels say which rows go together, but only the data says which blocks can share parameters."""

    def summed(regions: np.ndarray, layout: Any) -> Clustering:
        return clustering_of(engine, data, clustering.rows, clustering.columns, regions, layout)

    grid = summed(clustering.regions, None)
    if not is_nested:
        return grid
    family, blocks = data.summary.family, grid.point.blocks[0]
    groups = [start.coarsened(family, blocks, axis) for axis in (0, 1)]
    coarse = np.zeros((groups[0].max() + 1, groups[1].max() + 1, family.width))
    np.add.at(coarse, np.ix_(*groups), blocks)
    arranged, n_bins = start.arrange(family, coarse, engine.rng()), max(coarse.shape[:2])
    rows, columns = (np.argsort(order)[group] for order, group in zip(arranged.orders, groups, strict=True))
    boxes = leaf_boxes(nodes(arranged.tree, n_bins))
    regions = painted(boxes)[np.ix_(intervals(boxes, 0)[rows], intervals(boxes, 1)[columns])]
    return summed(regions, Layout(arranged.tree, n_bins, rows, columns))
