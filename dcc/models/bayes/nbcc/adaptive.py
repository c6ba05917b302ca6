"""NBCC's default chain, which stops when it has stopped changing. A tall matrix is searched on a sample of its rows."""

from dataclasses import dataclass, replace

import numpy as np

from dcc.engine.loop import Report
from dcc.engine.session import Engine
from dcc.models.bayes.clustering import Chain
from dcc.models.bayes.grid import BlockGrid, Labelling
from dcc.models.bayes.items import draw_clusters
from dcc.models.bayes.nbcc import misfits
from dcc.models.bayes.nbcc.algorithm import Nbcc, NbccState, cluster_counts, usual_sweeps, without_empty_clusters
from dcc.models.bayes.nbcc.moves import ALL_MERGES, CYCLE, Moves, interval_of
from dcc.models.bayes.schedule import Schedule
from dcc.models.labels import overlaps
from dcc.storage.records import record

# The search is over once it gains less than this share of what the clusters explain.
_TOLERANCE = 0.001
# Sampling sweeps if every item moved in each; where none move, samples are all alike. Predictions of missing cells
# go on gaining from them long after the labels have stopped.
_SWEEPS_FOR_LABELS, _SWEEPS_FOR_GAPS = 50, 1000
# On each side of the end of burn-in.
_MOST_FULL_SWEEPS = 10
# R-hat needs so many, and on a short matrix they cost little.
_FEWEST_SAMPLES = 10


@record("AdaptiveNbccState")
class AdaptiveState:
    """`objectives` are those of burn-in. Its length, and then that of the chain, are None until they are decided."""

    chain: NbccState
    objectives: tuple[float, ...] = ()
    burn_in: int | None = None
    n_sweeps: int | None = None
    is_converged: bool = False
    has_just_opened: bool = False


@dataclass(frozen=True)
class AdaptiveNbcc:
    """The schedule of `nbcc` is the longest that the chain may take. `n_samples` is the user's."""

    nbcc: Nbcc
    n_samples: int | None

    def init(self, engine: Engine) -> AdaptiveState:
        return AdaptiveState(self.nbcc.init(engine))

    def step(self, state: AdaptiveState, engine: Engine) -> tuple[AdaptiveState, Report]:
        if state.n_sweeps is None:
            state = self._burn(state, engine)
            sweep, counts = state.chain.sweep, cluster_counts(state.chain.grid)
            return state, Report("burn-in", state.objectives[-1], sweep / self.nbcc.schedule.n_sweeps, counts)
        assert state.burn_in is not None
        n_samples = min(self.nbcc.schedule.n_samples, state.n_sweeps - state.burn_in)
        sampler = replace(self.nbcc, schedule=Schedule(state.n_sweeps, state.burn_in, n_samples))
        chain, report = sampler.step(state.chain, engine)
        return replace(state, chain=chain), replace(report, stop="converged") if state.is_converged else report

    def finish(self, state: AdaptiveState, engine: Engine) -> Chain:
        return self.nbcc.finish(state.chain, engine)

    def _burn(self, state: AdaptiveState, engine: Engine) -> AdaptiveState:
        """The planned burn-in, until it is level. Then a sweep merges any twins, and one shows how much moves."""
        sweep, limit = state.chain.sweep + 1, self.nbcc.schedule
        moves = Moves(ALL_MERGES * (sweep < state.burn_in)) if state.burn_in else Moves.planned(limit, sweep)
        new = self._advanced(state, self.nbcc.sweep(state.chain.grid, engine, moves))
        if sweep >= (state.burn_in or limit.burn_in):
            return self._ready_to_sample(new, state, _FEWEST_SAMPLES)
        interval = interval_of(limit)
        if state.burn_in or sweep < CYCLE * interval or (sweep + 1) % interval:
            return new
        # Where the signal is weak, the objective wanders by more than the tolerance, and the chain takes its time.
        is_steady = np.std(new.objectives[-interval:]) < self._tolerance(new)
        if is_steady and self._is_level(new, interval):
            return replace(new, burn_in=min(sweep + 2, limit.burn_in), is_converged=True)
        return new

    def _advanced(self, state: AdaptiveState, grid: BlockGrid) -> AdaptiveState:
        chain = NbccState(state.chain.sweep + 1, grid, grid)
        return replace(state, chain=chain, objectives=(*state.objectives, self.nbcc.log_joint(grid)))

    def _is_level(self, state: AdaptiveState, window: int) -> bool:
        """Whether the last `window` sweeps have gained next to nothing on those before."""
        if len(state.objectives) < 2 * window:
            return False
        before, latest = np.reshape(state.objectives[-2 * window :], (2, window)).mean(axis=1)
        return bool(latest - before <= self._tolerance(state))

    def _tolerance(self, state: AdaptiveState) -> float:
        explained = state.objectives[-1] - self.nbcc.log_joint(_as_one_block(state.chain.grid))
        return _TOLERANCE * max(explained, 0)

    def _ready_to_sample(self, state: AdaptiveState, before: AdaptiveState, fewest: int) -> AdaptiveState:
        now, earlier, limit = state.chain.grid, before.chain.grid, self.nbcc.schedule
        moved = max(_moved(earlier.rows, now.rows), _moved(earlier.columns, now.columns))
        summary = self.nbcc.data.summary
        missing = 1 - summary.columns.observed.mean() / summary.shape[0]
        wanted = max(int(moved * (_SWEEPS_FOR_LABELS + missing * _SWEEPS_FOR_GAPS)), fewest, self.n_samples or 1)
        sweep, most = state.chain.sweep, limit.n_sweeps - limit.burn_in
        return replace(state, burn_in=sweep, n_sweeps=sweep + (min(wanted, most) if state.is_converged else most))


