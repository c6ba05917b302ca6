"""From a grid to profiles: candidates are proposed, and then refined round by round."""

from dataclasses import dataclass, replace

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.engine.stages import Report
from dcc.models.poneocc.grid.search import GridState
from dcc.models.poneocc.prepare.column_effects import ColumnEffects
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.profile import refinement
from dcc.models.poneocc.profile.candidates import Candidate
from dcc.models.poneocc.profile.merging import merge
from dcc.models.poneocc.profile.probes import probe
from dcc.models.poneocc.rules import Rules

Candidates = tuple[Candidate, ...]
ALL_ROUNDS = range(1, refinement.MAX_ROUNDS + 1)
# After a sample of the columns, only the later half is needed.
LATE_ROUNDS = ALL_ROUNDS[len(ALL_ROUNDS) // 2 :]


@dataclass(frozen=True)
class Proposal:
    """The paper's third step merges the blocks of the grid, if one was `found`. Probes need no grid."""

    valid: ValidMask
    rules: Rules
    found: GridState | None
    effort: float

    def init(self, engine: Engine) -> None:
        return None

    def step(self, merged: Candidates | None, engine: Engine) -> tuple[Candidates, Report]:
        objective, budget = self.found.grid.objective if self.found else None, self.rules.budget
        if self.found is None or merged is not None:
            candidates = (*(merged or ()), *probe(engine, self.valid, self.rules, self.effort))
            return candidates, Report("probe", _objective(objective, candidates), 1)
        groups = merge(engine, self.valid.form, self.found.partition, self.found.grid, budget)
        merged = tuple(replace(group, limit=max(group.limit, budget)) for group in groups)
        return merged, Report("merge", objective, 1 if self.rules.is_grid_alone else 0.1)

    def finish(self, candidates: Candidates, engine: Engine) -> Candidates:
        return candidates


@dataclass(frozen=True)
class Refinement:
    """The paper's fourth step. Its state is the candidates, and how many of the `rounds` are done."""

    valid: ValidMask
    effects: ColumnEffects
    rules: Rules
    candidates: Candidates
    objective: float | None
    rounds: range = ALL_ROUNDS

    def init(self, engine: Engine) -> tuple[Candidates, int]:
        return self.candidates, 0

    def step(self, state: tuple[Candidates, int], engine: Engine) -> tuple[tuple[Candidates, int], Report]:
        candidates, n_done = state
        candidates = refinement.refine(engine, self.valid, self.effects, self.rules, candidates, self.rounds[n_done])
        fraction = 1 if all(one.is_converged for one in candidates) else (n_done + 1) / len(self.rounds)
        return (candidates, n_done + 1), Report(
            "refine", _objective(self.objective, candidates), fraction, stop="all stages done"
        )

    def finish(self, state: tuple[Candidates, int], engine: Engine) -> Candidates:
        return state[0]


def _objective(of_grid: float | None, candidates: Candidates) -> float:
    """Without a grid, the history shows how closely the best candidate's rows must fit it."""
    return 1 - min((one.limit for one in candidates), default=1) if of_grid is None else of_grid


def earlier_candidates(start: Arrays, limit: float) -> Candidates:
    names = [name.removesuffix(".profile") for name in start if name.endswith(".profile")]
    return tuple(Candidate.of(start[f"{name}.columns"], start[f"{name}.profile"], limit) for name in names)
