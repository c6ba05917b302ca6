"""Writing a matrix in our Zarr layout, a block at a time."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from dcc._utils.errors import InputError
from dcc._utils.limits import available_threads
from dcc._utils.progress import bar
from dcc.matrix.blocks import DenseBlock, SparseBlock, check_finite, count_missing, normalised, with_gaps
from dcc.matrix.matrix import Matrix
from dcc.matrix.sources import DenseSource, default_block_rows
from dcc.matrix.stages import preparation_to_store
from dcc.storage import records
from dcc.storage.changes import watching
from dcc.storage.ownership import Output
from dcc.storage.reading_ahead import ahead
from dcc.storage.stores import new_array, new_store, put_array

_ENTRIES_PER_CHUNK = 2**18


def write_matrix(matrix: Matrix, output: Output) -> None:
    header = {"absent": matrix.absent, "absent_stated": matrix.absent_stated, "block_rows": matrix.block_rows}
    with (
        new_store(output, "matrix", **header) as group,
        watching(matrix.opened),
        bar("writing", matrix.shape[0], " rows") as progress,
    ):
        if matrix.absent:
            n_missing: int | None = _write_sparse(group, matrix, progress)
        else:
            n_missing = _write_dense(group, matrix, progress)
        names = {"row_names": matrix.rows.labels, "column_names": matrix.columns.labels}
        arrays = {name: labels for name, labels in names.items() if labels is not None}
        more = [
            {
                "annotations": axis.annotations,
                "footing": axis.stacked_index,
                "categories": axis.categories,
                "are_nodes": axis.are_nodes,
                "heading": axis.heading,
            }
            for axis in (matrix.rows, matrix.columns)
        ]
        group.attrs.update(names=list(arrays), n_missing=n_missing, described=records.encode(more, arrays, "described"))
        if matrix.preparation:
            group.attrs["preparation"] = records.encode(preparation_to_store(matrix), arrays, "preparation")
        if matrix.lines:
            group.attrs["lines"] = records.encode(matrix.lines, arrays, "lines")
        for name, values in arrays.items():
            put_array(group, name, values)


def _write_dense(group: Any, matrix: Matrix, progress: tqdm) -> int | None:
    """Returns the number of missing cells, if they passed through here."""
    chunk_rows = matrix.block_rows or default_block_rows(matrix.shape[1])
    stored = new_array(group, "X", matrix.shape, matrix.source.dtype, chunk_rows)
    if isinstance(matrix.source, DenseSource) and hasattr(array := matrix.source.array, "dask"):
        # Whoever computes a chunk writes it, so a cluster's array never passes through this process.
        aligned, meta = array.rechunk((chunk_rows, -1)), np.empty((0, 0), stored.dtype)
        checked = aligned.map_blocks(_checked, stored.dtype, matrix.source.codes, meta=meta)
        # Threads of Dask's own pool would go on writing after an interruption.
        with ThreadPoolExecutor(available_threads()) as pool:
            checked.store(stored, lock=False, pool=pool)
        if stored.nchunks_initialized < stored.nchunks:
            raise InputError("Some workers wrote to a disk of their own. Write to storage that they all share.")
        return None
    n_missing = 0
    for block in ahead(matrix.blocks()):
        stored[block.start : block.start + block.shape[0]] = block.values
        n_missing += count_missing(block)
        progress.update(block.shape[0])
    return n_missing


def _checked(values: np.ndarray, dtype: np.dtype, codes: tuple[float, ...], block_info: Any = None) -> np.ndarray:
    block = DenseBlock(block_info[0]["array-location"][0][0], with_gaps(normalised(values, dtype), codes))
    check_finite(block)
    return block.values


def _write_sparse(group: Any, matrix: Matrix, progress: tqdm) -> int:
    """In AnnData's encoding of a CSR matrix. Returns the number of missing cells."""
    encoding = {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": list(matrix.shape)}
    csr, shape = group.create_group("X", attributes=encoding), (matrix.source.n_stored,)
    indices = new_array(csr, "indices", shape, np.int32, _ENTRIES_PER_CHUNK)
    values = new_array(csr, "data", shape, matrix.source.dtype, _ENTRIES_PER_CHUNK)
    indptr, n_missing = np.zeros(matrix.shape[0] + 1, np.int64), 0
    for block in ahead(replace(matrix, block_rows=None).blocks()):
        assert isinstance(block, SparseBlock)
        first = int(indptr[block.start])
        indptr[block.start : block.start + len(block.indptr)] = first + block.indptr
        indices[first : first + len(block.values)] = block.indices
        values[first : first + len(block.values)] = block.values
        n_missing += count_missing(block)
        progress.update(block.shape[0])
    if indptr[-1] < shape[0]:
        for array in (indices, values):
            array.resize((int(indptr[-1]),))
    new_array(csr, "indptr", indptr.shape, np.int64, 2**16)[:] = indptr
    return n_missing
