"""Posterior predictions for pairs of a row and a column, averaged over samples."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Any, ClassVar, Self

import numpy as np

from dcc.models.bayes.likelihoods.categorical import Categorical
from dcc.models.bayes.likelihoods.family import CellWeights, Family
from dcc.models.bayes.likelihoods.units import Units
from dcc.models.bayes.posterior.samples import Memberships, Posterior
from dcc.results.batch_effects import BatchEffects

_CHUNK_PAIRS = 4096
_MOST_TABLE_NUMBERS = 2**25
UNSEEN = -1


class Lookup:
    """Some items' memberships in every sample. Positions past the fitted ones are placed items."""

    def __init__(self, axis: Memberships, positions: np.ndarray) -> None:
        self._axis, self._is_fitted = axis, axis.is_fitted(positions)
        # A single clustering has no memberships of the items that were added.
        self._is_placed = (
            ~self._is_fitted & (positions >= 0) & ((positions < len(axis.members)) | (axis.placed is not None))
        )
        wanted, places = np.unique(np.where(positions < len(axis.members), positions.clip(0), 0), return_inverse=True)
        self.members = axis.members[wanted][places]
        self._placed = axis.placed_at(positions[self._is_placed]) if self._is_placed.any() else None

    def memberships(self, sample: int) -> np.ndarray:
        """(items, clusters). An unseen item has the prior's."""
        prior, members = self._axis.prior[sample], self.members[:, sample]
        memberships = members.astype(np.float64) if self._axis.is_soft else np.eye(len(prior))[members]
        memberships[~self._is_fitted] = prior / prior.sum()
        if self._placed is not None:
            memberships[self._is_placed] = self._placed[:, sample]
        return memberships


@dataclass(frozen=True)
class RowPart:
    """Some rows of a predictor. `rows` are their positions once it holds only these."""

    memberships: Memberships
    factors: np.ndarray
    rows: np.ndarray
    effects: BatchEffects | None


