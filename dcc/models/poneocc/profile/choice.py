"""From candidate profiles to the few that the rows need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dcc.models.poneocc.joint.greedy import backward, forward
from dcc.models.poneocc.joint.regression import Regression, Rows, without_cells
from dcc.models.poneocc.joint.steps import best_steps
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.prepare.sizes import N_ROUNDS
from dcc.models.poneocc.profile.candidates import Candidate, histogram_of
from dcc.models.poneocc.profile.members import Profile, ProfileMembers, taken_cells
from dcc.models.poneocc.profile.membership import member_columns, row_limit
from dcc.models.poneocc.profile.significance import Chance, Shuffles

# A co-cluster must have this share to itself: of its cells, or of its pattern.
OWN_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Tested:
    members: ProfileMembers
    chance: Chance

    @property
    def width(self) -> int:
        return len(self.members.profile.candidate.columns)

    @property
    def log_p_value(self) -> float:
        return self.chance.log_p_value(histogram_of(self.members.residues))


@dataclass(frozen=True)
class ProfileChoice:
    rows: Rows
    valid: ValidMask
    shuffles: Shuffles

    def choose(
        self, candidates: Sequence[Candidate], histograms: np.ndarray, sparse_patterns: np.ndarray
    ) -> list[Tested]:
        """`histograms` are of the candidates' residues in the whole matrix."""
        chosen = backward(forward(self._pool(candidates, histograms, sparse_patterns), self._adds), self._adds)
        if not self.rows.criteria.rules.lets_profiles_add_up:
            return chosen
        return backward(self._tested(self._settled([one.members.profile for one in chosen])), self._adds)

    def _pool(
        self, candidates: Sequence[Candidate], histograms: np.ndarray, sparse_patterns: np.ndarray
    ) -> list[Tested]:
        criteria, pool = self.rows.criteria, []
        chances = [self.shuffles.chance(candidate, len(self.rows)) for candidate in candidates]
        from_patterns = self._tested(self._settled(self._starts(sparse_patterns)))
        for candidate, histogram, chance in zip(candidates, histograms, chances, strict=True):
            if criteria.rules.accepts(histogram.sum(), replace(chance, shape=self.valid.shape).log_p_value(histogram)):
                pool.append(Tested(ProfileMembers.of(Profile.of(candidate, criteria), self.rows), chance))
        pool = [one for one in pool + from_patterns if len(one.members.positions) and not self._is_step(one.members)]
        # By evidence per column, a union of co-clusters comes after its parts, since it has fewer rows.
        return sorted(pool, key=lambda one: (one.log_p_value / one.width, -one.width * len(one.members.positions)))

    def _tested(self, found: list[ProfileMembers]) -> list[Tested]:
        return [Tested(members, self.shuffles.chance(members.profile.candidate, len(self.rows))) for members in found]

    def _adds(self, candidate: Tested, given: Sequence[Tested]) -> bool:
        """Whether it is significant through the cells that `given` do not hold."""
        members, rules = candidate.members, self.rows.criteria.rules
        profile, width = members.profile, candidate.width
        is_taken = taken_cells([one.members for one in given], members.positions, len(profile.inside))
        query = replace(profile.query, least_observed=np.minimum(profile.query.least_observed, rules.min_columns))
        residues = query.match(without_cells(members.values, is_taken))[0][0]
        fits = residues <= rules.budget
        n_left = np.sum(~is_taken[fits][:, profile.inside], axis=1)
        # A match over fewer columns is worth a looser one over all.
        background = 1.0 if rules.standardise else max(self.valid.residue, 1e-9)
        worth = background * (residues[fits] / background) ** (np.maximum(n_left - 2, 1) / max(width - 2, 1))
        is_new = n_left.sum() >= OWN_SHARE * width * len(residues)
        return bool(is_new) and rules.accepts(fits.sum(), candidate.chance.log_p_value(histogram_of(worth)))

    def _is_step(self, members: ProfileMembers) -> bool:
        """Whether the rows agree only on a step, which is too narrow to trust or left to the search for levels."""
        rules, statistics = self.rows.criteria.rules, members.statistics(members.values)[members.profile.inside]
        profile, noise = statistics.profile(), statistics.deviations().sum() / statistics.counts.sum()
        (side,), (explained,) = best_steps(profile[None])
        # The mean of a few rows keeps some of their noise.
        is_step = profile.var() * (1 - explained) <= noise * (OWN_SHARE + 1 / len(members.positions)) + 1e-6
        return bool(
            rules.standardise
            and is_step
            and (rules.finds_levels or side.sum() < min(rules.min_columns, len(side) // 4))
        )

    def _starts(self, sparse_patterns: np.ndarray) -> list[Profile]:
        """The sparsest patterns that are no sums of one another, each on the columns where it stands out."""
        criteria = self.rows.criteria
        if not criteria.rules.lets_profiles_add_up:
            return []
        patterns = sparse_patterns - np.median(sparse_patterns, axis=1, keepdims=True)
        patterns /= np.linalg.norm(patterns, axis=1, keepdims=True)
        patterns = patterns[np.argsort(np.abs(patterns).sum(axis=1), kind="stable")]
        starts, left = [], patterns.copy()
        for pattern, own in zip(patterns, left, strict=True):
            if own @ own > OWN_SHARE:
                left -= np.outer(left @ own, own / (own @ own))
                # Three standard deviations of its noise.
                columns = np.flatnonzero(np.abs(pattern) > 4.5 * np.median(np.abs(pattern)))
                values = (pattern * criteria.effects.spreads)[columns]
                if len(columns) >= criteria.rules.min_columns:
                    starts.append(Profile.of(Candidate.of(columns, values, criteria.rules.budget), criteria))
        return starts

    def _settled(self, profiles: list[Profile]) -> list[ProfileMembers]:
        """The paper's refinement, for all together."""
        found = self._members(profiles)
        for _ in range(N_ROUNDS):
            recut = [self._recut(one, found[:number], found[number + 1 :]) for number, one in enumerate(found)]
            found = self._members([profile for profile in recut if profile])
        return found

    def _members(self, profiles: list[Profile]) -> list[ProfileMembers]:
        fit = Regression.of(self.rows.standardised, profiles, self.rows.criteria)
        found = (ProfileMembers.of(profile, self.rows, fit, term) for term, profile in enumerate(profiles))
        return [members for members in found if len(members.positions) >= self.rows.criteria.rules.min_rows]

    def _recut(
        self, members: ProfileMembers, better: list[ProfileMembers], worse: list[ProfileMembers]
    ) -> Profile | None:
        """Each column is judged by the members that no other profile holds there.

        If they are too few, it goes to the better profile. A union thus sheds the part that is known already.
        """
        criteria, (n_rows, n_columns) = self.rows.criteria, members.values.shape
        by_better, by_worse = (taken_cells(others, members.positions, n_columns) for others in (better, worse))
        is_free, current = ~by_better & ~by_worse, members.profile.candidate.columns
        is_won = members.profile.inside & (is_free.mean(axis=0) < OWN_SHARE)
        free = without_cells(self.rows.scaled[members.positions], ~is_free)
        statistics = members.statistics(np.where(is_won, without_cells(members.values, by_better), free))
        # A column needs values in half of these.
        n_expected = int(2 * OWN_SHARE * n_rows)
        columns = member_columns(statistics, n_expected, current, self.valid, criteria.effects, criteria.rules)
        # Some columns rest on few rows, which may agree by chance.
        departures, residues = (statistics.profile() - np.median(statistics.profile())) ** 2, statistics.residues()
        shares = np.clip(residues / (np.median(residues + departures) + departures + 1e-12), 1e-9, 1)
        columns = columns[(statistics.counts / 2 * (shares - 1 - np.log(shares)))[columns] > np.log(n_columns)]
        if len(columns) < criteria.rules.min_columns:
            return None
        limit = row_limit(histogram_of(members.residues), len(columns), self.valid, criteria.rules)
        return Profile.of(Candidate.of(columns, statistics.profile()[columns], limit), criteria)
