"""(row, column, value) entries in any order, sorted into rows without holding them in memory."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from dcc.jit import kernel
from dcc.matrix.sources import SparseSource
from dcc.storage import spill

Batch = tuple[np.ndarray, np.ndarray, np.ndarray]


def sorted_into_rows(batches: Callable[[], Iterator[Batch]], shape: tuple[int, int], dtype: np.dtype) -> SparseSource:
    """A counting sort, which goes through `batches()` twice."""
    indptr = np.zeros(shape[0] + 1, np.int64)
    for rows, _, _ in batches():
        np.add.at(indptr[1:], rows, 1)
    np.cumsum(indptr, out=indptr)
    indices, values = spill.empty((int(indptr[-1]),), np.int32), spill.empty((int(indptr[-1]),), dtype)
    next_free = indptr[:-1].copy()
    for rows, columns, entries in batches():
        places = _take_places(rows.astype(np.int64), next_free)
        indices[places], values[places] = columns, entries
    source = SparseSource(indptr, indices, values, shape)
    for start, stop in pairwise(source.default_bounds()):
        block, span = source.read(int(start), int(stop)), slice(indptr[start], indptr[stop])
        indices[span], values[span] = block.indices, block.values
    return source


def transposed(source: SparseSource) -> SparseSource:
    def batches() -> Iterator[Batch]:
        for start, stop in pairwise(source.default_bounds()):
            block = source.read(int(start), int(stop))
            yield block.indices, block.entry_rows() + start, block.values

    return replace(sorted_into_rows(batches, source.shape[::-1], source.dtype), fill=source.fill)


@kernel
def _take_places(rows: np.ndarray, next_free: np.ndarray) -> np.ndarray:
    places = np.empty(len(rows), np.int64)
    for entry in range(len(rows)):
        places[entry] = next_free[rows[entry]]
        next_free[rows[entry]] += 1
    return places
