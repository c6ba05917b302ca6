"""NumPy, SciPy and Dask objects."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from dcc._utils.errors import InputError
from dcc.io.formats.frames import read_frame
from dcc.io.formats.three_way import Unfolded
from dcc.io.options import ReadOptions
from dcc.matrix.blocks import float_type
from dcc.matrix.derived import Deferred
from dcc.matrix.matrix import Matrix, check_shape
from dcc.matrix.names import Names, listed
from dcc.matrix.sources import DenseSource, Relaid, Source, SparseSource, copied, default_block_rows
from dcc.matrix.triplets import in_batches, sorted_into_rows, transposed
from dcc.storage.reading_ahead import ahead
from dcc.storage.spill import Growing


def read_array(values: Any, layer_dims: Any = None) -> Matrix:
    try:
        array = np.asanyarray(values)
    except ValueError as error:
        raise InputError("The rows of the matrix differ in length. Mark missing cells with NaN.") from error
    if array.ndim == 0 and array.dtype.kind == "O":
        raise InputError(f"Cannot read a matrix from {type(values).__name__}. Pass a path, an array or a DataFrame.")
    if layer_dims is not None:
        unfolded = Unfolded.of(array, layer_dims)
        return unfolded.with_layers(Matrix.unnamed(DenseSource(unfolded)))
    check_shape(array.shape)
    if array.dtype.kind == "O":
        return read_frame(pd.DataFrame(array), ReadOptions(triplets=False))
    return Matrix.unnamed(DenseSource(array))


def read_sparse(matrix: Any) -> Matrix:
    check_shape(matrix.shape)
    if matrix.format == "csr":
        return Matrix.unnamed(SparseSource(matrix.indptr, matrix.indices, matrix.data, matrix.shape))
    if matrix.format == "csc":
        by_columns = SparseSource(matrix.indptr, matrix.indices, matrix.data, matrix.shape[::-1])
        return Matrix.unnamed(transposed(by_columns))
    entries = matrix.tocoo()
    batches = in_batches(entries.row, entries.col, entries.data)
    # SciPy's own conversion would add up repeated cells without a word.
    return Matrix.unnamed(sorted_into_rows(batches, matrix.shape, float_type(matrix.dtype)))


def read_dask_array(array: Any, layer_dims: Any = None) -> Matrix:
    if np.isnan(array.shape).any():
        array = array.compute_chunk_sizes()
    if layer_dims is not None:
        unfolded = Unfolded.of(array, layer_dims)
        return unfolded.with_layers(read_dask_array(array.transpose(unfolded.order).reshape(unfolded.shape)))
    check_shape(array.shape)
    if scipy.sparse.issparse(array._meta):
        dtype = float_type(array.dtype)
        return Matrix.unnamed(Deferred(lambda: _from_sparse_chunks(array), array.shape, dtype, fill=0.0))
    is_tall = array.chunksize[0] > 4 * default_block_rows(array.shape[1])
    return Matrix.unnamed(DenseSource(Relaid(array, array.chunksize) if is_tall else array))


def _from_sparse_chunks(array: Any) -> Source:
    """Each chunk is computed once. Chunks of whole rows need no sorting."""
    like = SparseSource(None, None, np.empty(0, array.dtype), array.shape)
    starts = [np.cumsum([0, *sizes]) for sizes in array.chunks]
    chunks = ((place, chunk.compute()) for place, chunk in np.ndenumerate(array.to_delayed()))
    if array.numblocks[1] == 1:
        parts = (read_sparse(chunk).blocks() for _, chunk in ahead(chunks) if chunk.shape[0])
        return copied(chain.from_iterable(parts), like)
    rows, columns, values = Growing(np.int32), Growing(np.int32), Growing(like.dtype)
    for (down, across), chunk in ahead(chunks):
        entries = chunk.tocoo()
        rows.extend(entries.row + starts[0][down])
        columns.extend(entries.col + starts[1][across])
        values.extend(entries.data)
    return sorted_into_rows(in_batches(rows.finish(), columns.finish(), values.finish()), array.shape, like.dtype)


def read_dask_frame(frame: Any) -> Matrix:
    if others := [heading for heading, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]:
        raise InputError(
            f"These columns are not numeric: {listed(others)}. Drop them, or move names to the index with set_index."
        )
    matrix = read_dask_array(frame.astype(np.float64).to_dask_array(lengths=True))
    return replace(matrix, rows=Names.of(frame.index.compute()), columns=Names.of(frame.columns))
