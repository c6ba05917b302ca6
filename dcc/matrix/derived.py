"""Sources that are computed from another one as they are read."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from dcc.matrix import triplets
from dcc.matrix.blocks import Block, SparseBlock, check_finite, stacked
from dcc.matrix.sources import (
    DenseSource,
    Relaid,
    Source,
    blocks_of,
    copied,
    default_block_rows,
    even_bounds,
    sparse_bounds,
)
from dcc.matrix.steps import MarkMissing, SetAbsent, ValueStep
from dcc.storage import spill


class Derived:
    """Its blocks are cut as those of a stored matrix with the same cells, so a fit of either is the same."""

    source: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    @property
    def dtype(self) -> np.dtype:
        return self.source.dtype

    @property
    def fill(self) -> float | None:
        return self.source.fill

    @cached_property
    def n_stored(self) -> int:
        return self.shape[0] * self.shape[1] if self.fill is None else int(self.row_lengths().sum())

    def row_lengths(self) -> np.ndarray:
        return np.broadcast_to(self.shape[1], self.shape[0]) if self.fill is None else self._sparse_row_lengths()

    def _sparse_row_lengths(self) -> np.ndarray:
        return self.source.row_lengths()

    def default_bounds(self) -> np.ndarray:
        if self.fill is None:
            return even_bounds(self.shape[0], default_block_rows(self.shape[1]))
        return sparse_bounds(np.append(0, self.row_lengths().cumsum()))


@dataclass(frozen=True, eq=False)
class Mapped(Derived):
    """Each block with other values."""

    source: Source
    change: ValueStep

    @property
    def fill(self) -> float | None:
        return self.change.fill_after(self.source.fill)

    def read(self, start: int, stop: int) -> Block:
        block = self.source.read(start, stop)
        # A step could hide an infinite value, or turn it into a gap.
        if not isinstance(self.change, MarkMissing | SetAbsent):
            check_finite(block)
        return self.change.apply(block)


@dataclass(frozen=True, eq=False)
class Selected(Derived):
    """Some rows, in ascending order, or some columns. `source` is read in its own blocks, of `block_rows` if given."""

    source: Source
    axis: str
    positions: np.ndarray
    block_rows: int | None = None

    @property
    def shape(self) -> tuple[int, int]:
        n_rows, n_columns = self.source.shape
        return (len(self.positions), n_columns) if self.axis == "rows" else (n_rows, len(self.positions))

    def _sparse_row_lengths(self) -> np.ndarray:
        lengths = self.source.row_lengths()
        if self.axis == "rows":
            return lengths[self.positions]
        return lengths * int(np.bincount(self.positions).max())

    @cached_property
    def _source_bounds(self) -> np.ndarray:
        return even_bounds(self.source.shape[0], self.block_rows) if self.block_rows else self.source.default_bounds()

    def read(self, start: int, stop: int) -> Block:
        rows = self.positions[start:stop] if self.axis == "rows" else np.arange(start, stop)
        # Pieces bound what is read at once, which nearly all rows of a run do not need.
        if self.axis == "rows" and len(rows) and rows[-1] - rows[0] < 1.25 * len(rows):
            return replace(self._piece(rows), start=start)
        cuts = np.unique(np.searchsorted(rows, self._source_bounds))
        return stacked(start, [self._piece(rows[first:last]) for first, last in pairwise(cuts)])

    def _piece(self, rows: np.ndarray) -> Block:
        block = self.source.read(int(rows[0]), int(rows[-1]) + 1)
        if self.axis == "columns":
            return block.take(self.positions, "columns")
        return block if (np.diff(rows) == 1).all() else block.take(rows - rows[0], "rows")


class Deferred(Derived):
    """A copy that `make` writes on first use, of something that cannot be read by rows."""

    def __init__(self, make: Callable[[], Source], shape: tuple[int, int], dtype: np.dtype, fill: float | None) -> None:
        self._make, self._shape, self._dtype, self._fill = make, shape, dtype, fill
        self._copy: Source | None = None
        self._lock = threading.Lock()

    @property
    def source(self) -> Source:
        with self._lock:
            self._copy = self._copy or self._make()
        return self._copy

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    @property
    def dtype(self) -> np.dtype:
        return self._dtype

    @property
    def fill(self) -> float | None:
        return self._fill

    def read(self, start: int, stop: int) -> Block:
        return self.source.read(start, stop)


class Rearranged(Deferred):
    def __init__(self, original: Source, copy: Callable[[Source], Source], shape: tuple[int, int]) -> None:
        super().__init__(lambda: copy(original), shape, original.dtype, original.fill)
        self.original = original


class Transposed(Rearranged):
    def __init__(self, original: Source) -> None:
        super().__init__(original, _transposed_copy, original.shape[::-1])


def transposed(source: Source) -> Source:
    if isinstance(source, Transposed):
        return source.original
    if isinstance(source, DenseSource) and isinstance(source.array, np.ndarray):
        return replace(source, array=source.array.T)
    return Transposed(source)


def _transposed_copy(source: Source) -> Source:
    if source.fill is not None:
        return triplets.transposed(source)
    # The long axis stays contiguous on disk, so that both writing and reading go in long runs.
    if source.shape[0] < source.shape[1]:
        return transposed(copied(blocks_of(source), source))
    return DenseSource(Relaid(_Cells(source), (default_block_rows(source.shape[1]), source.shape[1]), transpose=True))


@dataclass(frozen=True)
class _Cells(Derived):
    """A dense source, sliced like an array."""

    source: Source

    def __getitem__(self, tile: tuple[slice, slice]) -> np.ndarray:
        return self.source.read(*tile[0].indices(self.shape[0])[:2]).values[:, tile[1]]


def selected(source: Source, axis: str, positions: np.ndarray, block_rows: int | None = None) -> Source:
    if axis == "columns" or (np.diff(positions) >= 0).all():
        return Selected(source, axis, positions, block_rows)
    # Each block of shuffled rows would read the whole source.
    order = np.argsort(positions, kind="stable")
    ascending = Selected(source, "rows", positions[order], block_rows)
    return Rearranged(ascending, partial(_dealt, places=order), ascending.shape)


def _dealt(source: Source, places: np.ndarray) -> Source:
    """With row `i` at `places[i]`."""

    def batches() -> Iterator[triplets.Batch]:
        for block in blocks_of(source):
            assert isinstance(block, SparseBlock)
            yield places[block.start + block.entry_rows()], block.indices, block.values

    if source.fill is not None:
        return replace(triplets.sorted_into_rows(batches, source.shape, source.dtype), fill=source.fill)
    values = spill.empty(source.shape, source.dtype)
    for block in blocks_of(source):
        values[places[block.start : block.start + block.shape[0]]] = block.values
    return DenseSource(values)


def layers(source: Source) -> Iterator[Source]:
    """The source, and then each that is read whenever it is."""
    yield source
    if isinstance(source, Mapped | Selected):
        yield from layers(source.source)


def ancestors(source: Source) -> Iterator[Source]:
    """As `layers`, and on through any copies."""
    for layer in layers(source):
        yield layer
        if isinstance(layer, Rearranged):
            yield from ancestors(layer.original)


def is_counted(source: Source) -> bool:
    """Whether `n_stored` is exact."""
    return source.fill is None or not any(
        isinstance(layer, Selected) and layer.axis == "columns" for layer in layers(source)
    )
