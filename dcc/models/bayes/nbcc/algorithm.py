"""NBCC's chain: rows on the workers, then columns on the coordinator."""

from dataclasses import dataclass

import numpy as np

from dcc._utils.errors import InputError
from dcc.engine.loop import Report
from dcc.engine.session import Engine
from dcc.models.bayes.clustering import Chain, map_assignment
from dcc.models.bayes.grid import BlockGrid, Labelling
from dcc.models.bayes.items import Data, Items, LocalItems
from dcc.models.bayes.nbcc import gibbs, split_merge
from dcc.models.bayes.nbcc.gibbs import PitmanYor
from dcc.models.bayes.posterior import Sample, hard_sample, stack
from dcc.models.bayes.schedule import Schedule
from dcc.models.bayes.seeding import seed_grid
from dcc.models.bayes.warm_start import WARM_SHARE
from dcc.models.labels import compact, sum_by_label
from dcc.storage.records import record

_MOST_SEEDS = 20
_RESTRUCTURINGS = 20
_FIRST_MERGES = 5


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
        if start := self.data.start:
            if max(start.shape) > self.prior.max_clusters:
                raise InputError(f"init has {max(start.shape)} clusters on one axis. Raise max_clusters to that.")
            grid = _without_empty_clusters(seed_grid(engine, self.data, start.shape))
            return NbccState(0, grid, grid)
        most = min(_MOST_SEEDS, self.prior.max_clusters)
        n_rows, n_columns = (min(int(np.ceil(size**0.5)), most) for size in self.data.summary.shape)
        grid = _without_empty_clusters(seed_grid(engine, self.data, (n_rows, n_columns)))
        return NbccState(0, grid, grid)

    def step(self, state: NbccState, engine: Engine) -> tuple[NbccState, Report]:
        sweep = state.sweep + 1
        grid = self.sweep(state.grid, engine, sweep)
        objective = self._log_joint(grid)
        best = self.schedule.best_so_far(sweep, (grid, objective), (state.best, state.best_objective))
        samples = state.samples
        if self.schedule.is_kept(sweep):
            samples += (hard_sample(grid),)
        n_rows, n_columns, _ = grid.blocks.shape
        report = self.schedule.report(sweep, objective, n_row_clusters=n_rows, n_column_clusters=n_columns)
        return NbccState(sweep, grid, *best, samples), report

    def finish(self, state: NbccState, engine: Engine) -> Chain:
        best = state.best
        clustering = map_assignment(engine, self.data, best, best.rows.sizes, best.columns.sizes)
        return Chain(stack(state.samples), clustering, state.best_objective)

    def sweep(self, grid: BlockGrid, engine: Engine, number: int) -> BlockGrid:
        rng, is_exact = engine.rng(), number > self.schedule.burn_in
        rows = self.data.row_items(engine, grid.columns.labels)
        labels, sums = restructure(rows, grid.rows.labels, grid.row_sums(), self.prior, self.schedule, number)
        draw, state = gibbs.prepare(rows, labels, sums, self.prior, rng, is_exact)
        summed, state = rows.relabel(gibbs.draw_labels, draw, state, 1)
        labels, used = compact(state["labels"])
        columns = self.data.column_items(engine, summed.columns[used])
        sums = sum_by_label(columns.vectors, grid.columns.labels, grid.blocks.shape[1])
        column_labels = update_local(columns, grid.columns.labels, sums, self.prior, self.schedule, number)
        return BlockGrid.of(Labelling(labels, summed.features[used]), columns, column_labels)

    def _log_joint(self, grid: BlockGrid) -> float:
        total = self.data.summary.family.log_marginal(grid.blocks).sum()
        for side, axis in ((self.data.rows, grid.rows), (self.data.columns, grid.columns)):
            total += self.prior.log_probability(axis.sizes) + np.sum(side.features.log_marginal(axis.features))
        return float(total)


def usual_sweeps(data: Data) -> float:
    return float(np.clip(1e8 / data.summary.n_stored, 60, 600)) * (WARM_SHARE if data.start else 1)


def update_local(
    items: LocalItems, labels: np.ndarray, sums: np.ndarray, prior: PitmanYor, schedule: Schedule, number: int
) -> np.ndarray:
    """Sweep `number` for items that are on the coordinator."""
    labels, sums = restructure(items, labels, sums, prior, schedule, number)
    draw, state = gibbs.prepare(items, labels, sums, prior, items.rng, number > schedule.burn_in)
    return compact(items.visit(gibbs.draw_labels, draw, state)[1]["labels"])[0]


def restructure(
    items: Items, labels: np.ndarray, sums: np.ndarray, prior: PitmanYor, schedule: Schedule, number: int
) -> tuple[np.ndarray, np.ndarray]:
    """Splits and merges at intervals through burn-in. The last quarter only merges, to leave no twins."""
    interval = max(schedule.burn_in // _RESTRUCTURINGS, 2)
    if number > schedule.burn_in or number % interval:
        return labels, sums
    if number > 0.75 * schedule.burn_in:
        return split_merge.merge(items, labels, sums, prior)
    with items.remembered() as ready:
        # The seeds cut each real cluster into many, and a round only joins pairs.
        for _ in range(_FIRST_MERGES if number == interval else 1):
            n_before, (labels, sums) = len(sums), split_merge.merge(ready, labels, sums, prior)
            if len(sums) == n_before:
                break
        return split_merge.split(ready, labels, sums, prior, from_misfits=number // interval % 3 == 0)


def _without_empty_clusters(grid: BlockGrid) -> BlockGrid:
    for _ in range(2):
        labels, used = compact(grid.rows.labels)
        grid = BlockGrid(Labelling(labels, grid.rows.features[used]), grid.columns, grid.blocks[used]).transposed()
    return grid
