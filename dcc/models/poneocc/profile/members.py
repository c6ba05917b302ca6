"""A profile as a regressor, and the rows that belong to it beside all other co-clusters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dcc.matrix.blocks import tiles
from dcc.models.poneocc.joint.regression import Criteria, Regression, Rows
from dcc.models.poneocc.prepare.statistics import SufficientStatistics
from dcc.models.poneocc.profile import kernels
from dcc.models.poneocc.profile.candidates import Candidate, Query


@dataclass(frozen=True, eq=False)
class Profile:
    candidate: Candidate
    inside: np.ndarray
    pattern: np.ndarray
    query: Query
    least_shift: float = 0.0

    @classmethod
    def of(cls, candidate: Candidate, criteria: Criteria) -> "Profile":
        values, inside = np.zeros_like(criteria.effects.spreads), np.zeros(len(criteria.effects.spreads), bool)
        values[candidate.columns], inside[candidate.columns] = candidate.profile, True
        query = Query.of([candidate], criteria.observed_share, criteria.rules.standardise)
        return cls(candidate, inside, criteria.pattern(values), query)

    def residues(self, scaled: np.ndarray) -> np.ndarray:
        return np.concatenate([[], *(self.query.match(scaled[span])[0][0] for span in tiles(*scaled.shape))])


@dataclass(frozen=True, eq=False)
class ProfileMembers:
    """`values` are the rows at `positions`: as scaled, or without their other co-clusters if they fit better so."""

    profile: Profile
    positions: np.ndarray
    values: np.ndarray
    residues: np.ndarray
    means: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, profile: Profile, rows: Rows, fit: Regression | None = None, term: int = 0) -> "ProfileMembers":
        residues, shared, partial = profile.residues(rows.scaled), np.empty(0, int), rows.scaled[:0]
        if fit is not None and rows.criteria.rules.lets_profiles_add_up:
            shared = np.flatnonzero((fit.slopes[:, term] != 0) & (np.count_nonzero(fit.slopes, axis=1) > 1))
            partial = rows[shared].scaled_without(fit.by_others(term, shared))
            own = profile.residues(partial)
            is_better = own < np.minimum(residues[shared], profile.candidate.limit)
            shared, partial = shared[is_better], partial[is_better]
            residues[shared] = own[is_better]
        positions = np.flatnonzero(residues <= profile.candidate.limit)
        values = rows.scaled[positions]
        values[np.searchsorted(positions, shared)] = partial
        return cls(profile, positions, values, *(figure[0] for figure in profile.query.match(values)))

    def statistics(self, values: np.ndarray) -> SufficientStatistics:
        """Of any `values` for these rows, shifted and scaled as the rows are to fit the profile."""
        statistics, is_member = SufficientStatistics.zeros(1, values.shape[1]), np.ones((1, len(values)), bool)
        kernels.add_members(
            values,
            is_member,
            self.means[None],
            self.weights[None],
            statistics.counts,
            statistics.sums,
            statistics.squares,
        )
        return statistics[0]


def taken_cells(chosen: Sequence[ProfileMembers], positions: np.ndarray, n_columns: int) -> np.ndarray:
    """Which cells of the rows at `positions` the `chosen` profiles hold."""
    is_taken = np.zeros((len(positions), n_columns), bool)
    for one in chosen:
        is_taken[np.isin(positions, one.positions)] |= one.profile.inside
    return is_taken
