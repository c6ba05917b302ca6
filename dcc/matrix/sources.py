"""Where a matrix's rows come from."""

import itertools
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import scipy.sparse

from dcc._utils.errors import InputError
from dcc._utils.progress import bar
from dcc.matrix.blocks import Block, DenseBlock, SparseBlock, float_type, normalised, with_gaps
from dcc.storage import spill

BLOCK_CELLS = 2**22
BLOCK_ENTRIES = 2**21
MAX_BLOCK_ROWS = 2**16


def default_block_rows(n_columns: int) -> int:
    """A power of two, so that blocks often coincide with the chunks of other people's stores."""
    return min(1 << (max(BLOCK_CELLS // n_columns, 1).bit_length() - 1), MAX_BLOCK_ROWS)


class Source(Protocol):
    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def dtype(self) -> np.dtype: ...

    @property
    def fill(self) -> float | None:
        """What an absent cell is: zero or NaN. None if the source is dense."""

    @property
    def n_stored(self) -> int:
        """At most this many values; exactly so unless columns of a sparse source were selected."""

    def row_lengths(self) -> np.ndarray:
        """Those of each row."""

    def default_bounds(self) -> np.ndarray: ...

    def read(self, start: int, stop: int) -> Block: ...


@dataclass(frozen=True)
class DenseSource:
    """Any two-dimensional array that can be sliced by rows. `codes` are values that mark a missing cell."""

    array: Any
    codes: tuple[float, ...] = ()
    fill = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape

    @property
    def dtype(self) -> np.dtype:
        return float_type(self.array.dtype)

    @property
    def n_stored(self) -> int:
        return self.shape[0] * self.shape[1]

    def row_lengths(self) -> np.ndarray:
        return np.broadcast_to(self.shape[1], self.shape[0])

    def default_bounds(self) -> np.ndarray:
        return even_bounds(self.shape[0], default_block_rows(self.shape[1]))

    def read(self, start: int, stop: int) -> DenseBlock:
        return DenseBlock(start, with_gaps(normalised(self.array[start:stop], self.dtype), self.codes))


@dataclass(frozen=True)
class SparseSource:
    """The three arrays of a CSR matrix, in memory or in a store."""

    indptr: Any
    indices: Any
    values: Any
    shape: tuple[int, int]
    fill: float = 0.0
    codes: tuple[float, ...] = ()

    @property
    def dtype(self) -> np.dtype:
        return float_type(self.values.dtype)

    @property
    def n_stored(self) -> int:
        return self.values.shape[0]

    def row_lengths(self) -> np.ndarray:
        return np.diff(self.indptr[:])

    def default_bounds(self) -> np.ndarray:
        return sparse_bounds(self.indptr[:])

    def read(self, start: int, stop: int) -> SparseBlock:
        indptr = np.array(self.indptr[start : stop + 1], np.int64)
        entries = slice(int(indptr[0]), int(indptr[-1]))
        indptr -= indptr[0]
        indices = normalised(self.indices[entries], np.int32)
        values = with_gaps(normalised(self.values[entries], self.dtype), self.codes)
        # Kernels do not check indices, so a malformed matrix must stop here.
        try:
            rows = scipy.sparse.csr_array((values, indices, indptr), shape=(stop - start, self.shape[1]))
            rows.check_format()
        except ValueError as error:
            raise InputError(f"The sparse matrix is malformed: {error}.") from error
        if not rows.has_canonical_format:
            rows = rows.sorted_indices()
            indices, values = normalised(rows.indices, np.int32), rows.data
            _refuse_repeats(SparseBlock(start, indptr, indices, values, self.shape[1], self.fill))
        return SparseBlock(start, indptr, indices, values, self.shape[1], self.fill)


def blocks_of(source: Source) -> Iterator[Block]:
    return itertools.starmap(source.read, itertools.pairwise(source.default_bounds().tolist()))


def source_of(block: Block) -> Source:
    if isinstance(block, DenseBlock):
        return DenseSource(block.values)
    return SparseSource(block.indptr, block.indices, block.values, block.shape, block.fill)


def copied(blocks: Iterable[Block], like: Source) -> Source:
    """The consecutive `blocks` of a source, in memory or in temporary files."""
    lengths, indices, values = spill.Growing(np.int64), spill.Growing(np.int32), spill.Growing(like.dtype)
    for block in blocks:
        values.extend(block.values)
        if isinstance(block, SparseBlock):
            lengths.extend(np.diff(block.indptr))
            indices.extend(block.indices)
    indptr, columns, entries = np.append(0, lengths.finish().cumsum()), indices.finish(), values.finish()
    if like.fill is None:
        return DenseSource(entries.reshape(like.shape))
    return SparseSource(indptr, columns, entries, like.shape, like.fill)


class RepeatedCellError(InputError):
    """Sparse input gives one cell twice. Its arguments are the cell's row and column."""

    def __str__(self) -> str:
        return (
            f"Row {self.args[0]!r}, column {self.args[1]!r} is given more than once. "
            "Keep one value per pair, or sum or average them first."
        )


def _refuse_repeats(block: SparseBlock) -> None:
    rows = block.entry_rows()
    repeats = np.flatnonzero((np.diff(block.indices) == 0) & (np.diff(rows) == 0))
    if len(repeats):
        raise RepeatedCellError(block.start + int(rows[repeats[0]]), int(block.indices[repeats[0]]))


def sparse_bounds(indptr: np.ndarray) -> np.ndarray:
    bounds = [0]
    while (start := bounds[-1]) < len(indptr) - 1:
        full = int(np.searchsorted(indptr, int(indptr[start]) + BLOCK_ENTRIES, side="right")) - 1
        bounds.append(min(max(full, start + 1), start + MAX_BLOCK_ROWS))
    return np.array(bounds)


def even_bounds(n_rows: int, block_rows: int) -> np.ndarray:
    return np.append(np.arange(0, n_rows, block_rows), n_rows)


class Relaid:
    """An array that is costly to read by rows, copied tile by tile to a temporary file on first use.

    Reading tall chunks one row block at a time would decode each of them again for every block.
    """

    def __init__(self, array: Any, tile: tuple[int, int], transpose: bool = False) -> None:
        self._array, self._transpose = array, transpose
        # Small chunks are read several at a time.
        width = min(array.shape[1], tile[1] * max(BLOCK_CELLS // (tile[0] * tile[1]), 1))
        self._tile = tile[0] * max(BLOCK_CELLS // (tile[0] * width), 1), width
        self._copy: np.ndarray | None = None
        self._lock = threading.Lock()
        self.shape = array.shape[::-1] if transpose else array.shape
        self.dtype = float_type(array.dtype)

    def __getitem__(self, selection: Any) -> np.ndarray:
        with self._lock:
            if self._copy is None:
                self._copy = self._copied()
        return self._copy[selection]

    def _copied(self) -> np.ndarray:
        copy = spill.empty(self.shape, self.dtype)
        target = copy.T if self._transpose else copy
        (n_rows, n_columns), (height, width) = target.shape, self._tile
        with bar("rechunking", n_rows * n_columns, " cells") as progress:
            for top, left in itertools.product(range(0, n_rows, height), range(0, n_columns, width)):
                tile = slice(top, top + height), slice(left, left + width)
                target[tile] = normalised(self._array[tile], self.dtype)
                progress.update(target[tile].size)
        return copy


class Banded:
    """An array whose chunks straddle its blocks. A thread keeps the band of rows that it is reading, between `edges`.

    Blocks are read in order, so a chunk is decoded once for each of its bands, and not once for each of its blocks.
    Only a read that goes on from the last one uses that band.
    """

    def __init__(self, array: Any, edges: np.ndarray) -> None:
        self._array, self._edges, self._kept = array, edges, threading.local()
        self.shape, self.dtype = array.shape, array.dtype

    @classmethod
    def of(cls, array: Any, chunk_rows: int, bands_per_chunk: int) -> "Banded":
        within = np.arange(bands_per_chunk) * chunk_rows // bands_per_chunk
        tops = np.add.outer(np.arange(0, array.shape[0], chunk_rows), within).ravel()
        return cls(array, np.append(tops[tops < array.shape[0]], array.shape[0]))

    def __reduce__(self) -> tuple[Any, ...]:
        return Banded, (self._array, self._edges)

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        values = np.empty((max(stop - start, 0), self.shape[1]), self.dtype)
        rest = self._kept.rest if getattr(self._kept, "start", None) == start else values[:0]
        self._kept.start = self._kept.rest = None
        for number, within, part in parts_between(self._edges, start, stop):
            if not len(rest):
                rest = self._array[self._edges[number] + within.start : self._edges[number + 1]]
            values[part], rest = np.split(rest, [part.stop - part.start])
        if len(rest):
            self._kept.start, self._kept.rest = stop, rest
        return values


def parts_between(edges: np.ndarray, start: int, stop: int) -> Iterator[tuple[int, slice, slice]]:
    """Each part between `edges` that has items from `start` to `stop`, and where those lie in it and among them all."""
    for number in range(int(edges.searchsorted(start, "right")) - 1, int(edges.searchsorted(stop))):
        top = int(edges[number])
        first, last = max(start, top), min(stop, int(edges[number + 1]))
        if first < last:
            yield number, slice(first - top, last - top), slice(first - start, last - start)
