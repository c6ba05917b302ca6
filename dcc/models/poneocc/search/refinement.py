"""Step 4: each candidate takes all rows, then all columns, that fit it, until nothing changes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv, chdtri

from dcc.engine.session import Engine
from dcc.models.poneocc.column_effects import ColumnEffects
from dcc.models.poneocc.scaling import ValidMask
from dcc.models.poneocc.search.candidates import (
    RESIDUE_BINS,
    Candidate,
    MemberStatistics,
    Query,
    least_observed,
    member_statistics,
)
from dcc.models.poneocc.search.significance import chances
from dcc.models.poneocc.similarity import distinct
from dcc.models.poneocc.statistics import SufficientStatistics

MAX_ROUNDS = 24
# Columns are then left alone, so that the rows can come to rest.
_COLUMN_ROUNDS = 16
# In a large matrix, a seed that holds only chance rows drifts for ever, at a pass a round. Those go in these rounds.
_WEEDING_ROUNDS = (5, 8, 12)
_LARGE_CELLS = 2**25
_SMALLEST_CORE = 8
_OUTLIER_RATIO = 8
_UNEXPLAINED = 0.5
_CHANCE_MEMBERS = 0.05
# Over few columns, a false positive that gets in bends the profile its own way, and stays.
_CHANCE_IF_NARROW = 0.01


@dataclass(frozen=True)
class Rules:
    """Who belongs to a co-cluster. With `is_adaptive`, `budget` is only the loosest limit allowed."""

    budget: float
    is_adaptive: bool
    min_rows: int
    min_columns: int
    standardise: bool
    significance: float | None
    finds_levels: bool


def refine(
    engine: Engine,
    valid: ValidMask,
    effects: ColumnEffects,
    rules: Rules,
    candidates: tuple[Candidate, ...],
    round_number: int,
) -> tuple[Candidate, ...]:
    """One round, which is one pass, for the candidates that still change."""
    moving = [candidate for candidate in candidates if not candidate.is_converged]
    if not moving:
        return candidates
    query = Query.of(moving, valid.observed_share, rules.standardise)
    members: MemberStatistics = engine.sweep(member_statistics, query, view=valid.view).statistics
    shared = shared_cells(moving, members.shared_rows, valid.shape[1])
    cells = np.diag(shared)
    # Refining two candidates that have all but met would be wasted work.
    has_met = shared > 0.8 * (cells[:, None] + cells - shared)
    kept = distinct(has_met, np.argsort(-cells, kind="stable"))
    if rules.significance and round_number in _WEEDING_ROUNDS and valid.shape[0] * valid.shape[1] > _LARGE_CELLS:
        null = chances(engine, valid, effects, moving, kept, rules.standardise)
        kept = [number for number in kept if null[number].log_p_value(members.histogram[number]) < 0]
    updated = (
        _updated(
            moving[number], members.statistics[number], members.histogram[number], valid, effects, rules, round_number
        )
        for number in kept
    )
    converged = (candidate for candidate in candidates if candidate.is_converged)
    return (*converged, *(candidate for candidate in updated if candidate is not None))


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
    residues = statistics.deviations() / np.maximum(statistics.counts, 1)
    residues[statistics.counts < least_observed(np.array(n_rows), valid.observed_share)] = np.inf
    if round_number < _COLUMN_ROUNDS:
        typical = np.median(residues[columns])
        background = valid.residue
        if rules.standardise:
            # Beside a strong profile, unrelated columns vary little too.
            others = np.delete(residues, columns)
            background = min(np.median(others), 1.0) if len(others) else 1.0
        limit = max(_limit(typical, _chance_variance(n_rows, valid.shape[1]), background, rules), typical)
        columns = np.flatnonzero(np.isfinite(residues) & (residues <= limit))
        if rules.standardise and rules.is_adaptive:
            columns = columns[_has_evidence(statistics, residues, effects)[columns]]
    if len(columns) < rules.min_columns:
        return None
    typical = RESIDUE_BINS[min(int(np.searchsorted(np.cumsum(histogram), n_rows / 2)), len(RESIDUE_BINS) - 1)]
    if rules.standardise:
        false_positives = _CHANCE_IF_NARROW if len(columns) < _SMALLEST_CORE else _CHANCE_MEMBERS
        width = _effective_width(statistics.profile()[columns])
        chance = betaincinv(max(width - 2, 1) / 2, 0.5, false_positives / valid.shape[0])
        limit = _limit(typical, chance, 1.0, rules)
    else:
        limit = _limit(typical, _chance_variance(len(columns), valid.shape[0]), valid.residue, rules)
    if round_number < _COLUMN_ROUNDS:
        # A seed that is still too loose keeps its better rows, and tightens round by round.
        limit = max(limit, residues[columns].mean())
    new = Candidate.of(columns, statistics.profile()[columns], limit)
    is_same = np.array_equal(columns, candidate.columns) and np.allclose(new.profile, candidate.profile, 0, 1e-6)
    return replace(new, is_converged=bool(is_same and limit == candidate.limit <= rules.budget))


def _has_evidence(statistics: SufficientStatistics, residues: np.ndarray, effects: ColumnEffects) -> np.ndarray:
    """Per column: whether the members lie nearer to the profile than to their usual values.

    Beside a few extreme columns, any flat or quiet one would otherwise be within the budget.
    """
    profile, variances = statistics.profile(), effects.spreads**2
    departures = (profile - np.median(profile)) ** 2
    usual = variances * np.median((residues + departures) / variances)
    return residues <= _UNEXPLAINED * (departures + usual)


def _effective_width(profile: np.ndarray) -> float:
    """The number of columns, or fewer if a few of them carry the profile: if its kurtosis is above a Gaussian's."""
    squares = (profile - profile.mean()) ** 2 + 1e-12
    return min(len(profile), 3 * squares.sum() ** 2 / np.sum(squares**2))


def _chance_variance(length: int, n_items: int) -> float:
    """A variance, relative to the true one, that none of `n_items` samples of this length should fall to."""
    return chdtri(length - 1, 1 - _CHANCE_MEMBERS / n_items) / length


def _limit(typical: float, chance: float, background: float, rules: Rules) -> float:
    """The largest residue allowed to a row or column. `chance` is relative to the `background` residue.

    In a small co-cluster, unrelated rows meet the budget by chance. Then only those are kept that chance cannot
    explain, or that are nearer to a `typical` member than to the background.
    """
    if not rules.is_adaptive:
        return rules.budget
    like_a_member = min(_OUTLIER_RATIO * typical, np.sqrt(typical * background))
    return min(rules.budget, max(chance * background, like_a_member, RESIDUE_BINS[0]))


def shared_cells(candidates: list[Candidate], shared_rows: np.ndarray, n_columns: int) -> np.ndarray:
    indicators = np.zeros((len(candidates), n_columns), np.float32)
    for row, candidate in zip(indicators, candidates, strict=True):
        row[candidate.columns] = 1
    return shared_rows * (indicators @ indicators.T)
