"""A block's encoded entries, and their statistics under a labelling of either axis."""

from dataclasses import dataclass, field, replace
from typing import TypeGuard

import numpy as np
import scipy.sparse

from dcc._numba.jit import kernel
from dcc.matrix.blocks import Block, DenseBlock, SparseBlock, observed_entries
from dcc.matrix.steps import gaps_as_zeros
from dcc.models.bayes.data.batch_entries import BatchEntries
from dcc.models.bayes.data.dense_entries import DenseEntries
from dcc.models.bayes.data.margins import counts_and_totals
from dcc.models.bayes.data.wild_cells import WildCells
from dcc.models.bayes.likelihoods.family import Cells, CellWeights, Family, MomentFamily, TransposedWeights
from dcc.models.bayes.likelihoods.units import Units
from dcc.results.batch_effects import BatchEffects


@dataclass(frozen=True)
class Entries:
    """CSR. If `zero` is NaN, these are all the observed cells.

    Otherwise the cells not listed hold `zero`, and a listed NaN is missing. Statistics then start from those
    of a block full of zeros, so they cost time for the listed cells only.
    """

    indptr: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    zero: float
    family: Family
    column_factors: np.ndarray

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    def row_statistics(
        self, rows: np.ndarray, row_factors: np.ndarray, column_labels: np.ndarray, n_clusters: int
    ) -> np.ndarray:
        """(rows, column clusters, statistics)."""
        sums = np.zeros((len(rows), n_clusters, self.family.width))
        self._add(rows, np.arange(len(rows), dtype=np.int32), column_labels, row_factors, sums)
        if not np.isnan(self.zero):
            self._add_zeros(row_factors[rows], np.bincount(column_labels, self.column_factors, n_clusters), sums)
        return sums

    def column_statistics(self, row_factors: np.ndarray, row_labels: np.ndarray, n_clusters: int) -> np.ndarray:
        """(row clusters, columns, statistics)."""
        sums = np.zeros((n_clusters, len(self.column_factors), self.family.width))
        columns = np.arange(len(self.column_factors), dtype=np.int32)
        self._add(np.arange(self.n_rows), row_labels, columns, row_factors, sums)
        if not np.isnan(self.zero):
            self._add_zeros(np.bincount(row_labels, row_factors, n_clusters), self.column_factors, sums)
        return sums

    def n_observed(self) -> np.ndarray:
        """Per row, counting any zeros left out."""
        return np.diff(self.indptr) if np.isnan(self.zero) else np.full(self.n_rows, len(self.column_factors))

    def deviations(self, row_factors: np.ndarray) -> scipy.sparse.csr_array:
        values, shape = self.family.deviations(self.cells(row_factors)), (self.n_rows, len(self.column_factors))
        return scipy.sparse.csr_array((gaps_as_zeros(values), self.columns, self.indptr.astype(np.int32)), shape)

    def cells(self, row_factors: np.ndarray) -> Cells:
        # Copies, since numba compiles a kernel again for arrays that are read-only.
        factors = np.array(row_factors, np.float32), np.array(self.column_factors, np.float32)
        return Cells(self.indptr, self.columns, self.values, *factors, self.zero)

    def _add(
        self, rows: np.ndarray, row_groups: np.ndarray, column_groups: np.ndarray, factors: np.ndarray, sums: np.ndarray
    ) -> None:
        groups = np.array(row_groups, np.int32), np.array(column_groups, np.int32)
        self.family.add_entries(self.cells(factors), rows, *groups, sums)

    def _add_zeros(self, row_weights: np.ndarray, column_weights: np.ndarray, sums: np.ndarray) -> None:
        of_one_zero = self.family.observed_statistics(np.array([self.zero]))[0]
        _add_outer(row_weights.astype(np.float64), column_weights.astype(np.float64), of_one_zero, sums)


@kernel
def _add_outer(first: np.ndarray, second: np.ndarray, third: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(first)):
        for k in range(len(third)):
            if third[k] != 0:
                for j in range(len(second)):
                    sums[i, j, k] += first[i] * second[j] * third[k]


@dataclass(frozen=True)
class Encoding:
    """How blocks become entries. `lists_all` asks for CSR of every observed cell, even a zero left out."""

    family: Family
    column_factors: np.ndarray
    has_gaps: bool
    lists_all: bool
    wild_cells: WildCells = field(default_factory=WildCells)
    weights: CellWeights | TransposedWeights | None = None
    units: Units | None = None
    # Of the values that `cleaned` gives.
    effects: BatchEffects | None = None

    def cleaned(self, block: Block) -> Block:
        block = self.wild_cells.removed_from(block)
        return self.units.standardised(block) if self.units else block


def prepare_entries(block: Block, encoding: Encoding) -> Entries | DenseEntries | BatchEntries:
    block, effects = encoding.cleaned(block), encoding.effects
    if encoding.weights:
        block = _weighted(block, encoding.family, encoding.weights)
        encoding = replace(encoding, column_factors=encoding.column_factors * encoding.weights.columns)
    if effects is None:
        return _entries(block, encoding)
    block, effects = replace(block, start=0), effects.within(block)
    if encoding.lists_all or (isinstance(block, SparseBlock) and not _omits_zeros(block)):
        block = observed_entries(block)
    if effects.are_factors:
        return BatchEntries.with_factors(_entries(block, encoding), block, effects)
    entries = _entries(effects.removed_from(block), encoding)
    return BatchEntries.with_shifted_zeros(entries, block, effects) if _omits_zeros(block) else entries


def _omits_zeros(block: Block) -> TypeGuard[SparseBlock]:
    return isinstance(block, SparseBlock) and block.fill == 0 and len(block.values) < block.shape[0] * block.shape[1]


def _entries(block: Block, encoding: Encoding) -> Entries | DenseEntries:
    family, column_factors = encoding.family, encoding.column_factors
    if isinstance(block, DenseBlock) and isinstance(family, MomentFamily) and not encoding.lists_all:
        return DenseEntries(family.summed_arrays(block.values), family, column_factors, encoding.has_gaps)
    if _omits_zeros(block) and not encoding.lists_all:
        listed, zero = block, float(family.encode(np.zeros(1))[0])
    else:
        listed, zero = observed_entries(block), np.nan
    return Entries(listed.indptr, listed.indices, family.encode(listed.values), zero, family, column_factors)


def _weighted(block: Block, family: Family, weights: CellWeights | TransposedWeights) -> Block:
    """The rows' size factors are worked out again here, which spares sending every row's to every task."""
    by_row = weights.of_rows(family.size_factors(*counts_and_totals(block, "rows")), block.start)
    by_cell = block.per_value(by_row, "rows"), block.per_value(weights.columns, "columns")
    return replace(block, values=block.values * by_cell[0] * by_cell[1])
