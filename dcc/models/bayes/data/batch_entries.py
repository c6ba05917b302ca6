"""A block's statistics with the effects of batches, where those do not simply come off the values.

That is so of factors, which change exposures, and of the zeros that a sparse block leaves out. Either adds to a
statistic a number that depends only on a cell's batch and its item across. Its sums are products of thin matrices.
"""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator

from dcc._numba.jit import kernel
from dcc.matrix.batches import one_hot
from dcc.matrix.blocks import Block, SparseBlock, by_item, densified
from dcc.results.batch_effects import BatchEffects

# A number for each cell of a block, as the sum of these products.
Products = list[tuple[Any, Any]]


@dataclass(frozen=True)
class BatchEntries:
    """Does what `Entries` does. `terms` are by statistic, before size factors.

    They replace the exposures of `entries`, or else are added to its statistics. `effects` are of this block alone.
    """

    entries: Any
    terms: dict[int, Products]
    effects: BatchEffects
    block: Block

    @classmethod
    def with_factors(cls, entries: Any, block: Block, effects: BatchEffects) -> "BatchEntries":
        """`block` has the cells that `entries` lists."""
        is_gap = np.isnan(block.values)
        if isinstance(block, SparseBlock) and block.fill != 0:
            products = [_listed(block, effects.per_value(block))]
        else:
            products = [effects.factored(effects.table)]
            products += [_listed(block, -effects.per_value(block) * is_gap)] if is_gap.any() else []
        return cls(entries, {1: products}, effects, replace(block, values=entries.values))

    @classmethod
    def with_shifted_zeros(cls, entries: Any, block: SparseBlock, effects: BatchEffects) -> "BatchEntries":
        family = entries.family
        shifted = family.observed_statistics(family.encode(-effects.table.ravel()))
        changes = (shifted - family.observed_statistics(np.array([entries.zero]))).T.reshape(-1, *effects.table.shape)
        terms = {
            statistic: [effects.factored(table), _listed(block, -effects.batches.per_value(table, block))]
            for statistic, table in enumerate(changes)
            if table.any()
        }
        return cls(entries, terms, effects, block)

    @property
    def family(self) -> Any:
        return self.entries.family

    @property
    def column_factors(self) -> np.ndarray:
        return self.entries.column_factors

    def n_observed(self) -> np.ndarray:
        return self.entries.n_observed()

    def row_statistics(
        self, rows: np.ndarray, row_factors: np.ndarray, column_labels: np.ndarray, n_clusters: int
    ) -> np.ndarray:
        sums = self.entries.row_statistics(rows, row_factors, column_labels, n_clusters)
        clusters = one_hot(column_labels, n_clusters, self.column_factors).astype(self.effects.table.dtype)
        for statistic, products in self.terms.items():
            term = reduce(add, (densified(left[rows] @ (right @ clusters)) for left, right in products))
            _put(term, row_factors[rows], statistic, self.effects.are_factors, sums)
        return sums

    def column_statistics(self, row_factors: np.ndarray, row_labels: np.ndarray, n_clusters: int) -> np.ndarray:
        sums = self.entries.column_statistics(row_factors, row_labels, n_clusters)
        clusters = one_hot(row_labels, n_clusters, row_factors).T
        for statistic, products in self.terms.items():
            term = reduce(add, (densified(densified(clusters @ left) @ right) for left, right in products))
            _put(term * self.column_factors, np.ones(n_clusters, np.float32), statistic, self.effects.are_factors, sums)
        return sums

    def deviations(self, row_factors: np.ndarray) -> Any:
        if self.effects.are_factors:
            values = self.effects.removed_from(self.block).values
            changed = {"arrays": (values,)} if hasattr(self.entries, "arrays") else {"values": values}
            return replace(self.entries, **changed).deviations(row_factors)
        # The last statistic is the sum of squares of the values that are clustered, and the one before their sum.
        products = self.terms.get(self.family.width - 2, [])
        parts = (aslinearoperator(left) @ aslinearoperator(right) for left, right in products)
        return reduce(add, parts, aslinearoperator(self.entries.deviations(row_factors)))


def _listed(block: Block, values: np.ndarray) -> tuple[Any, Any]:
    cells = scipy.sparse.csr_array(by_item(replace(block, values=values), "rows"), copy=True)
    cells.eliminate_zeros()
    return cells, scipy.sparse.eye_array(block.shape[1], format="csr")


@kernel
def _put(term: np.ndarray, factors: np.ndarray, statistic: int, replaces: bool, sums: np.ndarray) -> None:
    for i in range(len(term)):
        for j in range(term.shape[1]):
            sums[i, j, statistic] = term[i, j] * factors[i] + (0 if replaces else sums[i, j, statistic])
