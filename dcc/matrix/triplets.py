"""(row, column, value) entries in any order, sorted into rows without holding them in memory."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from dcc._numba.jit import kernel
from dcc._utils.progress import bar
from dcc.matrix.blocks import SparseBlock
from dcc.matrix.sources import BLOCK_ENTRIES, Source, SparseSource, blocks_of, sparse_bounds
from dcc.storage import spill

Batch = tuple[np.ndarray, np.ndarray, np.ndarray]


def in_batches(*arrays: np.ndarray) -> Callable[[], Iterator[Batch]]:
    rows, columns, values = arrays
    parts = [slice(start, start + BLOCK_ENTRIES) for start in range(0, len(values), BLOCK_ENTRIES)]
    return lambda: ((rows[part], columns[part], values[part]) for part in parts)


def sorted_into_rows(
    batches: Callable[[], Iterator[Batch]], shape: tuple[int, int], dtype: np.dtype, duplicates: str | None = None
) -> SparseSource:
    """Deals entries to their blocks, then sorts each block, so that the disk is written in runs and not at random.

    It goes through `batches()` twice. A repeated cell is refused, unless `duplicates` says what to keep of it.
    """
    indptr = np.zeros(shape[0] + 1, np.int64)
    for rows, _, _ in batches():
        np.add.at(indptr[1:], rows, 1)
    np.cumsum(indptr, out=indptr)
    bounds, size = sparse_bounds(indptr), int(indptr[-1])
    owners, next_free = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds)), indptr[bounds[:-1]]
    dealt_rows, indices, values = (spill.empty((size,), kind) for kind in (np.int32, np.int32, dtype))
    source, lengths, n_kept = SparseSource(indptr, indices, values, shape), np.diff(indptr), 0
    with bar("sorting", 2 * size, " entries") as progress:
        for rows, columns, entries in batches():
            places = _take_places(owners[rows], next_free)
            dealt_rows[places], indices[places], values[places] = rows, columns, entries
            progress.update(len(rows))
        for start, stop in pairwise(bounds.tolist()):
            span = slice(indptr[start], indptr[stop])
            places = _take_places(dealt_rows[span] - np.int32(start), indptr[start:stop].copy())
            indices[places], values[places] = indices[span].copy(), values[span].copy()
            if duplicates:
                rows = np.repeat(np.arange(stop - start), np.diff(indptr[start : stop + 1]))
                cells, entries = _settled(rows * shape[1] + indices[span], values[span], duplicates)
                columns, lengths[start:stop] = cells % shape[1], np.bincount(cells // shape[1], minlength=stop - start)
            else:
                block = source.read(start, stop)
                columns, entries = block.indices, block.values
            kept = slice(n_kept, n_kept := n_kept + len(entries))
            indices[kept], values[kept] = columns, entries
            progress.update(len(places))
    return SparseSource(np.append(0, lengths.cumsum()), indices[:n_kept], values[:n_kept], shape)


def _settled(cells: np.ndarray, values: np.ndarray, duplicates: str) -> tuple[np.ndarray, np.ndarray]:
    """The distinct cells, ascending, each with the "sum", "mean", "max" or "last" of its observed values."""
    groups = pd.Series(values).groupby(cells)
    settled = groups.sum(min_count=1) if duplicates == "sum" else groups.agg(duplicates)
    return settled.index.to_numpy(), settled.to_numpy()


def transposed(source: Source) -> SparseSource:
    """Of a sparse source."""

    def batches() -> Iterator[Batch]:
        for block in blocks_of(source):
            assert isinstance(block, SparseBlock)
            yield block.indices, block.entry_rows() + block.start, block.values

    assert source.fill is not None
    return replace(sorted_into_rows(batches, source.shape[::-1], source.dtype), fill=source.fill)


@kernel
def _take_places(owners: np.ndarray, next_free: np.ndarray) -> np.ndarray:
    places = np.empty(len(owners), np.int64)
    for entry in range(len(owners)):
        places[entry] = next_free[owners[entry]]
        next_free[owners[entry]] += 1
    return places
