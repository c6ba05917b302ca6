"""A wide matrix is searched for profiles on a sample of its columns. What is found then takes its pick of all."""

from dataclasses import dataclass, replace

import numpy as np

from dcc._utils.errors import InputError
from dcc.engine.loop import Algorithm, Report
from dcc.engine.session import Engine
from dcc.engine.tasks import Outcome, Work
from dcc.matrix.blocks import stacked
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import source_of
from dcc.models.poneocc.algorithm import Poneocc, PoneoccState
from dcc.models.poneocc.column_effects import find_column_effects
from dcc.models.poneocc.result import PoneoccResult
from dcc.models.poneocc.scaling import find_valid
from dcc.models.poneocc.search import refinement, selection, warm_start
from dcc.models.poneocc.search.candidates import Candidate
from dcc.models.start.row_sample import LARGEST_SHARE, is_sampled, is_wide

_SAMPLE_CELLS = 2**23
_FEWEST_COLUMNS = 512


def column_share(shape: tuple[int, int]) -> float:
    """The share of the columns to search, or 0 if a sample would not pay."""
    share = max(_SAMPLE_CELLS / shape[0], _FEWEST_COLUMNS) / shape[1]
    return share if is_wide(shape) and share <= LARGEST_SHARE else 0.0


def on_column_sample(engine: Engine, whole: Poneocc) -> Algorithm:
    """`whole` itself, unless it is wide. Taking the sample costs a pass."""
    if not (share := column_share(whole.valid.shape)):
        return whole
    positions = np.flatnonzero(is_sampled(np.arange(whole.valid.shape[1]), share))
    blocks = engine.sweep(_take_columns, whole.valid.columns[positions]).statistics
    sample = Matrix.unnamed(source_of(stacked(0, blocks)))
    try:
        with engine.in_memory(sample) as local:
            valid = find_valid(local)
    except InputError:
        # The rows vary only in columns that the sample lacks.
        return whole
    min_columns = whole.min_columns and max(int(whole.min_columns * share), min(whole.min_columns, 4))
    return _ColumnSampled(whole, replace(whole, valid=valid, min_columns=min_columns), sample, positions)


def _take_columns(work: Work) -> Outcome:
    return Outcome([work.block.take(work.shared, "columns")])


@dataclass(frozen=True)
class _ColumnSampled:
    """`narrow` searches the `sample`, which has the valid columns at `positions`."""

    whole: Poneocc
    narrow: Poneocc
    sample: Matrix
    positions: np.ndarray

    def init(self, engine: Engine) -> PoneoccState:
        return self.whole.init(engine)

    def step(self, state: PoneoccState, engine: Engine) -> tuple[PoneoccState, Report]:
        if state.stage not in ("start", "grid", "merge", "probe"):
            return self.whole.step(state, engine)
        with engine.in_memory(self.sample) as local:
            state, report = self.narrow.step(state, local)
            if state.stage == "refine":
                state = replace(
                    state, candidates=self._lifted(state.candidates, local), iteration=warm_start.FIRST_ROUND
                )
        return state, report

    def finish(self, state: PoneoccState, engine: Engine) -> PoneoccResult:
        return self.whole.finish(state, engine)

    def _lifted(self, candidates: tuple[Candidate, ...], local: Engine) -> tuple[Candidate, ...]:
        """Those that stand once refined on the sample. Only these few need statistics of every column."""
        valid, rules = self.narrow.valid, self.narrow.rules
        effects = find_column_effects(local, valid)
        for number in range(1, refinement.MAX_ROUNDS + 1):
            candidates = refinement.refine(local, valid, effects, rules, candidates, number)
        chosen = selection.choose(local, valid, effects, rules, candidates)
        return tuple(
            Candidate.of(self.positions[valid.columns[one.columns]], one.profile, one.limit) for one, _ in chosen
        )
