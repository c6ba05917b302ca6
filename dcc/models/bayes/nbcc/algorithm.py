"""NBCC's chain: each sweep updates the rows, and then the columns."""

from dataclasses import dataclass

import numpy as np

from dcc._utils.errors import InputError
from dcc.engine.session import Engine
from dcc.engine.stages import Report
from dcc.models.bayes.data.assignment import map_assignment
from dcc.models.bayes.data.grid import BlockGrid, Labelling, hard_sample
from dcc.models.bayes.data.items import Data, Relabelled
from dcc.models.bayes.data.seeding import MOST_SEEDS, seed_grid, spectral_grid
from dcc.models.bayes.data.warm_start import WARM_SHARE
from dcc.models.bayes.nbcc import gibbs
from dcc.models.bayes.nbcc.gibbs import PitmanYor
from dcc.models.bayes.nbcc.moves import Moves, restructure, update_axis
from dcc.models.bayes.posterior.clustering import Chain
from dcc.models.bayes.posterior.samples import Sample, stack
from dcc.models.bayes.schedule import Schedule
from dcc.models.labels import compact
from dcc.storage.records import record

_RESTART_SEEDS = 3


@record("NbccState")
class NbccState:
    sweep: int
    grid: BlockGrid
    best: BlockGrid
    best_objective: float = -np.inf
    samples: tuple[Sample, ...] = ()


@dataclass(frozen=True)
class Nbcc:
    data: Data
    prior: PitmanYor
    schedule: Schedule

    def init(self, engine: Engine) -> NbccState:
        most = min(MOST_SEEDS, self.prior.max_clusters)
        n_rows, n_columns = (min(int(np.ceil(size**0.5)), most) for size in self.data.summary.shape)
        if self.data.start:
            n_rows, n_columns = self.data.start.shape
        elif self.data.first_labels:
            n_rows, n_columns = (min(int(own.max()) + 1, self.prior.max_clusters) for own in self.data.first_labels)
        if (largest := max(n_rows, n_columns)) > self.prior.max_clusters:
            raise InputError(f"init has {largest} clusters on one axis. Raise max_clusters to that.")
        grid = without_empty_clusters(seed_grid(engine, self.data, (n_rows, n_columns)))
        return NbccState(0, grid, grid)

    def step(self, state: NbccState, engine: Engine) -> tuple[NbccState, Report]:
        sweep = state.sweep + 1
        grid = self.sweep(state.grid, engine, Moves.planned(self.schedule, sweep))
        objective = self.log_joint(grid)
        best = self.schedule.best_so_far(sweep, (grid, objective), (state.best, state.best_objective))
        samples = state.samples
        if self.schedule.is_kept(sweep):
            samples += (hard_sample(grid),)
        return NbccState(sweep, grid, *best, samples), self.schedule.report(sweep, objective, **cluster_counts(grid))

    def finish(self, state: NbccState, engine: Engine) -> Chain:
        best = state.best
        clustering = map_assignment(engine, self.data, best, best.rows.sizes, best.columns.sizes)
        return Chain(stack(state.samples), clustering, state.best_objective)

    def sweep(self, grid: BlockGrid, engine: Engine, moves: Moves) -> BlockGrid:
        if moves.restarts and grid.blocks.shape[:2] == (1, 1):
            # A split of either axis gains nothing until the other is split too.
            shape = (min(_RESTART_SEEDS, self.prior.max_clusters),) * 2
            grid, moves = without_empty_clusters(spectral_grid(engine, self.data, shape, is_faint=True)), Moves()
        rng, rows = engine.rng(), self.data.row_items(engine, grid.columns.labels)
        labels, sums = restructure(rows, grid.rows.labels, grid.row_sums(), self.prior, moves)
        draw, state = gibbs.prepare(rows, labels, sums, self.prior, rng, moves.is_exact)
        return self.update_columns(rows.relabel(gibbs.draw_labels, draw, state, 1), grid.columns.labels, engine, moves)

    def update_columns(self, rows: Relabelled, labels: np.ndarray, engine: Engine, moves: Moves) -> BlockGrid:
        row_labels, used = compact(rows.labels)
        summed = rows.sums if len(used) == len(rows.sums.columns) else rows.sums[used]
        columns = self.data.column_items(engine, Relabelled(row_labels, summed))
        labels = update_axis(columns, labels, columns.summed(labels, int(labels.max()) + 1), self.prior, moves)
        return BlockGrid.of(Labelling(row_labels, summed.features), columns, labels)

    def log_joint(self, grid: BlockGrid) -> float:
        total = self.data.summary.family.log_marginal(grid.blocks).sum()
        for side, axis in ((self.data.rows, grid.rows), (self.data.columns, grid.columns)):
            total += self.prior.log_probability(axis.sizes) + np.sum(side.features.log_marginal(axis.features))
        return float(total)


def usual_sweeps(data: Data) -> float:
    return float(np.clip(1e8 / data.summary.n_stored, 60, 600)) * (WARM_SHARE if data.start else 1)


def cluster_counts(grid: BlockGrid) -> dict[str, float]:
    return {"n_row_clusters": grid.blocks.shape[0], "n_column_clusters": grid.blocks.shape[1]}


def without_empty_clusters(grid: BlockGrid) -> BlockGrid:
    for _ in range(2):
        labels, used = compact(grid.rows.labels)
        grid = BlockGrid(Labelling(labels, grid.rows.features[used]), grid.columns, grid.blocks[used]).transposed()
    return grid
