"""PONEOCC's four steps, which find profiles, and then the search for levels."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dcc._utils.errors import InputError
from dcc.engine.loop import Report
from dcc.engine.session import Engine
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import DenseSource
from dcc.models.poneocc.column_effects import ColumnEffects, find_column_effects
from dcc.models.poneocc.found import ranked
from dcc.models.poneocc.grid import moves
from dcc.models.poneocc.grid.merging import merge
from dcc.models.poneocc.grid.scoring import Grid, GridLabels, score_grid
from dcc.models.poneocc.grid.start import divisive_start
from dcc.models.poneocc.level import refinement as level_refinement
from dcc.models.poneocc.level.candidates import Candidates
from dcc.models.poneocc.level.seeds import find_seeds
from dcc.models.poneocc.level.selection import select as select_levels
from dcc.models.poneocc.result import PoneoccResult
from dcc.models.poneocc.rules import Rules
from dcc.models.poneocc.scaling import ValidMask
from dcc.models.poneocc.search import refinement, warm_start
from dcc.models.poneocc.search.candidates import Candidate
from dcc.models.poneocc.search.probes import probe
from dcc.models.poneocc.search.selection import select as select_profiles
from dcc.storage.records import record, stored

_DEFAULT_CORRELATION = 0.8
_DEFAULT_MAX_ITER = 20
# The grid has converged when an iteration closes less than this share of the gap between F and 1.
_TOLERANCE = 0.01
# Column moves need sums per block and column; default grids keep to this many.
_COLUMN_SUMS = 2**20
_GRID_SHARE_OF_WORK = 0.6
_LEVEL_SHARE_OF_WORK = 0.1


@record("PoneoccState")
class PoneoccState:
    """`stage` is the next thing to do, and `iteration` counts within it."""

    valid: ValidMask = stored(name="scope")
    stage: str = "start"
    iteration: int = 0
    partition: GridLabels | None = None
    grid: Grid | None = None
    candidates: tuple[Candidate, ...] = ()
    effects: ColumnEffects | None = None
    levels: Candidates | None = None


@dataclass(frozen=True)
class Poneocc:
    valid: ValidMask
    n_row_clusters: int | None
    n_column_clusters: int | None
    top_fraction: float
    measure: str
    max_residue: float | None
    min_correlation: float | None
    significance: float | None
    effort: float
    min_rows: int | None
    min_columns: int | None
    max_iter: int | None

    def init(self, engine: Engine) -> PoneoccState:
        valid = self.valid
        for name, axis, largest in [
            ("n_row_clusters", 0, valid.shape[0] // 2),
            ("n_column_clusters", 1, valid.shape[1] // 2),
            ("min_rows", 0, valid.shape[0]),
            ("min_columns", 1, valid.shape[1]),
        ]:
            if (getattr(self, name) or 0) > largest:
                raise InputError(
                    f"{name}={getattr(self, name)} is too many for {valid.shape[axis]} usable "
                    f"{('rows', 'columns')[axis]}. Use at most {largest}."
                )
        return PoneoccState(valid, "seed" if self.measure == "level" else "start")

    def step(self, state: PoneoccState, engine: Engine) -> tuple[PoneoccState, Report]:
        advance = {
            "start": self._start,
            "grid": self._improve,
            "merge": self._merge,
            "probe": self._probe,
            "refine": self._refine,
            "seed": self._seed_levels,
            "level": self._refine_levels,
        }
        # A checkpoint leaves the sample out.
        state = replace(state, valid=self.valid)
        if state.stage in ("start", "grid", "merge") and self.valid.sample and self.max_iter is None:
            new = self._on_sample(advance[state.stage], state, engine)
        else:
            new = advance[state.stage](state, engine)
        return new, Report(state.stage, _objective(new), _fraction_done(new), stop="all stages done")

    def _on_sample(self, advance: Callable[..., PoneoccState], state: PoneoccState, engine: Engine) -> PoneoccState:
        """The grid only proposes profiles, which are then refined on all rows."""
        assert self.valid.sample
        rows = self.valid.sample.rows
        with engine.in_memory(Matrix.unnamed(DenseSource(rows))) as local:
            return replace(advance(replace(state, valid=self.valid.of_sample(len(rows))), local), valid=self.valid)

    def finish(self, state: PoneoccState, engine: Engine) -> PoneoccResult:
        valid, rules = self.valid, self.rules
        effects = _effects(replace(state, valid=valid), engine)
        found = select_profiles(engine, valid, effects, rules, state.candidates)
        if state.levels is not None:
            found = ranked(found, select_levels(engine, valid, effects, rules, state.levels))
        settings: dict[str, float] = {}
        if state.grid is not None:
            settings["n_row_clusters"], settings["n_column_clusters"] = state.grid.scores.shape
            settings |= (
                {"min_correlation": self._least_correlation} if rules.standardise else {"max_residue": rules.budget}
            )
        settings |= {"min_rows": rules.min_rows, "min_columns": rules.min_columns}
        return PoneoccResult.of(engine, valid, effects, found, settings)

    def _start(self, state: PoneoccState, engine: Engine) -> PoneoccState:
        rows, columns = divisive_start(
            engine, state.valid, grid_shape(self.valid.shape, self.n_row_clusters, self.n_column_clusters)
        )
        partition = GridLabels(rows, np.ones(len(rows), np.int8), columns)
        outline = partition.outline(self.top_fraction, self.rules.standardise)
        return replace(
            state, stage="grid", partition=partition, grid=score_grid(engine, state.valid.view, partition, outline)
        )

    def _improve(self, state: PoneoccState, engine: Engine) -> PoneoccState:
        assert state.partition is not None
        assert state.grid is not None
        iteration = state.iteration + 1
        partition, grid = moves.improve(engine, state.valid, state.partition, state.grid, iteration)
        is_stalled = grid.objective - state.grid.objective <= _TOLERANCE * (1 - grid.objective)
        is_done = (is_stalled and iteration >= moves.SHRINKING_ITERATIONS) or iteration >= (
            self.max_iter or _DEFAULT_MAX_ITER
        )
        return replace(state, stage="merge" if is_done else "grid", iteration=iteration, partition=partition, grid=grid)

    def _merge(self, state: PoneoccState, engine: Engine) -> PoneoccState:
        assert state.partition is not None
        assert state.grid is not None
        budget = self.rules.budget
        groups = merge(engine, state.valid.view, state.partition, state.grid, budget)
        candidates = tuple(replace(group, limit=max(group.limit, budget)) for group in groups)
        return replace(
            state, stage="probe" if self.effort else "refine", iteration=0, partition=None, candidates=candidates
        )

    def _probe(self, state: PoneoccState, engine: Engine) -> PoneoccState:
        seeds = probe(engine, state.valid, self.rules, self.effort)
        return replace(state, stage="refine", candidates=(*state.candidates, *seeds))

    def _refine(self, state: PoneoccState, engine: Engine) -> PoneoccState:
        rules, candidates, iteration = self.rules, state.candidates, state.iteration + 1
        effects = _effects(state, engine)
        last = warm_start.LAST_ROUND if warm_start.is_worthwhile(state.valid) else refinement.MAX_ROUNDS
        if iteration == 1 and warm_start.is_worthwhile(state.valid):
            candidates, iteration = (
                warm_start.refine_on_sample(engine, state.valid, effects, rules, candidates),
                warm_start.FIRST_ROUND,
            )
        candidates = refinement.refine(engine, state.valid, effects, rules, candidates, iteration)
        is_done = all(candidate.is_converged for candidate in candidates) or iteration >= last
        following = "seed" if rules.finds_levels else "done"
        stage = following if is_done else "refine"
        return replace(state, stage=stage, iteration=iteration, candidates=candidates, effects=effects)

    def _seed_levels(self, state: PoneoccState, engine: Engine) -> PoneoccState:
        effects = _effects(state, engine)
        levels = find_seeds(engine, state.valid, effects, self.rules.min_columns, self.effort)
        return replace(state, stage="level" if len(levels) else "done", iteration=0, effects=effects, levels=levels)

    def _refine_levels(self, state: PoneoccState, engine: Engine) -> PoneoccState:
        assert state.levels is not None
        iteration, min_columns = state.iteration + 1, self.rules.min_columns
        levels = level_refinement.refine(engine, state.valid, _effects(state, engine), state.levels, min_columns)
        is_done = iteration >= level_refinement.N_ROUNDS or not len(levels)
        return replace(state, stage="done" if is_done else "level", iteration=iteration, levels=levels)

    @property
    def _least_correlation(self) -> float:
        return _DEFAULT_CORRELATION if self.min_correlation is None else self.min_correlation

    @property
    def rules(self) -> Rules:
        valid, standardise = self.valid, self.measure != "residue"
        budget = 1 - self._least_correlation**2 if standardise else self.max_residue or valid.residue / 4
        return Rules(
            max(float(budget), 1e-9),
            self.max_residue is None and self.min_correlation is None,
            self.min_rows or min(3, valid.shape[0]),
            self.min_columns or min(4 if standardise else 3, valid.shape[1]),
            standardise,
            self.significance,
            self.measure in ("auto", "level"),
        )


def grid_shape(shape: tuple[int, int], n_row_clusters: int | None, n_column_clusters: int | None) -> tuple[int, int]:
    affordable = max(int((_COLUMN_SUMS / shape[1]) ** 0.5), 4)
    rows = min(np.ceil(shape[0] ** 0.5 / 2), 20, 2 * affordable)
    columns = min(np.ceil(shape[1] ** 0.5 / 2), 8, affordable)
    return n_row_clusters or int(rows), n_column_clusters or int(columns)


def _effects(state: PoneoccState, engine: Engine) -> ColumnEffects:
    """They are found when first needed."""
    return state.effects or find_column_effects(engine, state.valid)


def _objective(state: PoneoccState) -> float:
    """The grid's, or where there is none the best level's merit."""
    if state.grid is not None:
        return state.grid.objective
    assert state.levels is not None
    return float(state.levels.merits.max(initial=0))


def _fraction_done(state: PoneoccState) -> float:
    """The number of iterations is not known ahead, so each stage approaches its end without reaching it."""
    before_levels = 0 if state.grid is None else 1 - _LEVEL_SHARE_OF_WORK
    if state.stage == "grid":
        return _GRID_SHARE_OF_WORK * (state.iteration + 1) / max(state.iteration + 3, 12)
    if state.stage == "refine":
        share = (state.iteration + 1) / (refinement.MAX_ROUNDS + 2)
        return _GRID_SHARE_OF_WORK + (before_levels - _GRID_SHARE_OF_WORK) * share
    if state.stage == "level":
        return before_levels + (1 - before_levels) * (state.iteration + 1) / (level_refinement.N_ROUNDS + 2)
    return {"merge": _GRID_SHARE_OF_WORK, "probe": _GRID_SHARE_OF_WORK, "seed": before_levels, "done": 1.0}[state.stage]
