"""A level as a regressor, and the rows that belong to it beside all other co-clusters."""

from dataclasses import dataclass

import numpy as np

from dcc.models.poneocc.joint.regression import Criteria, Regression
from dcc.models.poneocc.level import evidence
from dcc.models.poneocc.level.candidates import LEAST_SHIFT
from dcc.models.poneocc.prepare.scaling import standardised


@dataclass(frozen=True, eq=False)
class Level:
    inside: np.ndarray
    pattern: np.ndarray
    least_shift: float

    @classmethod
    def of(cls, inside: np.ndarray, criteria: Criteria) -> "Level":
        """Its rows are raised by the same amount in each of its columns, whatever their spreads."""
        return cls(inside, criteria.pattern(inside * criteria.effects.spreads[inside].mean()), LEAST_SHIFT)


@dataclass(frozen=True)
class LevelMembers:
    """Rows of a regression. `partial` is what other co-clusters leave of them, of which `slopes` fit the level.

    `unit` is the same, standardised.
    """

    positions: np.ndarray
    slopes: np.ndarray
    partial: np.ndarray
    unit: np.ndarray
    evidence: np.ndarray

    @classmethod
    def of(cls, level: Level, fit: Regression, term: int, allowances: np.ndarray, criteria: Criteria) -> "LevelMembers":
        """The rows that need the level, and those that it fits by itself nearly as well as their own terms do.

        A row's allowance is the log likelihood that it may lose so, in units of what a member needs.
        """
        slopes, n_terms = fit.slopes[:, term].copy(), np.count_nonzero(fit.slopes, axis=1)
        others = np.flatnonzero((allowances > 0) & (slopes == 0))
        alone = Regression.of(fit.rows[others], [level], criteria)
        loss = np.sum(~np.isnan(alone.rows), axis=1) / 2 * np.log(alone.noise**2 / fit.noise[others] ** 2)
        slopes[others] = alone.slopes[:, 0] * (loss < allowances[others] * criteria.least_evidence)
        positions = np.flatnonzero(slopes)
        partial, is_shared = fit.rows[positions], (fit.slopes[positions, term] != 0) & (n_terms[positions] > 1)
        partial[is_shared] -= fit.by_others(term, positions[is_shared])
        unit = standardised(partial)
        found = evidence.row_evidence(unit, level.inside)
        is_member = found > min(criteria.least_evidence, evidence.ample_evidence(level.inside))
        found *= criteria.effects.freedom
        kept = slice(None) if is_member.all() else is_member
        return cls(*(own[kept] for own in (positions, slopes[positions], partial, unit, found)))
