"""Step 4: each candidate takes all rows, then all columns, that fit it, until nothing changes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dcc.engine.session import Engine
from dcc.models.poneocc.joint.greedy import forward
from dcc.models.poneocc.prepare.column_effects import ColumnEffects
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.sizes import at_once
from dcc.models.poneocc.prepare.statistics import SufficientStatistics
from dcc.models.poneocc.profile.candidates import (
    Candidate,
    MemberStatistics,
    Query,
    member_statistics,
)
from dcc.models.poneocc.profile.membership import member_columns, row_limit
from dcc.models.poneocc.rules import Rules

MAX_ROUNDS = 24
# Columns are then left alone, so that the rows can come to rest.
_COLUMN_ROUNDS = 16


def refine(
    engine: Engine,
    valid: ValidMask,
    effects: ColumnEffects,
    rules: Rules,
    candidates: tuple[Candidate, ...],
    round_number: int,
) -> tuple[Candidate, ...]:
    """One round, which is nearly always one pass, for the candidates that still change."""
    moving = [candidate for candidate in candidates if not candidate.is_converged]
    if not moving:
        return candidates
    n_summed = at_once(valid.shape, 3)

    def summed(numbers: Sequence[int]) -> MemberStatistics:
        query = Query.of([moving[number] for number in numbers], valid.observed_share, rules.standardise)
        return engine.sweep(member_statistics, (query, n_summed), form=valid.form).statistics

    def updated(number: int, members: MemberStatistics, place: int) -> Candidate | None:
        own = members.statistics[place], members.histogram[place]
        return _updated(moving[number], *own, valid, effects, rules, round_number)

    members = summed(range(len(moving)))
    shared = _shared_cells(moving, members.shared_rows, valid.shape[1])
    cells = np.diag(shared)
    # Refining two candidates that have all but met would be wasted work.
    has_met = shared > 0.8 * (cells[:, None] + cells - shared)
    kept = forward(np.argsort(-cells, kind="stable"), lambda number, taken: not has_met[number, list(taken)].any())
    new = {number: updated(number, members, number) for number in kept if number < n_summed}
    later = [number for number in kept if number >= n_summed]
    for start in range(0, len(later), n_summed):
        members = summed(numbers := later[start : start + n_summed])
        new |= {number: updated(number, members, place) for place, number in enumerate(numbers)}
    converged = (candidate for candidate in candidates if candidate.is_converged)
    return (*converged, *filter(None, map(new.get, kept)))


def _updated(
    candidate: Candidate,
    statistics: SufficientStatistics,
    histogram: np.ndarray,
    valid: ValidMask,
    effects: ColumnEffects,
    rules: Rules,
    round_number: int,
) -> Candidate | None:
    n_rows, columns = int(histogram.sum()), candidate.columns
    if n_rows < 2:
        return None
    columns_may_move = round_number < _COLUMN_ROUNDS
    if columns_may_move:
        columns = member_columns(statistics, n_rows, columns, valid, effects, rules)
    if len(columns) < rules.min_columns:
        return None
    limit = row_limit(histogram, len(columns), valid, rules)
    if columns_may_move:
        # A seed that is still too loose keeps its better rows, and tightens round by round.
        limit = max(limit, statistics.residues()[columns].mean())
    new = Candidate.of(columns, statistics.profile()[columns], limit)
    is_same = np.array_equal(columns, candidate.columns) and np.allclose(new.profile, candidate.profile, 0, 1e-6)
    return replace(new, is_converged=bool(is_same and limit == candidate.limit <= rules.budget))


def _shared_cells(candidates: list[Candidate], shared_rows: np.ndarray, n_columns: int) -> np.ndarray:
    indicators = np.zeros((len(candidates), n_columns), np.float32)
    for row, candidate in zip(indicators, candidates, strict=True):
        row[candidate.columns] = 1
    return shared_rows * (indicators @ indicators.T)
