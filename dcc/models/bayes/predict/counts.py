"""Predictions of the model of counts, in which a cell's rate is a sum over blocks."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from dcc.matrix.blocks import Block, SparseBlock
from dcc.models.bayes.counts.entries import counts_of
from dcc.models.bayes.mixing import mix
from dcc.models.bayes.predict.predictor import Lookup, Predictor
from dcc.storage.records import record

_FOLDING_ROUNDS = 30


@record("CountModel")
class CountModel:
    """`prior` is the count added to each cluster of a row. With `is_binary`, every entry counts 1."""

    prior: float
    is_binary: bool


@dataclass(frozen=True, kw_only=True)
class CountPredictor(Predictor):
    model: CountModel
    score_type = np.float32

    def log_likelihoods(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        unit = getattr(self.family, "unit", None) or 1
        counts = (values != 0 if self.model.is_binary else self.family.encode(values)) / unit
        rates = self.means(rows, columns) / unit
        return xlogy(counts, rates) - rates - gammaln(counts + 1)

    def folded_in(self, block: Block, columns: np.ndarray, memberships: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `placing.by_entries`. Only the entries count, so every column that a row lacks is a zero."""
        entries = counts_of(block, self.model.is_binary)
        entries = entries.only(columns[entries.indices] >= 0)
        used, lines = np.unique(columns[entries.indices], return_inverse=True)
        across = Lookup(self.posterior.columns, used)
        means = self.family.mean(self.posterior.blocks)
        rates = [across.memberships(fit) @ own.T for fit, own in enumerate(means)]
        start, prior = np.ones_like(memberships), self.model.prior
        mixed = mix(entries.indptr, lines, entries.values, np.stack(rates, 1), prior, start, _FOLDING_ROUNDS)
        has_entries = np.diff(entries.indptr)[:, None, None] > 0
        return np.where(has_entries, mixed.memberships, memberships), self._size_factors(entries)

    def _size_factors(self, entries: SparseBlock) -> np.ndarray:
        n_fitted = len(self.posterior.columns.members)
        return self.family.size_factors(np.array(n_fitted), entries.sums(entries.values, "rows"))
