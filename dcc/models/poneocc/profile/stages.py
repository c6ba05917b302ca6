"""From a grid to profiles: candidates are proposed, and then refined round by round."""

from dataclasses import dataclass, replace

import numpy as np

from dcc.engine.block_state import Arrays
from dcc.engine.session import Engine
from dcc.engine.stages import Report
from dcc.models.poneocc.grid.search import GridState
from dcc.models.poneocc.prepare.column_effects import ColumnEffects
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.profile import refinement, selection
from dcc.models.poneocc.profile.candidates import Candidate
from dcc.models.poneocc.profile.merging import merge
from dcc.models.poneocc.profile.probes import probe
from dcc.models.poneocc.rules import Rules

Candidates = tuple[Candidate, ...]
ALL_ROUNDS = range(1, refinement.MAX_ROUNDS + 1)


@dataclass(frozen=True)
class Proposal:
    """The paper's third step merges the grid's blocks. Probes then look for what is too small for a grid."""

    valid: ValidMask
    rules: Rules
    found: GridState
    effort: float

    def init(self, engine: Engine) -> None:
        return None

    def step(self, merged: Candidates | None, engine: Engine) -> tuple[Candidates, Report]:
        objective, budget = self.found.grid.objective, self.rules.budget
        if merged is not None:
            return (*merged, *probe(engine, self.valid, self.rules, self.effort)), Report("probe", objective, 1)
        groups = merge(engine, self.valid.form, self.found.partition, self.found.grid, budget)
        merged = tuple(replace(group, limit=max(group.limit, budget)) for group in groups)
        return merged, Report("merge", objective, 0.1 if self.effort else 1)

    def finish(self, candidates: Candidates, engine: Engine) -> Candidates:
        return candidates


@dataclass(frozen=True)
class Refinement:
    """The paper's fourth step. Its state is the candidates, and how many of the `rounds` are done."""

    valid: ValidMask
    effects: ColumnEffects
    rules: Rules
    candidates: Candidates
    objective: float
    rounds: range = ALL_ROUNDS

    def init(self, engine: Engine) -> tuple[Candidates, int]:
        return self.candidates, 0

    def step(self, state: tuple[Candidates, int], engine: Engine) -> tuple[tuple[Candidates, int], Report]:
        candidates, n_done = state
        candidates = refinement.refine(engine, self.valid, self.effects, self.rules, candidates, self.rounds[n_done])
        fraction = 1 if all(one.is_converged for one in candidates) else (n_done + 1) / len(self.rounds)
        return (candidates, n_done + 1), Report("refine", self.objective, fraction, stop="all stages done")

    def finish(self, state: tuple[Candidates, int], engine: Engine) -> Candidates:
        return state[0]

    def lifted(self, candidates: Candidates, positions: np.ndarray | None, engine: Engine) -> Candidates:
        """From a sample to the whole. From one of the columns at `positions`, only those that stand go on."""
        if positions is None:
            return tuple(replace(one, is_converged=False) for one in candidates)
        chosen = selection.choose(engine, self.valid, self.effects, self.rules, candidates)
        columns = positions[self.valid.columns]
        return tuple(Candidate.of(columns[one.columns], one.profile, one.limit) for one, _ in chosen)


def earlier_candidates(start: Arrays, limit: float) -> Candidates:
    names = [name.removesuffix(".profile") for name in start if name.endswith(".profile")]
    return tuple(Candidate.of(start[f"{name}.columns"], start[f"{name}.profile"], limit) for name in names)
