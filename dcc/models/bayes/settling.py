"""When a default chain has run long enough."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dcc.engine.session import Engine
from dcc.engine.stages import Report
from dcc.models.bayes.data.summary import DataSummary
from dcc.models.labels import overlaps
from dcc.storage.records import record

# A search is over once its objective moves by less than this share of what the clusters explain.
TOLERANCE = 0.001
# Sampling sweeps if every item moved in each; where none move, samples are all alike. Predictions of missing cells
# go on gaining from them long after the labels have stopped.
_SWEEPS_FOR_LABELS, _SWEEPS_FOR_GAPS = 50, 1000


def sampling_sweeps(moved: float, summary: DataSummary) -> int:
    """Where this share of the memberships moves in a sweep."""
    return int(moved * (_SWEEPS_FOR_LABELS + summary.missing_share * _SWEEPS_FOR_GAPS))


def share_moved(before: np.ndarray, after: np.ndarray, n_clusters: tuple[int, int]) -> float:
    """The share of items that left their cluster, whatever its new number."""
    return 1 - overlaps(before, after, n_clusters).max(axis=1).sum() / len(before)


@record("SettlingState")
class Settling:
    """`objectives` are those of burn-in, which `is_settled` if it ended early. `n_wanted` is for sampling."""

    chain: Any
    objectives: tuple[float, ...] = ()
    is_settled: bool = False
    n_wanted: int = 0


@dataclass(frozen=True)
class UntilSettled:
    """Ends burn-in, after its `fewest` sweeps, once the later half of them is steady.

    Sampling then takes as long, or as many sweeps as are `wanted` for the state that burn-in ends on.
    The `schedule` of the `sampler` is the longest that it may take, and its `explained` is what a state's clusters
    gain on one block. Where the signal is weak, the objective wanders by more than the tolerance to the end.
    """

    sampler: Any
    fewest: int
    wanted: Callable[[Any], int] | None = None

    def init(self, engine: Engine) -> Settling:
        return Settling(self.sampler.init(engine))

    def step(self, state: Settling, engine: Engine) -> tuple[Settling, Report]:
        limit, n_burnt = self.sampler.schedule, len(state.objectives)
        if state.is_settled:
            schedule = limit.shortened(n_burnt, max(n_burnt, state.n_wanted), is_converged=True)
            chain, report = replace(self.sampler, schedule=schedule).step(state.chain, engine)
            return replace(state, chain=chain), report
        chain, report = self.sampler.step(state.chain, engine)
        if n_burnt + 1 >= limit.burn_in:
            return replace(state, chain=chain), report
        objectives = (*state.objectives, report.objective)
        is_steady = np.std(objectives[len(objectives) // 2 :]) < TOLERANCE * self.sampler.explained(chain)
        if not is_steady or len(objectives) < self.fewest:
            return Settling(chain, objectives), report
        return Settling(chain, objectives, True, self.wanted(chain) if self.wanted else 0), report

    def finish(self, state: Settling, engine: Engine) -> Any:
        return self.sampler.finish(state.chain, engine)
