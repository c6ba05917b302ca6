"""EM for counts: workers update the rows; the coordinator, columns and blocks.

A row's counts fall on the columns in the shares `memberships @ transitions @ profiles`. Several fits run side by
side, so that they share each pass. The objective is the log posterior, which no step lowers.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dcc.engine.block_state import BlockState
from dcc.engine.session import Engine
from dcc.engine.stages import Report
from dcc.engine.tasks import Outcome, View, Work
from dcc.models.bayes.mixing import mix
from dcc.storage.records import record

# Rounds of a row's own update, in the first sweep and in each later one.
_FIRST_ROUNDS, _LATER_ROUNDS = 10, 1


@record("CountPrior")
class CountPrior:
    """The counts that are added to each cluster of a row, each cluster of a column, and each block."""

    rows: float
    columns: float
    blocks: float


@record("CountState")
class CountState:
    """Expected counts: `columns` is (fits, columns, column clusters), and `blocks` (fits, row and column clusters)."""

    columns: np.ndarray
    blocks: np.ndarray
    rows: BlockState | None = None
    sweep: int = 0
    objectives: np.ndarray | None = None


@dataclass(frozen=True)
class CountEm:
    """`view` gives blocks of positive counts. The fit ends once a sweep gains less than `tolerance`."""

    view: View
    start: Callable[[Engine], CountState]
    prior: CountPrior
    n_sweeps: int
    tolerance: float
    reports_each: bool

    def init(self, engine: Engine) -> CountState:
        return self.start(engine)

    def step(self, state: CountState, engine: Engine) -> tuple[CountState, Report]:
        profiles, transitions = shares_of(state, self.prior)
        rates = profiles @ transitions.transpose(0, 2, 1)
        shared = np.ascontiguousarray(rates.transpose(1, 0, 2), np.float32), self.prior.rows
        swept = engine.sweep(_update_rows, shared, view=self.view, block_state=state.rows)
        counts, objectives = swept.statistics
        objectives += self.prior.columns * np.log(profiles).sum(axis=(1, 2))
        objectives += self.prior.blocks * np.log(transitions).sum(axis=(1, 2))
        ratios = counts.transpose(1, 0, 2) / rates
        columns, blocks = profiles * (ratios @ transitions), transitions * (ratios.transpose(0, 2, 1) @ profiles)
        is_level = state.objectives is not None and (objectives - state.objectives).mean() < self.tolerance
        state = CountState(columns, blocks, swept.block_state, state.sweep + 1, objectives)
        details = {f"fit {fit}": own for fit, own in enumerate(objectives)} if self.reports_each else {}
        return state, Report.optimising(objectives.sum(), state.sweep / self.n_sweeps, is_level, **details)

    def finish(self, state: CountState, engine: Engine) -> CountState:
        return state


def shares_of(state: CountState, prior: CountPrior) -> tuple[np.ndarray, np.ndarray]:
    """Each column cluster's shares of the columns, and each row cluster's shares of the column clusters."""
    profiles, transitions = state.columns + prior.columns, state.blocks + prior.blocks
    return profiles / profiles.sum(axis=1, keepdims=True), transitions / transitions.sum(axis=2, keepdims=True)


def _update_rows(work: Work) -> Outcome:
    (rates, prior), block = work.shared, work.block
    if work.block_state:
        memberships, n_rounds = work.block_state["memberships"], _LATER_ROUNDS
    else:
        memberships, n_rounds = np.full((block.shape[0], *rates.shape[1:]), 1 / rates.shape[2]), _FIRST_ROUNDS
    mixed = mix(block.indptr, block.indices, block.values, rates, prior, memberships, n_rounds, is_tallied=True)
    statistics = mixed.table_counts, mixed.log_posteriors
    return Outcome(statistics, block_state={"memberships": mixed.memberships})
