"""From base fits to an ensemble's result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dcc._utils.validation import present
from dcc.engine.session import Engine
from dcc.engine.stages import Report
from dcc.models.bayes.data.assignment import map_assignment
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.grid import BlockGrid, Labelling, grid_statistics, hard_sample
from dcc.models.bayes.data.items import draw_clusters
from dcc.models.bayes.ensemble.consensus import Draws
from dcc.models.bayes.posterior.clustering import Clustering, pooled
from dcc.models.bayes.posterior.result import BayesResult
from dcc.models.bayes.posterior.samples import Posterior
from dcc.models.bayes.trees.nesting import nested_regions
from dcc.results.partition import cluster_sizes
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
        clustering = self.base_clusterings[number]
        shared = {name: getattr(self, name) for name in ("weights", "units", "effects", "absent")}
        return BayesResult(self.family, *axes, posterior, clustering, np.nan, **shared)


@dataclass(frozen=True)
class Placing:
    """Each consensus sample gives blocks, in which rows and then columns are placed by their own entries.

    Agreement between fits makes the consensus surer of a label than the data warrants, and predicting
    from those labels directly would overfit.
    """

    data: Data
    samples: Sequence[Draws]

    def init(self, engine: Engine) -> tuple[Posterior, ...]:
        return ()

    def step(self, placed: tuple[Posterior, ...], engine: Engine) -> tuple[tuple[Posterior, ...], Report]:
        draws = self.samples[len(placed)]
        placed += (hard_sample(_placed(engine, self.data, draws), draws.priors),)
        return placed, Report("placing", None, len(placed) / len(self.samples))


def _placed(engine: Engine, data: Data, draws: Draws) -> BlockGrid:
    grid = grid_statistics(engine, data, draws.labels[0], draws.labels[1], (len(draws.priors[0]), len(draws.priors[1])))
    for _ in range(_PLACING_ROUNDS):
        grid = _placed_again(engine, data, grid, *draws.priors)
    return grid


def _placed_again(
    engine: Engine, data: Data, grid: BlockGrid, row_prior: np.ndarray, column_prior: np.ndarray
) -> BlockGrid:
    weights = data.summary.family.draw(grid.blocks, engine.rng())
    rows = data.row_items(engine, grid.columns.labels, len(column_prior))
    (drawn,) = rows.relabel(draw_clusters, (weights, row_prior), {}, len(row_prior))
    columns = data.column_items(engine, drawn)
    labels = columns.visit(draw_clusters, (weights.transpose(1, 0, 2), column_prior), {})[1]["labels"]
    return BlockGrid.of(Labelling(drawn.labels, drawn.sums.features), columns, labels, len(column_prior))


def with_data(engine: Engine, data: Data, labels: Sequence[np.ndarray], is_nested: bool) -> Clustering:
    """The consensus says which clusters there are. The data says how surely each item is in one, and which
    blocks can share parameters.
    """
    draws = Draws(tuple(axis.clip(0) for axis in labels), tuple(map(cluster_sizes, labels)))
    clustering = map_assignment(engine, data, _placed(engine, data, draws), draws.priors[0], draws.priors[1])
    if not is_nested:
        return clustering
    point = present(clustering.point)
    regions, layout = nested_regions(data.summary.family, point.blocks[0])
    point = replace(point, blocks=pooled(point.blocks[0], regions)[None])
    return replace(clustering, point=point, regions=regions, layout=layout)