@dataclass(frozen=True)
class Predictor:
    family: Family
    posterior: Posterior
    row_factors: np.ndarray
    column_factors: np.ndarray
    weights: CellWeights | None = None
    # Always of the user's columns. A transposed predictor only places items.
    units: Units | None = None
    # With those of unseen items.
    effects: BatchEffects | None = None
    is_transposed: bool = False
    score_type: ClassVar[type] = np.float64

    def transposed(self) -> Self:
        swapped: dict[str, Any] = {"row_factors": self.column_factors, "column_factors": self.row_factors}
        swapped["effects"] = self.effects and self.effects.transposed()
        return replace(self, posterior=self.posterior.transposed(), is_transposed=not self.is_transposed, **swapped)

    def part_for(self, rows: np.ndarray) -> "RowPart":
        """All that is particular to these rows, so that a worker need not be sent the others."""
        memberships, positions = self.posterior.rows.take(rows)
        # The first item is there whether it was asked for or not, so a later one of the same position counts.
        order = np.argsort(positions, kind="stable")
        places = order[np.searchsorted(positions[order], rows, side="right") - 1]
        effects = self.effects and self.effects.take(np.append(positions, UNSEEN), "rows")
        return RowPart(memberships, self.row_factors[positions], np.where(rows == UNSEEN, UNSEEN, places), effects)

    def with_part(self, part: "RowPart") -> Self:
        posterior = replace(self.posterior, rows=part.memberships)
        return replace(self, posterior=posterior, row_factors=part.factors, effects=part.effects)

    def without_rows(self) -> Self:
        columns = self.posterior.columns
        posterior = replace(self.posterior, columns=replace(columns, members=columns.members[:]))
        return replace(self, posterior=posterior).with_part(self.part_for(np.zeros(1, int)))

    def cell_weights(self, row_factors: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """As in the fit, for cells of new rows with these size factors in fitted `columns`."""
        if self.weights is None:
            return np.ones(len(columns))
        if self.is_transposed != self.weights.is_transposed:
            return self.weights.of_rows(self.column_factors[columns])
        return self.weights.of_rows(row_factors) * self.weights.columns[columns]

    def exposures(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        row_factors = np.where(rows == UNSEEN, 1.0, self.row_factors[rows])
        return row_factors * np.where(columns == UNSEEN, 1.0, self.column_factors[columns])

    def means(self, rows: np.ndarray, columns: np.ndarray, effects: np.ndarray | None = None) -> np.ndarray:
        """`effects` are those of the cells' batches, where the rows are new."""
        means = self._average(self.family.mean(self.posterior.blocks)[..., None], rows, columns)[:, 0]
        return self._as_reported(means * self.exposures(rows, columns), columns, *self._split(rows, columns, effects))

    def probabilities(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if not isinstance(self.family, Categorical):
            chances = self.means(rows, columns)
            return np.column_stack([1 - chances, chances])
        memberships = self._average(self.family.probabilities(self.posterior.blocks), rows, columns)
        return memberships / memberships.sum(axis=1, keepdims=True)

    def log_likelihoods(
        self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, effects: np.ndarray | None = None
    ) -> np.ndarray:
        factors, shifts = self._split(rows, columns, effects)
        if not self.units:
            return self._log_likelihoods(rows, columns, values - shifts, factors)
        units = self.units.take(columns)
        standardised = (values - shifts - units.centres) / units.scales
        return self._log_likelihoods(rows, columns, standardised, factors) - np.log(units.scales)

    def _log_likelihoods(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, factors: Any) -> np.ndarray:
        encoded, blocks = self.family.encode(values).astype(np.float64), self.posterior.blocks
        if isinstance(self.family, Categorical):
            return np.log(self.probabilities(rows, columns)[np.arange(len(rows)), encoded.astype(int)])
        total, exposures = np.full(len(rows), -np.inf), self.exposures(rows, columns) * factors
        for pairs, left, right, is_hard in self._chunks(rows, columns):
            cells = encoded[pairs], exposures[pairs]
            for sample, sums in enumerate(blocks):
                if is_hard:
                    logs = self.family.log_predictive(sums[left.members[:, sample], right.members[:, sample]], *cells)
                else:
                    densities, scale = self.densities(sums, *cells)
                    mixed = np.einsum("nk,nkl,nl->n", left.memberships(sample), densities, right.memberships(sample))
                    logs = np.log(mixed) + scale
                total[pairs] = np.logaddexp(total[pairs], logs)
        return total - np.log(len(blocks))

    def densities(self, sums: np.ndarray, encoded: np.ndarray, exposures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each value's density in every block of one sample, relative to the log scale that comes second."""
        logs = self.family.log_predictive(sums[None], encoded[:, None, None], exposures[:, None, None])
        scale = logs.max(axis=(1, 2))
        return np.exp(np.maximum(logs - scale[:, None, None], -600)), scale

    def row_means(self, columns: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function from rows to the means of their cells in these columns."""
        right, means = Lookup(self.posterior.columns, columns), self.family.mean(self.posterior.blocks)
        exposures = self.exposures(np.array(UNSEEN), columns) / len(means)

        def table(samples: range) -> np.ndarray:
            tables = [means[sample] @ right.memberships(sample).T * exposures for sample in samples]
            return np.vstack(tables, dtype=self.score_type, casting="same_kind")

        # Samples go side by side in one product, as many as there is room for.
        size = max(_MOST_TABLE_NUMBERS // (means.shape[1] * len(columns)), 1)
        groups = [range(start, min(start + size, len(means))) for start in range(0, len(means), size)]
        table_of = lru_cache(maxsize=1)(table)

        def of_rows(rows: np.ndarray) -> np.ndarray:
            left, factors = Lookup(self.posterior.rows, rows), self.exposures(rows, np.array(UNSEEN))[:, None]
            weights = (np.hstack([left.memberships(sample) for sample in group]) * factors for group in groups)
            products = (
                own.astype(self.score_type) @ table_of(group) for own, group in zip(weights, groups, strict=True)
            )
            return self._as_reported(reduce(np.add, products), columns, *self._split(rows[:, None], columns))

        return of_rows

    def _split(self, rows: np.ndarray, columns: np.ndarray, effects: np.ndarray | None = None) -> tuple[Any, Any]:
        """The cells' batch effects, as factors and as shifts."""
        if self.effects is None:
            return 1, 0
        effects = self.effects.at(rows, columns) if effects is None else effects
        return (effects, 0) if self.effects.are_factors else (1, effects)

    def _as_reported(self, means: np.ndarray, columns: np.ndarray, factors: Any, shifts: Any) -> np.ndarray:
        if self.units:
            units = self.units.take(columns)
            means = units.centres + units.scales * means
        if self.effects:
            lowest, highest = self.effects.limits or (-np.inf, np.inf)
            means = np.clip(means * factors + shifts, lowest, highest)
        return self.family.bounded(means)

    def _average(self, tables: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The mean over samples of `tables`, (samples, row clusters, column clusters, values), at each pair."""
        total = np.zeros((len(rows), tables.shape[-1]))
        for pairs, left, right, is_hard in self._chunks(rows, columns):
            sums = total[pairs]
            for sample, table in enumerate(tables):
                if is_hard:
                    sums += table[left.members[:, sample], right.members[:, sample]]
                else:
                    sums += (right.memberships(sample)[:, None] @ np.tensordot(left.memberships(sample), table, 1))[
                        :, 0
                    ]
            total[pairs] = sums
        return total / len(tables)

    def _chunks(self, rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[np.ndarray, Lookup, Lookup, bool]]:
        """Pairs in row order, which suits a stored fit. Those with two plain labels come apart: they are a lookup."""
        posterior = self.posterior
        column_axis = replace(posterior.columns, members=posterior.columns.members[:])
        is_hard = np.full(len(rows), not posterior.rows.is_soft)
        for axis, positions in ((posterior.rows, rows), (column_axis, columns)):
            is_hard &= axis.is_fitted(positions)
        for kind in (True, False):
            chosen = np.flatnonzero(is_hard == kind)
            chosen = chosen[np.argsort(rows[chosen], kind="stable")]
            for start in range(0, len(chosen), _CHUNK_PAIRS):
                pairs = chosen[start : start + _CHUNK_PAIRS]
                yield pairs, Lookup(posterior.rows, rows[pairs]), Lookup(column_axis, columns[pairs]), kind
