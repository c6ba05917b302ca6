"""Writing a matrix in our Zarr layout, a block at a time."""

from dataclasses import replace
from typing import Any

import dask.array
import numpy as np
from tqdm import tqdm

from dcc.matrix.blocks import DenseBlock, SparseBlock, check_finite, normalised
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import SparseSource, default_block_rows
from dcc.storage.location import Location
from dcc.storage.stores import new_array, new_store, put_array

_ENTRIES_PER_CHUNK = 2**18


def write_matrix(matrix: Matrix, location: Location, overwrite: bool = False, progress: bool = False) -> None:
    header = {"absent": matrix.absent, "absent_stated": matrix.absent_stated, "block_rows": matrix.block_rows}
    with (
        new_store(location, "matrix", overwrite, **header) as group,
        tqdm(total=matrix.shape[0], desc="writing", unit=" rows", disable=not progress, leave=False) as bar,
    ):
        if isinstance(matrix.source, SparseSource):
            _write_sparse(group, matrix, bar)
        else:
            _write_dense(group, matrix, matrix.source.array, bar)
        names = {"row_names": matrix.rows.labels, "column_names": matrix.columns.labels}
        for name, labels in names.items():
            if labels is not None:
                put_array(group, name, labels)
        group.attrs["names"] = [name for name, labels in names.items() if labels is not None]


def _write_dense(group: Any, matrix: Matrix, array: Any, bar: tqdm) -> None:
    chunk_rows = matrix.block_rows or default_block_rows(matrix.shape[1])
    stored = new_array(group, "X", matrix.shape, matrix.source.dtype, chunk_rows)
    if isinstance(array, dask.array.Array):
        # Whoever computes a chunk writes it, so a cluster's array never passes through this process.
        aligned = array.rechunk((chunk_rows, -1))
        aligned.map_blocks(_checked, stored.dtype, meta=np.empty((0, 0), stored.dtype)).store(stored, lock=False)
        return
    for block in matrix.blocks():
        stored[block.start : block.start + block.shape[0]] = block.values
        bar.update(block.shape[0])


def _checked(values: np.ndarray, dtype: np.dtype, block_info: Any = None) -> np.ndarray:
    block = DenseBlock(block_info[0]["array-location"][0][0], normalised(values, dtype))
    check_finite(block)
    return block.values


def _write_sparse(group: Any, matrix: Matrix, bar: tqdm) -> None:
    """AnnData's encoding of a CSR matrix."""
    encoding = {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": list(matrix.shape)}
    csr, shape = group.create_group("X", attributes=encoding), (matrix.source.n_stored,)
    indices = new_array(csr, "indices", shape, np.int32, _ENTRIES_PER_CHUNK)
    values = new_array(csr, "data", shape, matrix.source.dtype, _ENTRIES_PER_CHUNK)
    indptr = np.zeros(matrix.shape[0] + 1, np.int64)
    for block in replace(matrix, block_rows=None).blocks():
        assert isinstance(block, SparseBlock)
        first = int(indptr[block.start])
        indptr[block.start : block.start + len(block.indptr)] = first + block.indptr
        indices[first : first + len(block.values)] = block.indices
        values[first : first + len(block.values)] = block.values
        bar.update(block.shape[0])
    new_array(csr, "indptr", indptr.shape, np.int64, 2**16)[:] = indptr
