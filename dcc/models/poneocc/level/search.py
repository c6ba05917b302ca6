"""The search for levels: seeds, and then a few rounds that refine them."""

from dataclasses import dataclass

from dcc.engine.session import Engine
from dcc.engine.stages import Report
from dcc.models.poneocc.joint.regression import Criteria
from dcc.models.poneocc.level.candidates import Candidates
from dcc.models.poneocc.level.refinement import refine
from dcc.models.poneocc.level.seeds import find_seeds
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.sizes import N_ROUNDS

State = tuple[Candidates | None, int]


@dataclass(frozen=True)
class LevelSearch:
    """The history shows the grid's `objective`, or where there is none the best level's merit."""

    valid: ValidMask
    criteria: Criteria
    effort: float
    objective: float | None = None

    def init(self, engine: Engine) -> State:
        return None, 0

    def step(self, state: State, engine: Engine) -> tuple[State, Report]:
        levels, n_done = state
        if levels is None:
            levels = find_seeds(engine, self.valid, self.criteria, self.effort)
        else:
            levels = refine(engine, self.valid, self.criteria, levels)
        objective = float(levels.merits.max(initial=0)) if self.objective is None else self.objective
        fraction = (n_done + 1) / (N_ROUNDS + 1) if len(levels) else 1
        return (levels, n_done + 1), Report("level" if n_done else "seed", objective, fraction, stop="all stages done")

    def finish(self, state: State, engine: Engine) -> Candidates:
        assert state[0] is not None
        return state[0]

    def whole(self, engine: Engine) -> Candidates:
        """All steps, within another stage."""
        state, report = self.step(self.init(engine), engine)
        while report.fraction < 1:
            state, report = self.step(state, engine)
        return self.finish(state, engine)
