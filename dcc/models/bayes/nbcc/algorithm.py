"""NBCC's chain: each sweep updates the rows, and then the columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dcc._utils.errors import InputError
from dcc.engine.session import Engine
from dcc.engine.stages import Report
from dcc.matrix.names import AXES
from dcc.models.bayes.data.assignment import likeliest_rows, with_likeliest_columns
from dcc.models.bayes.data.data import Data
from dcc.models.bayes.data.grid import BlockGrid, Grids, Labelling, hard_sample
from dcc.models.bayes.data.items import keep_labels
from dcc.models.bayes.data.row_items import Relabelled
from dcc.models.bayes.data.seeding import MOST_SEEDS, seed_grid, spectral_grid
from dcc.models.bayes.data.views import Views
from dcc.models.bayes.data.warm_start import WARM_SHARE, WarmStart, with_earlier_labels
from dcc.models.bayes.nbcc import gibbs
from dcc.models.bayes.nbcc.gibbs import PitmanYor
from dcc.models.bayes.nbcc.moves import Moves, restructure, update_axis
from dcc.models.bayes.nbcc.split_merge import split
from dcc.models.bayes.posterior.clustering import Chain
from dcc.models.bayes.posterior.samples import Sample, stack
from dcc.models.bayes.schedule import Schedule
from dcc.models.labels import compact
from dcc.storage.records import record

_RESTART_SEEDS = 3
# Each can double the number of clusters.
_JOINING_ROUNDS = 8
# Clusters that were fitted to other data always explain somewhat less.
_NEARLY_AS_GOOD = 0.75


@record("NbccState")
class NbccState:
    """Each of the `samples` has one for each view."""

    sweep: int
    grids: Grids
    best: Grids
    best_objective: float = -np.inf
    samples: tuple[tuple[Sample, ...], ...] = ()


@dataclass(frozen=True)
class Nbcc:
    views: Views
    prior: PitmanYor
    schedule: Schedule

    def init(self, engine: Engine) -> NbccState:
        grids = self._seeded(engine, self._first_grid)
        return NbccState(0, grids, grids)

    def step(self, state: NbccState, engine: Engine) -> tuple[NbccState, Report]:
        sweep = state.sweep + 1
        grids = self.sweep(state.grids, engine, Moves.planned(self.schedule, sweep))
        objective = self.log_joint(grids)
        best = self.schedule.best_so_far(sweep, (grids, objective), (state.best, state.best_objective))
        samples = state.samples
        if self.schedule.is_kept(sweep):
            samples += (tuple(map(hard_sample, grids.each)),)
        return NbccState(sweep, grids, *best, samples), self.schedule.report(sweep, objective, **cluster_counts(grids))

    def with_sample(self, state: NbccState, objective: float) -> NbccState:
        """With its present grids as the best, and as its one sample."""
        return replace(state, best_objective=objective, samples=(tuple(map(hard_sample, state.grids.each)),))

    def finish(self, state: NbccState, engine: Engine) -> tuple[Chain, ...]:
        """One for each view."""
        start, chains = self.views.first.start, []
        best = self._steadied(state.best, start, engine) if start else state.best
        items = self.views.row_items(engine, best.column_labels)
        assigned = likeliest_rows(items, best.row_sums(), best.rows.sizes, self.views.has_data)
        for data, grid, rows, *samples in zip(self.views, best.each, assigned, *state.samples, strict=True):
            clustering = with_likeliest_columns(engine, data, grid, rows, grid.columns.sizes)
            chains.append(Chain(stack(samples), clustering, state.best_objective))
        return tuple(chains)

    def sweep(self, grids: Grids, engine: Engine, moves: Moves) -> Grids:
        if moves.restarts and grids.shape == (1, len(grids.each)):
            grids, moves = self.restarted(engine), Moves()
        rng, rows = engine.rng(), self.views.row_items(engine, grids.column_labels)
        labels, sums = restructure(rows, grids.rows.labels, grids.row_sums(), self.prior, moves)
        draw, state = gibbs.prepare(rows, labels, sums, self.prior, rng, moves.is_exact)
        return self.update_columns(rows.relabel(gibbs.draw_labels, draw, state, 1), grids.column_labels, engine, moves)

    def restarted(self, engine: Engine) -> Grids:
        """After one block of everything, where a split of either axis gains nothing until the other is split too."""
        shape = (min(_RESTART_SEEDS, self.prior.max_clusters),) * 2
        return self._seeded(engine, partial(spectral_grid, shape=shape, is_faint=True))

    def update_columns(
        self, rows: Sequence[Relabelled], column_labels: Sequence[np.ndarray], engine: Engine, moves: Moves
    ) -> Grids:
        """Given the rows' labels, the views are independent."""
        (row_labels, used), grids = compact(rows[0].labels), []
        for data, own, labels in zip(self.views, rows, column_labels, strict=True):
            summed = own.sums if len(used) == len(own.sums.columns) else own.sums[used]
            with data.column_items(engine, Relabelled(row_labels, summed)).remembered() as columns:
                drawn = update_axis(columns, labels, columns.summed(labels, int(labels.max()) + 1), self.prior, moves)
                grids.append(BlockGrid.of(Labelling(row_labels, summed.features), columns, drawn))
        return Grids(tuple(grids))

    def log_joint(self, grids: Grids) -> float:
        total = self.prior.log_probability(grids.rows.sizes)
        for data, grid in zip(self.views, grids.each, strict=True):
            total += data.summary.family.log_marginal(grid.blocks).sum()
            total += self.prior.log_probability(grid.columns.sizes)
            for side, axis in ((data.rows, grid.rows), (data.columns, grid.columns)):
                total += np.sum(side.features.evidence.log_marginal(axis.features))
        return float(total)

    def explained(self, grids: Grids) -> float:
        """What the clusters gain on one block of everything."""
        return self.log_joint(grids) - self.log_joint(Grids(tuple(map(_as_one_block, grids.each))))

    def _steadied(self, found: Grids, start: WarmStart, engine: Engine) -> Grids:
        """The earlier fit's clusters and those of new items, unless the chain's are clearly better.

        A chain wanders among clusterings that are as good as each other, and users would see their segments change.
        """
        rows, columns = (
            with_earlier_labels(labels, start.labels[axis])
            for axis, labels in zip(AXES, (found.rows.labels, *found.column_labels), strict=True)
        )
        if max(rows.max(), columns.max()) >= self.prior.max_clusters:
            return found
        summed = self.views.row_items(engine, [columns]).relabel(keep_labels, None, {"labels": rows}, 1)
        kept = Grids.of(engine, self.views, summed, [columns])
        return kept if self.explained(kept) >= _NEARLY_AS_GOOD * self.explained(found) else found

    def _seeded(self, engine: Engine, seed: Callable[[Engine, Data], BlockGrid]) -> Grids:
        grids = Grids(tuple(seed(engine.of_view(data.number), data.alone) for data in self.views))
        return without_empty_clusters(self._joined(engine, grids.column_labels) if len(grids.each) > 1 else grids)

    def _joined(self, engine: Engine, column_labels: Sequence[np.ndarray]) -> Grids:
        """The rows are split while each view keeps the column clusters that it has alone.

        Otherwise the strongest would decide the rows, and another's columns would merge for good.
        """
        column_labels = [compact(labels)[0] for labels in column_labels]
        items, labels = self.views.row_items(engine, column_labels), np.zeros(self.views.shape[0], np.int32)
        with items.remembered() as rows:
            for _ in range(_JOINING_ROUNDS):
                labels, sums = split(rows, labels, rows.summed(labels, labels.max() + 1), self.prior, False)
                labels = update_axis(rows, labels, sums, self.prior, Moves())
        return Grids.of(engine, self.views, items.relabel(keep_labels, None, {"labels": labels}, 1), column_labels)

    def _first_grid(self, engine: Engine, data: Data) -> BlockGrid:
        most = min(MOST_SEEDS, self.prior.max_clusters)
        n_rows, n_columns = (min(int(np.ceil(size**0.5)), most) for size in data.summary.shape)
        if data.start:
            n_rows, n_columns = data.start.shape
        elif data.first_labels:
            n_rows, n_columns = (min(int(own.max()) + 1, self.prior.max_clusters) for own in data.first_labels)
        if (largest := max(n_rows, n_columns)) > self.prior.max_clusters:
            raise InputError(f"init has {largest} clusters on one axis. Raise max_clusters to that.")
        return seed_grid(engine, data, (n_rows, n_columns))


def usual_sweeps(views: Views) -> float:
    return float(np.clip(1e8 / max(views.n_stored, 1), 60, 600)) * (WARM_SHARE if views.first.start else 1)


def usual_schedule(views: Views) -> Schedule:
    return Schedule.of(None, None, None, int(usual_sweeps(views)), 1)


def cluster_counts(grids: Grids) -> dict[str, float]:
    return {"n_row_clusters": grids.shape[0], "n_column_clusters": grids.shape[1]}


def without_empty_clusters(grids: Grids) -> Grids:
    def without_empty_rows(grid: BlockGrid) -> BlockGrid:
        labels, used = compact(grid.rows.labels)
        return BlockGrid(Labelling(labels, grid.rows.features[used]), grid.columns, grid.blocks[used])

    return Grids(tuple(without_empty_rows(without_empty_rows(grid).transposed()).transposed() for grid in grids.each))


def _as_one_block(grid: BlockGrid) -> BlockGrid:
    rows, columns = (
        Labelling(np.broadcast_to(np.int32(0), len(axis.labels)), axis.features.sum(axis=0, keepdims=True))
        for axis in (grid.rows, grid.columns)
    )
    return BlockGrid(rows, columns, grid.blocks.sum(axis=(0, 1), keepdims=True))
