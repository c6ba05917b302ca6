"""Predictions of the model of counts, in which a cell's rate is a sum over blocks."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import gammaln, xlogy

from dcc.matrix.blocks import Block, SparseBlock, by_item
from dcc.models.bayes.data.counts import counts_of
from dcc.models.bayes.mixing import mix
from dcc.models.bayes.posterior.result import CountModel
from dcc.models.bayes.predict.predictor import Lookup, Predictor
from dcc.results.batch_effects import BatchEffects

_FOLDING_ROUNDS = 30
# A cluster that was hardly measured would otherwise grow without bound from its prior alone.
_LEAST_COVERAGE = 0.01


@dataclass(frozen=True, kw_only=True)
class CountPredictor(Predictor):
    """With `gaps_are_zeros`, a cell that a new row lacks was not chosen. Otherwise it was not measured."""

    model: CountModel
    gaps_are_zeros: bool
    score_type = np.float32

    def log_likelihoods(
        self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, effects: np.ndarray | None = None
    ) -> np.ndarray:
        unit = getattr(self.family, "unit", None) or 1
        counts = (values > 0 if self.model.is_binary else self.family.encode(values)) / unit
        rates = self.means(rows, columns, effects) / unit
        return xlogy(counts, rates) - rates - gammaln(counts + 1)

    def folded_in(
        self, block: Block, columns: np.ndarray, memberships: np.ndarray, effects: BatchEffects | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `placing.by_entries`."""
        entries = counts_of(block, self.model.is_binary, self.gaps_are_zeros)
        entries = entries.only(columns[entries.indices] >= 0)
        used, lines = np.unique(columns[entries.indices], return_inverse=True)
        rounds = partial(mix, entries.indptr, lines, entries.values, self.rates(used), self.model.prior)
        coverage = np.ones_like(memberships) if self.gaps_are_zeros else self._coverage(block, columns, effects)
        if np.allclose(coverage, 1, atol=1e-3):
            placed = rounds(np.ones_like(memberships), _FOLDING_ROUNDS).memberships
        else:
            placed = np.ones_like(memberships)
            for _ in range(_FOLDING_ROUNDS):
                # A cluster of which half was measured has twice the counts that were seen.
                placed = rounds(placed, 1).memberships / np.maximum(coverage, _LEAST_COVERAGE)
                placed /= placed.sum(axis=2, keepdims=True)
        exposures = len(self.posterior.columns.members) * (placed * coverage).sum(axis=2).mean(axis=1)
        has_entries = np.diff(entries.indptr)[:, None, None] > 0
        factors = self.family.size_factors(exposures, entries.sums(entries.values, "rows"))
        return np.where(has_entries, placed, memberships), factors

    def rates(self, columns: np.ndarray) -> np.ndarray:
        """(columns, fits, row clusters), before size factors."""
        across, means = Lookup(self.posterior.columns, columns), self.family.mean(self.posterior.blocks)
        return np.stack([across.memberships(fit) @ own.T for fit, own in enumerate(means)], axis=1)

    def _coverage(self, block: Block, columns: np.ndarray, effects: BatchEffects | None) -> np.ndarray:
        """(rows, fits, row clusters): the share of a cluster's expected counts that falls on a row's observed cells."""
        expected = self.rates(np.arange(len(self.column_factors))) * self.column_factors[:, None, None]
        shares = expected[columns] / expected[: len(self.posterior.columns.members)].sum(axis=0)
        shares = (shares * (columns >= 0)[:, None, None]).reshape(len(columns), -1)
        is_gap, factors = np.isnan(block.values), effects.per_value(block) if effects else 1
        if not isinstance(block, SparseBlock) or block.fill != 0:
            covered = by_item(replace(block, values=~is_gap * factors), "rows") @ shares
        else:
            left, right = effects.factored(effects.table) if effects else (np.ones((1, 1)), np.ones((1, len(shares))))
            covered = left @ (right @ shares)
            covered = covered - by_item(replace(block, values=is_gap * factors), "rows") @ shares
        return covered.reshape(-1, *expected.shape[1:]).astype(np.float32)
