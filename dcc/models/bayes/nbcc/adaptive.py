"""NBCC's default chain, which stops when it has stopped changing."""

from dataclasses import dataclass, replace

import numpy as np

from dcc.engine.session import Engine
from dcc.engine.stages import Report, likely_fraction
from dcc.models.bayes.data.grid import Grids, Labelling
from dcc.models.bayes.nbcc.algorithm import Nbcc, NbccState, cluster_counts
from dcc.models.bayes.nbcc.moves import ALL_MERGES, CYCLE, Moves, interval_of
from dcc.models.bayes.posterior.clustering import Chain
from dcc.models.bayes.schedule import Schedule
from dcc.models.bayes.settling import TOLERANCE, sampling_sweeps, share_moved
from dcc.storage.records import record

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
    has_misfits: bool = True


@dataclass(frozen=True)
class AdaptiveNbcc:
    """The schedule of `nbcc` is the longest that the chain may take."""

    nbcc: Nbcc

    def init(self, engine: Engine) -> AdaptiveState:
        return AdaptiveState(self.nbcc.init(engine))

    def step(self, state: AdaptiveState, engine: Engine) -> tuple[AdaptiveState, Report]:
        if state.n_sweeps is None:
            state = self._burn(state, engine)
            sweep, counts = state.chain.sweep, cluster_counts(state.chain.grids)
            if sweep == state.n_sweeps:
                chain = self.nbcc.with_sample(state.chain, state.objectives[-1])
                return replace(state, chain=chain), Report("sampling", chain.best_objective, 1, counts, "converged")
            fraction = likely_fraction(sweep, self._usual_sweeps, state.n_sweeps or self.nbcc.schedule.n_sweeps)
            return state, Report("burn-in", state.objectives[-1], fraction, counts)
        assert state.burn_in is not None
        schedule = self.nbcc.schedule.shortened(state.burn_in, state.n_sweeps - state.burn_in, state.is_converged)
        chain, report = replace(self.nbcc, schedule=schedule).step(state.chain, engine)
        return replace(state, chain=chain), report

    @property
    def _usual_sweeps(self) -> int:
        return 4 * CYCLE * interval_of(self.nbcc.schedule) + _FEWEST_SAMPLES

    def finish(self, state: AdaptiveState, engine: Engine) -> tuple[Chain, ...]:
        return self.nbcc.finish(state.chain, engine)

    def _burn(self, state: AdaptiveState, engine: Engine) -> AdaptiveState:
        """The planned burn-in, until it is level. Then a sweep merges any twins, and one shows how much moves."""
        sweep, limit = state.chain.sweep + 1, self.nbcc.schedule
        moves = Moves(ALL_MERGES * (sweep < state.burn_in)) if state.burn_in else Moves.planned(limit, sweep)
        new = self._advanced(state, self.nbcc.sweep(state.chain.grids, engine, moves))
        if sweep >= (state.burn_in or limit.burn_in):
            before, after = state.chain.grids, new.chain.grids
            moved = max(_moved(before.rows, after.rows), columns_moved(before, after))
            return self._ready_to_sample(new, moved, _FEWEST_SAMPLES)
        interval = interval_of(limit)
        if state.burn_in or sweep < CYCLE * interval or (sweep + 1) % interval:
            return new
        # Where the signal is weak, the objective wanders by more than the tolerance, and the chain takes its time.
        is_steady = np.std(new.objectives[-interval:]) < self._tolerance(new)
        if is_steady and self._is_level(new, interval):
            return replace(new, burn_in=min(sweep + 2, limit.burn_in), is_converged=True)
        return new

    def _advanced(self, state: AdaptiveState, grids: Grids) -> AdaptiveState:
        chain = NbccState(state.chain.sweep + 1, grids, grids)
        return replace(state, chain=chain, objectives=(*state.objectives, self.nbcc.log_joint(grids)))

    def _is_level(self, state: AdaptiveState, window: int) -> bool:
        """Whether the last `window` sweeps have gained next to nothing on those before."""
        if len(state.objectives) < 2 * window:
            return False
        before, latest = np.reshape(state.objectives[-2 * window :], (2, window)).mean(axis=1)
        return bool(latest - before <= self._tolerance(state))

    def _tolerance(self, state: AdaptiveState) -> float:
        return TOLERANCE * max(self.nbcc.explained(state.chain.grids), 0)

    def _ready_to_sample(self, state: AdaptiveState, moved: float, fewest: int) -> AdaptiveState:
        """If no more sweeps are wanted, the last one is the sample."""
        limit = self.nbcc.schedule
        wanted = max(*(sampling_sweeps(moved, data.summary) for data in self.nbcc.views), fewest)
        sweep, most = state.chain.sweep, limit.n_sweeps - limit.burn_in
        return replace(state, burn_in=sweep, n_sweeps=sweep + (min(wanted, most) if state.is_converged else most))


@dataclass(frozen=True)
class BurnIn(AdaptiveNbcc):
    """Only the search, as on a sample."""

    def step(self, state: AdaptiveState, engine: Engine) -> tuple[AdaptiveState, Report]:
        state, report = super().step(state, engine)
        return state, replace(report, fraction=1 if state.n_sweeps else report.fraction)


def capped(limit: Schedule, usual: Schedule) -> Schedule:
    """A cap that leaves room for two cycles of moves changes nothing until it binds. A tighter one hurries them."""
    has_room = limit.burn_in >= 2 * CYCLE * interval_of(usual)
    return replace(limit, interval=interval_of(usual)) if has_room else limit


def columns_moved(before: Grids, after: Grids) -> float:
    return max(_moved(old.columns, new.columns) for old, new in zip(before.each, after.each, strict=True))


def _moved(before: Labelling, after: Labelling) -> float:
    return share_moved(before.labels, after.labels, (len(before.features), len(after.features)))