@dataclass(frozen=True)
class SampledNbcc(AdaptiveNbcc):
    """Splitting and merging rows takes many passes, so it is done on the sample. A full sweep takes one."""

    @classmethod
    def of(cls, nbcc: Nbcc, n_samples: int | None) -> "SampledNbcc":
        n_sampling = max(_MOST_FULL_SWEEPS, n_samples or 1)
        schedule = Schedule(_MOST_FULL_SWEEPS + n_sampling, _MOST_FULL_SWEEPS, nbcc.schedule.n_samples)
        return cls(replace(nbcc, schedule=schedule), n_samples)

    def init(self, engine: Engine) -> AdaptiveState:
        """Until the first sweep, the grid is that of the sample."""
        data = self.nbcc.data
        if data.start:
            return super().init(engine)
        assert data.summary.sample
        sample = data.of_sample()
        limit = Schedule.of(None, None, None, int(usual_sweeps(sample)), 1)
        search = AdaptiveNbcc(Nbcc(sample, self.nbcc.prior, limit), None)
        with engine.in_memory(data.summary.sample.matrix) as local:
            state = search.init(local)
            while state.n_sweeps is None:
                state = search.step(state, local)[0]
        return AdaptiveState(NbccState(0, state.chain.grid, state.chain.grid))

    def _burn(self, state: AdaptiveState, engine: Engine) -> AdaptiveState:
        """A sweep that opens clusters leaves the columns alone, since it has no sums for them. The next catches up."""
        grid, nbcc = state.chain.grid, self.nbcc
        rows = nbcc.data.row_items(engine, grid.columns.labels)
        sizes = grid.rows.sizes * (engine.matrix.shape[0] / len(grid.rows.labels))
        scoring = rows.evidence.weights(grid.row_sums(), engine.rng()), sizes
        is_last = state.chain.sweep + 1 >= nbcc.schedule.burn_in
        if state.has_just_opened or is_last or len(grid.blocks) >= nbcc.prior.max_clusters:
            drawn = rows.relabel(draw_clusters, scoring, {}, 1)
        else:
            drawn = rows.relabel(misfits.draw_and_hand_back, (rows.evidence, *scoring), {}, 1)
            columns = nbcc.data.column_items(engine, drawn.sums.columns)
            held = BlockGrid.of(Labelling(drawn.labels, drawn.sums.features), columns, grid.columns.labels)
            opened = misfits.with_new_clusters(held, drawn.found, rows.evidence, nbcc.prior)
            if len(opened.blocks) > len(held.blocks):
                return replace(self._advanced(state, without_empty_clusters(opened)), has_just_opened=True)
        moves = Moves(ALL_MERGES, splits=True)
        new = self._advanced(state, nbcc.update_columns(drawn, grid.columns.labels, engine, moves))
        new, is_level = replace(new, has_just_opened=False), self._is_level(new, 1)
        # One rare group can crowd another out of the misfits, so they are searched again after an opening.
        if is_last or (is_level and not state.has_just_opened):
            return self._ready_to_sample(replace(new, is_converged=is_level), state, 1)
        return new


def _moved(before: Labelling, after: Labelling) -> float:
    """The share of items that left their cluster, whatever its new number."""
    shared = overlaps(before.labels, after.labels, (len(before.features), len(after.features)))
    return 1 - shared.max(axis=1).sum() / len(before.labels)


def _as_one_block(grid: BlockGrid) -> BlockGrid:
    rows, columns = (
        Labelling(np.zeros_like(axis.labels), axis.features.sum(axis=0, keepdims=True))
        for axis in (grid.rows, grid.columns)
    )
    return BlockGrid(rows, columns, grid.blocks.sum(axis=(0, 1), keepdims=True))
