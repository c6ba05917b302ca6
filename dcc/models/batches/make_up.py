"""Telling a batch's effect from its make-up, by a two-way fit of batches and types to some items."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from dcc.matrix.batches import one_hot
from dcc.matrix.blocks import densified
from dcc.models.hierarchy.points import TINY

# A factor is shrunk towards 1, as if by this many more counts.
PRIOR_COUNTS = 5
_ROUNDS = 30


@dataclass(frozen=True)
class MakeUp:
    """Each item's batch, and its type. What the types cannot tell, since no batches share them, is the batch's."""

    codes: np.ndarray
    types: np.ndarray
    n_batches: int
    # Where lines are the sums of several items: of how many.
    counts: np.ndarray | None = None

    def pooled(self) -> tuple["MakeUp", np.ndarray]:
        """With a line for each type in each batch, and the line of each item."""
        pairs = self.types.astype(np.int64) * self.n_batches + self.codes
        _, firsts, lines, counts = np.unique(pairs, return_index=True, return_inverse=True, return_counts=True)
        return MakeUp(self.codes[firsts], self.types[firsts], self.n_batches, counts), lines

    def shifts(self, items: Any) -> np.ndarray:
        """(batches, coordinates): what each batch adds, if effects are added. A batch without items adds nothing."""
        return self.deviations(items) - self.expected_deviations(items)

    def deviations(self, items: Any) -> np.ndarray:
        """Of each batch's mean from the overall one."""
        sums, sizes = sums_by(items, self.codes, self.n_batches), np.bincount(self.codes, self.counts, self.n_batches)
        return (sums - np.outer(sizes, sums.sum(axis=0) / sizes.sum())) / np.maximum(sizes, 1)[:, None]

    def expected_deviations(self, items: Any) -> np.ndarray:
        """Those that a batch's types alone would give it."""
        deviations, (table, batch_sizes, type_sizes) = self.deviations(items), self._table(self.counts)
        by_type = sums_by(items, self.types, len(type_sizes))
        by_type -= type_sizes * by_type.sum(axis=0) / type_sizes.sum()
        expected = np.zeros_like(deviations)
        for _ in range(_ROUNDS):
            expected = table @ ((by_type - table.T @ (deviations - expected)) / type_sizes) / batch_sizes
        return expected

    def expected_ratios(self, items: Any, prior: float) -> np.ndarray:
        """The factors that a batch's types alone would give it, shrunk by `prior` counts."""
        by_batch, expected = self._counts(items, prior)
        return (expected + prior) / (np.outer(by_batch.sum(axis=1), by_batch.sum(axis=0) / by_batch.sum()) + prior)

    def divided(self, items: Any, prior: float) -> Any:
        """Counts over their batches' factors."""
        by_batch, expected = self._counts(items, prior)
        return divided(items, self.codes, (by_batch + prior) / (expected + prior))

    def _counts(self, items: Any, prior: float) -> tuple[np.ndarray, np.ndarray]:
        """Those of each batch, and those that its types would give it."""
        table, batch_sizes, type_sizes = self._table(items.sum(axis=1))
        by_batch, by_type = sums_by(items, self.codes, self.n_batches), sums_by(items, self.types, len(type_sizes))
        expected = batch_sizes * by_batch.sum(axis=0) / batch_sizes.sum()
        for _ in range(_ROUNDS):
            expected = table @ (by_type / np.maximum(table.T @ ((by_batch + prior) / (expected + prior)), TINY))
        return by_batch, expected

    def _table(self, sizes: np.ndarray | None) -> tuple[Any, np.ndarray, np.ndarray]:
        """The items' summed sizes by batch and type, and its margins."""
        table = one_hot(self.codes, self.n_batches, sizes).T @ one_hot(self.types, self.types.max() + 1)
        return table, np.maximum(table.sum(axis=1), TINY)[:, None], np.maximum(table.sum(axis=0), TINY)[:, None]


def sums_by(items: Any, labels: np.ndarray, n_labels: int) -> np.ndarray:
    return densified(one_hot(labels, n_labels).T.tocsr() @ items)


def divided(items: Any, codes: np.ndarray, factors: np.ndarray) -> Any:
    """Each line of a dense or a CSR array, over its batch's `factors`."""
    if isinstance(items, np.ndarray):
        return items / factors[codes]
    values = items.data / factors.astype(np.float32, copy=False)[np.repeat(codes, np.diff(items.indptr)), items.indices]
    return scipy.sparse.csr_array((values, items.indices, items.indptr), items.shape)
