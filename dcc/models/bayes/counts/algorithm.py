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
from dcc.engine.tasks import Form, Outcome, Work
from dcc.matrix.blocks import Block
from dcc.models.bayes.mixing import Mixed, mix
from dcc.results.batch_effects import BatchEffects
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
    """`form` gives blocks of positive counts. The fit ends once a sweep gains less than `tolerance`."""

    form: Form
    start: Callable[[Engine], CountState]
    prior: CountPrior
    n_sweeps: int
    tolerance: float
    reports_each: bool
    effects: BatchEffects | None = None

    def init(self, engine: Engine) -> CountState:
        return self.start(engine)

    def step(self, state: CountState, engine: Engine) -> tuple[CountState, Report]:
        profiles, transitions = shares_of(state, self.prior)
        rates = profiles @ transitions.transpose(0, 2, 1)
        shared = np.ascontiguousarray(rates.transpose(1, 0, 2), np.float32), self.prior.rows, self.effects
        swept = engine.sweep(_update_rows, shared, form=self.form, block_state=state.rows)
        counts, objectives, exposures = swept.statistics
        if exposures:
            counts = counts * (exposures[1] / exposures[0])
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
    (rates, prior, effects), block = work.shared, work.block
    if work.block_state:
        memberships, n_rounds = work.block_state["memberships"], _LATER_ROUNDS
    else:
        memberships, n_rounds = np.full((block.shape[0], *rates.shape[1:]), 1 / rates.shape[2]), _FIRST_ROUNDS
    mixed = mix(block.indptr, block.indices, block.values, rates, prior, memberships, n_rounds, is_tallied=True)
    if effects is None:
        statistics = mixed.table_counts, mixed.log_posteriors, None
        return Outcome(statistics, block_state={"memberships": mixed.memberships})
    return _without_effects(mixed, memberships, rates, block, effects.within(block))


def _without_effects(
    mixed: Mixed, before: np.ndarray, rates: np.ndarray, block: Block, effects: BatchEffects
) -> Outcome:
    """A batch's factors change how many counts each cluster yields, and memberships are the shares before that.

    The last statistics are each cluster's exposure in each column, with the factors and without.
    """
    totals, (left, right) = block.sums(block.values, "rows"), effects.factored(effects.table)
    yields = (left @ (right @ rates.reshape(len(rates), -1))).reshape(before.shape)
    objectives = mixed.log_posteriors - totals @ np.log((before * yields).sum(axis=2))
    amounts = mixed.memberships / yields
    memberships = (amounts / amounts.sum(axis=2, keepdims=True)).astype(np.float32)
    amounts = (amounts * totals[:, None, None]).reshape(len(totals), -1)
    exposures = (right.T @ (left.T @ amounts)).reshape(rates.shape), amounts.sum(axis=0).reshape(rates.shape[1:])
    return Outcome((mixed.table_counts, objectives, exposures), block_state={"memberships": memberships})
