"""Each row against all co-clusters together, as in the plaid model (Lazzeroni and Owen 2002)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from dcc.matrix.steps import gaps_as_zeros
from dcc.models.poneocc.joint.stepwise import regress
from dcc.models.poneocc.prepare.column_effects import ColumnEffects
from dcc.models.poneocc.prepare.scaling import ValidMask
from dcc.models.poneocc.rules import Rules


class Term(Protocol):
    """A co-cluster as a regressor. Its `pattern` spans all columns, and is free of their effects."""

    @property
    def pattern(self) -> np.ndarray: ...

    @property
    def least_shift(self) -> float: ...


@dataclass(frozen=True)
class Criteria:
    """All that judging a row takes. `least_evidence` is the log likelihood ratio that a member needs."""

    effects: ColumnEffects
    rules: Rules
    least_evidence: float
    observed_share: float

    @classmethod
    def of(cls, valid: ValidMask, effects: ColumnEffects, rules: Rules) -> "Criteria":
        return cls(effects, rules, effects.least_evidence(valid.shape[0]), valid.observed_share)

    def pattern(self, values: np.ndarray) -> np.ndarray:
        return self.effects.separated(values[None].astype(np.float32))[1][0]


@dataclass(frozen=True)
class Rows:
    """Scaled rows, and the same `standardised` without the columns' effects."""

    scaled: np.ndarray
    standardised: np.ndarray
    criteria: Criteria

    @classmethod
    def of(cls, scaled: np.ndarray, criteria: Criteria) -> "Rows":
        return cls(scaled, criteria.effects.removed_from(scaled), criteria)

    def __len__(self) -> int:
        return len(self.scaled)

    def __getitem__(self, chosen: np.ndarray) -> "Rows":
        return replace(self, scaled=self.scaled[chosen], standardised=self.standardised[chosen])

    @cached_property
    def filled(self) -> np.ndarray:
        return gaps_as_zeros(self.standardised)

    def scaled_without(self, fitted: np.ndarray) -> np.ndarray:
        """`fitted` is a part of the standardised rows."""
        effects = self.criteria.effects
        deviations = np.nanstd(effects.separated(self.scaled)[1], axis=1, keepdims=True)
        return self.scaled - fitted * deviations * effects.spreads


@dataclass(frozen=True)
class Regression:
    """`slopes` is (rows, terms), and 0 where a row does not need a term. `noise` is what is left of each row."""

    rows: np.ndarray
    patterns: np.ndarray
    slopes: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, terms: Sequence[Term], criteria: Criteria, defers_last: bool = False) -> "Regression":
        """Of standardised rows."""
        patterns = np.array([term.pattern for term in terms], np.float32).reshape(-1, rows.shape[1])
        by_column, least_shifts = (
            np.ascontiguousarray(patterns.T, float),
            np.array([term.least_shift for term in terms], float),
        )
        sums = gaps_as_zeros(rows) @ patterns.T, by_column, by_column.T @ by_column
        return cls(rows, patterns, *regress(rows, *sums, least_shifts, criteria.least_evidence, defers_last))

    def by_others(self, term: int, members: np.ndarray) -> np.ndarray:
        """What the other terms fit of these rows."""
        slopes = self.slopes[members]
        slopes[:, term] = 0
        return slopes @ self.patterns

    def partial(self, term: int, members: np.ndarray) -> np.ndarray:
        """What the other terms leave of these rows."""
        return self.rows[members] - self.by_others(term, members)


def without_cells(rows: np.ndarray, is_taken: np.ndarray) -> np.ndarray:
    return np.where(is_taken, np.float32(np.nan), rows)
