"""Runs of consecutive rows, as kernels see them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse

from dcc._utils.errors import InputError
from dcc.matrix import entry_kernels

TILE_CELLS = 2**17


@dataclass(frozen=True)
class DenseBlock:
    """Rows from `start` on. `values` is C-ordered and writable, with NaN for a missing cell."""

    start: int
    values: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[0], self.values.shape[1]

    def dense_rows(self, rows: slice | np.ndarray) -> np.ndarray:
        return self.values[rows]

    def per_value(self, numbers: np.ndarray, axis: str) -> np.ndarray:
        """One number for each row or column, spread out to match `values`."""
        return numbers[:, None] if axis == "rows" else numbers

    def sums(self, values: np.ndarray, axis: str) -> np.ndarray:
        """For each row or column, of anything that is shaped like `values`."""
        return values.sum(axis=1 if axis == "rows" else 0, dtype=np.float64)

    def take(self, positions: np.ndarray, axis: str) -> "DenseBlock":
        return DenseBlock(self.start, self.values.take(positions, axis=0 if axis == "rows" else 1))


@dataclass(frozen=True)
class SparseBlock:
    """Rows from `start` on, as CSR with sorted indices. Absent cells are `fill`: zero or NaN."""

    start: int
    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    n_columns: int
    fill: float

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.indptr) - 1, self.n_columns

    def entry_rows(self) -> np.ndarray:
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(self.indptr))

    def per_value(self, numbers: np.ndarray, axis: str) -> np.ndarray:
        if axis == "rows":
            return np.repeat(numbers, np.diff(self.indptr))
        values = np.empty(len(self.indices), numbers.dtype)
        entry_kernels.fill_by_column(self.indices, normalised(numbers, numbers.dtype), values)
        return values

    def sums(self, values: np.ndarray, axis: str) -> np.ndarray:
        sums = np.zeros(self.shape[axis != "rows"])
        if axis == "rows":
            entry_kernels.add_by_row(self.indptr, values, sums)
        else:
            entry_kernels.add_by_column(self.indices, values, sums)
        return sums

    def take(self, positions: np.ndarray, axis: str) -> "SparseBlock":
        if axis == "columns" and (positions[1:] > positions[:-1]).all():
            return self._in_columns(positions)
        # Unlike csr_array, this keeps the indices at 32 bits, and so does not copy them.
        rows = scipy.sparse.csr_matrix((self.values, self.indices, self.indptr), shape=self.shape)
        rows = rows[positions] if axis == "rows" else rows[:, positions].sorted_indices()
        indptr, indices = rows.indptr.astype(np.int64), normalised(rows.indices, np.int32)
        return SparseBlock(self.start, indptr, indices, rows.data, rows.shape[1], self.fill)

    def _in_columns(self, ascending: np.ndarray) -> "SparseBlock":
        if len(ascending) == self.n_columns:
            return self
        places = np.full(self.n_columns, -1, np.int32)
        places[ascending] = np.arange(len(ascending))
        rows = self.indptr, self.indices, self.values
        indptr, indices, values = np.zeros_like(self.indptr), np.empty_like(self.indices), np.empty_like(self.values)
        entry_kernels.keep_columns(rows, places, (indptr, indices, values))
        # Copies, or a few kept entries would hold on to the room of all.
        indices, values = indices[: indptr[-1]].copy(), values[: indptr[-1]].copy()
        return SparseBlock(self.start, indptr, indices, values, len(ascending), self.fill)

    def only(self, is_kept: np.ndarray) -> "SparseBlock":
        """With these entries alone; the others are missing."""
        if is_kept.all():
            return replace(self, fill=np.nan)
        indptr = np.append(0, np.cumsum(is_kept))[self.indptr]
        return SparseBlock(self.start, indptr, self.indices[is_kept], self.values[is_kept], self.n_columns, np.nan)

    def dense_rows(self, rows: slice | np.ndarray) -> np.ndarray:
        starts = self.indptr[:-1][rows]
        lengths = self.indptr[1:][rows] - starts
        entries = np.repeat(starts + lengths - lengths.cumsum(), lengths) + np.arange(lengths.sum())
        tile = np.full((len(starts), self.n_columns), self.fill, self.values.dtype)
        tile[np.repeat(np.arange(len(tile)), lengths), self.indices[entries]] = self.values[entries]
        return tile


Block = DenseBlock | SparseBlock


def stacked(start: int, blocks: Sequence[Any]) -> Block:
    values = blocks[0].values if len(blocks) == 1 else np.concatenate([block.values for block in blocks])
    if isinstance(blocks[0], DenseBlock):
        return DenseBlock(start, values)
    indptr = np.append(0, np.concatenate([np.diff(block.indptr) for block in blocks]).cumsum())
    indices = blocks[0].indices if len(blocks) == 1 else np.concatenate([block.indices for block in blocks])
    return SparseBlock(start, indptr, indices, values, blocks[0].n_columns, blocks[0].fill)


def by_item(block: Block, axis: str) -> Any:
    """A dense or a sparse array, with a line for each item of `axis`."""
    cells: Any = block.values
    if isinstance(block, SparseBlock):
        cells = scipy.sparse.csr_array((cells, block.indices, block.indptr.astype(np.int32)), block.shape)
    return cells if axis == "rows" else cells.T


def densified(table: Any) -> np.ndarray:
    return table.toarray() if scipy.sparse.issparse(table) else table


def tiles(n_rows: int, n_columns: int, least_height: int = 16) -> Iterator[slice]:
    """Runs of rows small enough to stay in the processor's cache."""
    height = int(np.clip(TILE_CELLS // max(n_columns, 1), least_height, 1024))
    return (slice(start, min(start + height, n_rows)) for start in range(0, n_rows, height))


def float_type(dtype: Any) -> np.dtype:
    """The float type that holds values of `dtype`; kernels are compiled for these two only."""
    dtype = np.dtype(dtype)
    if dtype.kind == "c":
        raise InputError("Complex data not supported: the matrix must hold real numbers. Take a numeric part of them.")
    if dtype.kind not in "biuf":
        raise InputError(f"The matrix must hold real numbers, but its type is {dtype}. Convert it to numeric.")
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def normalised(values: Any, dtype: Any) -> np.ndarray:
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(dtype), np.nan)
    return np.require(values, dtype, ["C", "W", "A", "E"])


def with_gaps(values: np.ndarray, codes: tuple[float, ...]) -> np.ndarray:
    """NaN for the codes that mark a missing cell. They are rounded as the values were."""
    return np.where(np.isin(values, np.array(codes, values.dtype)), np.nan, values) if codes else values


def first_cell(block: Block, is_marked: np.ndarray) -> str:
    """Where the first of the marked `values` is, for a message."""
    first = int(np.argmax(is_marked))
    if isinstance(block, DenseBlock):
        row, column = divmod(first, block.shape[1])
    else:
        row, column = int(block.entry_rows()[first]), int(block.indices[first])
    return f"row {block.start + row}, column {column} (counting from 0)"


def check_finite(block: Block) -> None:
    if (is_infinite := np.isinf(block.values)).any():
        raise InputError(
            f"The matrix has an infinite value at {first_cell(block, is_infinite)}. "
            "Replace it, with NaN if it is missing."
        )


def count_missing(block: Block) -> int:
    n_listed = int(np.count_nonzero(np.isnan(block.values)))
    if isinstance(block, SparseBlock) and block.fill != 0:
        return n_listed + block.shape[0] * block.shape[1] - block.values.size
    return n_listed


def observed_entries(block: Block) -> SparseBlock:
    """Every cell that is not missing, including any zeros that a sparse block leaves out."""
    if isinstance(block, SparseBlock) and block.fill != 0:
        return block.only(~np.isnan(block.values))
    values = block.dense_rows(slice(0, block.shape[0]))
    kept = ~np.isnan(values)
    columns = np.broadcast_to(np.arange(block.shape[1], dtype=np.int32), values.shape)[kept]
    return SparseBlock(
        block.start, np.append(0, np.cumsum(kept.sum(axis=1))), columns, values[kept], block.shape[1], np.nan
    )
